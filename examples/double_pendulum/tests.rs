//! The flags and the files. `model_tests.rs` checks the motion.

use common::testing::{has_the_common_flags, refuses, succeeds};

use super::run;

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "double_pendulum");
    refuses(run, "--time", &["-1", "0", "NaN", "inf", "1e300", "soon"]);
    refuses(run, "--form", &["index3"]);
}

#[test]
fn all_forms_print_and_write_their_crossings() {
    for (form, last_column) in [("index1", "la2"), ("index2", "mu2"), ("lagrangian", "la2")] {
        let done = succeeds(run, &["--form", form, "--time", "5", "--no-pictures"]);
        assert!(done.stdout.contains("1.4108   4.2389\n"), "{}", done.stdout);
        assert!(!done.path("orbits.png").exists());

        let (header, rows) = done.table("trajectory.csv");
        assert!(header.starts_with("t,x1,y1,x2,y2,") && header.ends_with(last_column));
        assert_eq!((rows.len(), rows[57][0], rows[500][0]), (501, 0.57, 5.0));

        let (crossings_header, crossings) = done.table("crossings.csv");
        assert_eq!((crossings_header, crossings.len()), (header, 2));
        assert!((crossings[1][0] - 4.238945151488).abs() < 5e-6);
    }
}

#[test]
fn a_run_without_a_crossing_still_has_its_pictures() {
    let done = succeeds(run, &["--time", "0.2"]);
    assert!(done.stdout.contains("Not in the first 0.2 s."));
    done.assert_pictures(&["orbits.png", "energy.png", "crossings.png"]);
    assert_eq!(done.frames("motion.gif"), 6);
}
