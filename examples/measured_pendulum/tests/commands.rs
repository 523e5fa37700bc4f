//! The commands, from their flags to their files.

use std::fs;

use clap::Parser;
use common::testing::{has_the_common_flags, succeeds};
use tempfile::TempDir;

use crate::frame::Frame;
use crate::parameters::{Parameters, SHIPPED};
use crate::{Flags, run, synthetic};

/// Saves each file in a new folder.
fn folder(files: &[(&str, &[Frame])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, frames) in files {
        let lines = frames
            .iter()
            .map(|frame| frame.row().map(|x| x.to_string()).join(" ") + "\n");
        fs::write(folder.path().join(name), lines.collect::<String>()).unwrap();
    }
    folder
}

fn path(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

#[test]
fn the_common_flags_work() {
    has_the_common_flags(run, "measured_pendulum");
}

#[test]
fn without_a_command_it_runs_on_a_synthetic_recording_and_says_so() {
    let done = succeeds(run, &[]);
    assert!(done.stdout.lines().next().unwrap().contains("SYNTHETIC"));
    done.assert_pictures(&["forecast.png", "errors.png"]);
    let (header, rows) = done.table("trajectory.csv");
    assert!(header.starts_with("frames_ahead,pivot_x,") && header.ends_with(",cos_between"));
    assert_eq!((rows.len(), rows[199][0], rows[0].len()), (200, 200.0, 11));
    let (_, truth) = done.table("synthetic_truth.csv");
    assert!(
        rows[0][1..]
            .iter()
            .zip(&truth[0])
            .all(|(a, b)| (a - b).abs() < 2.0)
    );

    // The files that it leaves give the same forecast again.
    let [input, parameters] = ["synthetic_input.csv", "parameters.json"]
        .map(|name| done.path(name).display().to_string());
    let again = succeeds(
        run,
        &[
            "predict",
            &input,
            "--parameters",
            &parameters,
            "--no-pictures",
        ],
    );
    assert_eq!(again.table("trajectory.csv").1, rows);
}

#[test]
fn score_takes_what_fit_wrote_and_ends_with_one_line_for_scripts() {
    let recordings = synthetic::training(2).unwrap();
    let train = folder(&[
        ("a.csv", &recordings[0]),
        ("b.txt", &recordings[1]),
        ("README.md", &[]),
    ]);
    let fitted = succeeds(run, &["fit", &path(&train, "")]);
    let parameters = fitted.path("parameters.json").display().to_string();

    let clip = synthetic::clips(1).unwrap().remove(0);
    let [inputs, targets] = [clip.seen, clip.truth].map(|frames| folder(&[("0.csv", &frames)]));
    let done = succeeds(
        run,
        &[
            "score",
            &path(&inputs, ""),
            &path(&targets, ""),
            "--parameters",
            &parameters,
            "--no-pictures",
        ],
    );
    let last: Vec<_> = done.stdout.lines().last().unwrap().split(' ').collect();
    assert_eq!(last, ["rmse", last[1], "median", last[1]]);
    assert!(last[1].parse::<f64>().unwrap() < 0.1, "{}", done.stdout);
}

#[test]
fn bad_files_and_folders_are_named() {
    let frames = synthetic::recording(0, 400).unwrap();
    let shuffled = [0, 200, 100, 300].map(|n| frames[n]);
    let inputs = folder(&[
        ("0.csv", &frames[..4]),
        ("5.csv", &frames[..5]),
        ("shuffled.csv", &shuffled),
    ]);
    let (targets, empty) = (folder(&[("0.csv", &frames[4..204])]), folder(&[]));
    let input = |name| path(&inputs, name);
    let check = |args: &[&str], expected: &str| {
        let out = path(&empty, "out");
        let flags = Flags::parse_from([&["example", "--out", &out], args].concat());
        let message = format!("{:#}", run(flags, &mut Vec::new()).unwrap_err());
        assert!(message.contains(expected), "{message}");
    };
    check(&["fit", &path(&empty, "")], "holds no .csv");
    check(&["fit", &input("nowhere")], "cannot read the folder");
    check(&["predict", &input("nowhere.csv")], "nowhere.csv");
    check(
        &["predict", &input("5.csv")],
        "5.csv\": expected 4 frames, found 5",
    );
    check(
        &["predict", &input("shuffled.csv")],
        "cannot forecast shuffled.csv",
    );
    check(
        &["predict", &input("0.csv"), "--truth", &input("5.csv")],
        "expected 200 frames",
    );
    check(
        &["predict", &input("0.csv"), "--parameters", &input("5.csv")],
        "not a parameter file",
    );
    check(
        &["score", &input(""), &path(&targets, "")],
        "5.csv\" has no partner",
    );
}

#[test]
fn the_shipped_parameters_are_as_fit_writes_them() {
    assert_eq!(Parameters::load(None).unwrap().to_json().unwrap(), SHIPPED);
}

#[test]
fn damaged_parameter_files_are_refused() {
    for (from, to, expected) in [
        ("\"version\":1", "\"version\":2", "has version 2"),
        ("\"version\":1,", "", "has no version"),
        ("\"k1\":", "\"k3\":", "lacks the constant k1"),
        ("\"k1\":", "\"k3\":1,\"k1\":", "no constants [\"k3\"]"),
        ("\"a\":", "\"a\":-", "a must exceed"),
        (
            "\"covariance\":[[",
            "\"covariance\":[[-",
            "not positive definite",
        ),
    ] {
        let error = Parameters::from_json(&SHIPPED.replace(from, to))
            .err()
            .unwrap();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}
