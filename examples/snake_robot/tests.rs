//! The flags and the files. `model_tests.rs` checks the controller's claims.

use common::testing::{has_the_common_flags, refuses, succeeds};

use super::run;

const REFERENCE: &str = include_str!("../../tests/trajectories/snake_robot.csv");

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "snake_robot");
    refuses(run, "--links", &["0", "1", "-3", "2.5", "100000"]);
    refuses(run, "--time", &["-120", "NaN", "1e12"]);
    refuses(run, "--form", &["medium"]);
}

#[test]
fn the_minimal_form_matches_the_reference() {
    let done = succeeds(run, &["--no-pictures"]);
    done.assert_trajectory(
        REFERENCE,
        |column, _| if column == "tau5" { 1e-4 } else { 1e-5 },
    );
}

#[test]
fn the_maximal_form_matches_the_reference() {
    check_free_links("maximal", "110 unknowns");
}

#[test]
fn the_lagrangian_matches_the_reference() {
    check_free_links("lagrangian", "132 unknowns");
}

fn check_free_links(form: &str, size: &str) {
    let done = succeeds(run, &["--form", form, "--no-pictures"]);
    assert!(done.stdout.contains(size));
    done.assert_trajectory(
        REFERENCE,
        |column, _| if column == "tau5" { 1e-4 } else { 5e-5 },
    );
    let (header, rows) = done.table("joint_forces.csv");
    assert!(header.starts_with("t,force1,") && header.ends_with(",force10"));
    let largest = rows
        .iter()
        .flat_map(|row| &row[1..])
        .fold(0.0, |a, &b| b.max(a));
    assert!((largest - 10.7).abs() < 0.05, "{largest}");
}

#[test]
fn the_shortest_snake_has_its_own_columns_and_pictures() {
    let done = succeeds(run, &["--links", "2", "--time", "1"]);
    let (header, rows) = done.table("trajectory.csv");
    assert_eq!(header, "t,px,py,thN,q1,vx,vy,phi,r,joint_err,head_err,tau1");
    assert_eq!((rows.len(), done.frames("motion.gif")), (5, 5));
    done.assert_pictures(&["path.png", "errors.png"]);
}
