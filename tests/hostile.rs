//! Bad input, callbacks that misbehave, and what a long-lived process needs.

mod common;

mod hostile {
    mod bad_input;
    mod failing_callbacks;
    mod long_lived;
    mod random_calls;
    mod reuse;
    mod unruly;
}
