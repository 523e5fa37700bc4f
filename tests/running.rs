//! Stating a problem and running it: starts, steps, events and results.

mod common;

mod running {
    mod api_samples;
    mod branches;
    mod checkpoints;
    mod corrected_roots;
    mod events;
    mod hidden_roots;
    mod large_starts;
    mod odes;
    mod rough_starts;
    mod settings;
    mod sign_changes;
    mod start_sweeps;
    mod starts;
    mod stepping;
    mod stored_results;
    mod user_reports;
}
