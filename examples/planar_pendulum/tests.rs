//! The flags and the files. `model_tests.rs` checks the motion.

use common::testing::{has_the_common_flags, succeeds};

use super::run;

#[test]
fn senseless_flags_are_refused() {
    has_the_common_flags(run, "planar_pendulum");
}

#[test]
fn both_forms_print_the_table_and_write_the_path() {
    check_output(&[]);
    check_output(&["--form", "lagrangian"]);
}

fn check_output(flags: &[&str]) {
    let done = succeeds(run, flags);
    let mut lines = done
        .stdout
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>());
    assert_eq!(lines.next().unwrap(), ["t", "x", "y", "u", "v", "lambda"]);
    let start = [
        "0",
        "0.866025",
        "-0.500000",
        "0.000000",
        "0.000000",
        "-0.500000",
    ];
    assert_eq!(lines.next().unwrap(), start);
    assert_eq!(lines.take_while(|line| line.len() == 6).count(), 2);

    let (header, rows) = done.table("trajectory.csv");
    assert_eq!((header.as_str(), rows.len()), ("t,x,y,u,v,lambda", 60));
    assert_eq!(rows[59][0], 10.0);
    done.assert_pictures(&["path.png"]);
}
