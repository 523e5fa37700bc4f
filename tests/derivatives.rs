//! Sensitivities, the check of a Jacobian, and the diagnosis of a failed run.

mod common;

mod derivatives {
    mod across_events;
    mod diagnosis;
    mod hard_derivatives;
    mod jacobian_check;
    mod random_events;
    mod sensitivities;
    mod small_parameters;
}
