//! Where C IDA is wrong or gives up, the result is right or an error.

mod common;

mod safeguards {
    mod draws;
    mod hard_runs;
    mod restarts;
    mod runaways;
    mod skipped_inputs;
    mod subtle_roots;
    mod test_set;
    mod ways;
    mod wrong_steps;
}
