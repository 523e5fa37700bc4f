//! The flags and the files. `model_tests.rs` has the control experiments.

use common::testing::{has_the_common_flags, refuses, succeeds};

use super::run;

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "triple_pendulum");
    refuses(run, "--time", &["-15", "0", "NaN", "1e9"]);
}

#[test]
fn the_trajectory_matches_the_reference() {
    check_trajectory(&["--no-pictures"]);
}

#[test]
fn the_lagrangian_matches_the_reference() {
    check_trajectory(&["--form", "lagrangian", "--no-pictures"]);
}

fn check_trajectory(flags: &[&str]) {
    let reference = include_str!("../../tests/trajectories/triple_pendulum.csv");
    let done = succeeds(run, flags);
    done.assert_trajectory(reference, |column, t| match column {
        "x" | "y" => 1e-5,
        "a1" | "a2" | "a3" if t < 2.0 => 1e-5,
        "a1" | "a2" | "a3" => 1e-2,
        // The tolerance of x and y, times the cart's 316 rad/s.
        "vx" | "vy" => 3.2e-3,
        _ => 0.3,
    });
}

#[test]
fn without_vibration_it_draws_the_fall() {
    let done = succeeds(run, &["--no-vibration", "--time", "0.5"]);
    let (_, rows) = done.table("trajectory.csv");
    assert_eq!((rows[0][2], rows[15][0]), (0.0, 0.5));
    done.assert_pictures(&["paths.png", "angles.png"]);
    assert_eq!(done.frames("motion.gif"), 16);
}
