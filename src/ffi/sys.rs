//! The raw C interface: sundials-sys, and what `build.rs` adds to it.

pub(super) use generated::*;
pub(super) use sundials_sys::*;

#[allow(dead_code, non_camel_case_types, non_snake_case)]
mod generated {
    use sundials_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

/// The return values of IDA that the solver tells apart.
pub(crate) mod flags {
    pub(crate) use sundials_sys::{
        IDA_BAD_EWT, IDA_CONSTR_FAIL, IDA_CONV_FAIL, IDA_ERR_FAIL, IDA_FIRST_QRHS_ERR,
        IDA_FIRST_RES_FAIL, IDA_ILL_INPUT, IDA_LINESEARCH_FAIL, IDA_LSETUP_FAIL, IDA_LSOLVE_FAIL,
        IDA_MEM_FAIL, IDA_NO_RECOVERY, IDA_REP_QRHS_ERR, IDA_REP_RES_ERR, IDA_REP_SRES_ERR,
        IDA_RTFUNC_FAIL, IDA_TOO_MUCH_ACC, IDA_TOO_MUCH_WORK, IDA_WARNING,
    };
    #[cfg(feature = "reference")]
    pub(crate) use sundials_sys::{IDA_ROOT_RETURN, IDA_TSTOP_RETURN};
}
