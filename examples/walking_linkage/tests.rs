//! The flags and the files. `model_tests.rs` checks the motion.

use common::testing::{has_the_common_flags, refuses, succeeds};

use super::run;

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "walking_linkage");
    refuses(run, "--time", &["-6", "0", "NaN", "1e9"]);
}

#[test]
fn it_writes_the_tensions_and_draws_the_legs() {
    let done = succeeds(run, &["--time", "0.3"]);
    let (header, rows) = done.table("trajectory.csv");
    assert!(header.starts_with("t,angle,top1_x,") && header.ends_with(",foot6_hip"));
    assert_eq!((rows.len(), done.frames("motion.gif")), (11, 11));
    done.assert_pictures(&["legs.png"]);
}
