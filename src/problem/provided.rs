//! What options and plans need to know of the callbacks.

/// Which callbacks there are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Provided {
    pub params: bool,
    pub model: bool,
    pub jacobian: bool,
    pub roots: bool,
    pub quadratures: bool,
    pub prec_setup: bool,
    pub prec_solve: bool,
    pub jac_times_setup: bool,
    pub jac_times: bool,
    pub onroot: bool,
    pub progress: bool,
    pub messages: bool,
}
