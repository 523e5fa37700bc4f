//! The flags and the files. `model_tests.rs` checks the times.

use common::testing::{has_the_common_flags, refuses, succeeds};

use super::run;

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "chaos_map");
    refuses(run, "--size", &["0", "-1", "1000000"]);
    refuses(run, "--threads", &["0", "-2", "1000000", "all"]);
    refuses(run, "--time", &["-1", "NaN", "inf"]);
}

#[test]
fn it_writes_a_row_per_start_and_a_picture() {
    let done = succeeds(run, &["--size", "5", "--threads", "2", "--time", "3"]);
    let (header, rows) = done.table("flip_times.csv");
    assert_eq!((header.as_str(), rows.len()), ("a1,a2,flip_time", 25));
    assert_eq!(rows[12], [0.0, 0.0, f64::INFINITY]);
    assert!(rows.iter().any(|row| row[2] < 3.0));
    done.assert_pictures(&["flip_times.png"]);
}
