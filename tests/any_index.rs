//! Equations of any index and Lagrangians, against closed forms and published values.

mod common;

mod any_index {
    mod bad_input;
    mod branches;
    mod circuits;
    mod linkages;
    mod mechanisms;
    mod models;
    mod running;
    mod sensitivities;
    mod starts;
    mod switches;
    mod test_set;
}
