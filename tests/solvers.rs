//! The linear solvers, and agreement with C IDA, published tables and scikits.odes.

mod common;

mod solvers {
    mod automatic_solvers;
    mod cases;
    mod classic_problems;
    mod default_solver;
    #[cfg(feature = "sparse")]
    mod full_rows;
    mod krylov_scales;
    mod large_systems;
    mod reference_report;
    mod scikits_odes_cases;
}
