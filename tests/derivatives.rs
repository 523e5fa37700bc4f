//! Sensitivities, the check of a Jacobian, and the diagnosis of a failed run.

mod common;

mod derivatives {
    mod diagnosis;
    mod jacobian_check;
    mod sensitivities;
}
