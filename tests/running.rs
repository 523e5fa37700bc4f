//! Stating a problem and running it: starts, steps, events and results.

mod common;

mod running {
    mod api_samples;
    mod branches;
    mod corrected_roots;
    mod events;
    mod sign_changes;
    mod starts;
    mod stepping;
    mod stored_results;
    mod user_reports;
}
