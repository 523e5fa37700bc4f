//! Runs an example from its flags to its files, inside a test.

use std::fs::{self, File};
use std::path::PathBuf;

use clap::Parser;
use tempfile::TempDir;

use crate::command::{Run, execute};

/// What a successful run left behind.
pub struct Finished {
    pub stdout: String,
    folder: TempDir,
}

fn capture<F: Parser>(run: Run<F>, flags: &[&str]) -> (u8, String, String) {
    let args = ["example"].iter().chain(flags).map(Into::into).collect();
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = execute(run, args, &mut stdout, &mut stderr);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (status, text(stdout), text(stderr))
}

/// Runs with `flags` and a new folder for `--out`.
pub fn succeeds<F: Parser>(run: Run<F>, flags: &[&str]) -> Finished {
    let folder = TempDir::new().unwrap();
    let out = ["--out", folder.path().to_str().unwrap()];
    let (status, stdout, stderr) = capture(run, &[flags, &out].concat());
    assert_eq!((status, stderr.as_str()), (0, ""));
    Finished { stdout, folder }
}

/// Checks that each value is refused, before any work, in one line that names it and its flag.
pub fn refuses<F: Parser>(run: Run<F>, flag: &str, values: &[&str]) {
    for value in values {
        let (status, stdout, stderr) = capture(run, &[flag, value]);
        assert_ne!(status, 0, "{flag} {value}");
        assert_eq!(
            (stdout.as_str(), stderr.lines().count()),
            ("", 1),
            "{stderr}"
        );
        assert!(stderr.contains(flag) && stderr.contains(value), "{stderr}");
    }
}

/// Checks `--help`, and folders that nobody can write to.
pub fn has_the_common_flags<F: Parser>(run: Run<F>, name: &str) {
    let (status, help, _) = capture(run, &["--help"]);
    assert_eq!(status, 0);
    // A hash follows the name of a test program.
    assert!(help.contains(&format!("[default: out/{name}-")), "{help}");

    let file = tempfile::NamedTempFile::new().unwrap();
    let file = file.path().to_str().unwrap();
    refuses(run, "--out", &["", file, &format!("{file}/below")]);
}

impl Finished {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The header and the rows of a CSV file.
    pub fn table(&self, name: &str) -> (String, Vec<Vec<f64>>) {
        parse_table(&fs::read_to_string(self.path(name)).unwrap())
    }

    /// Checks that `trajectory.csv` has the columns and times of `reference`, and its values to
    /// within `tolerance(column, t)`.
    pub fn assert_trajectory(&self, reference: &str, tolerance: fn(&str, f64) -> f64) {
        let (header, rows) = self.table("trajectory.csv");
        let (expected_header, expected_rows) = parse_table(reference);
        assert_eq!(
            (&header, rows.len()),
            (&expected_header, expected_rows.len())
        );
        for (row, expected) in rows.iter().zip(&expected_rows) {
            let t = expected[0];
            for (column, (found, expected)) in header.split(',').zip(row.iter().zip(expected)) {
                let allowed = if column == "t" {
                    1e-9
                } else {
                    tolerance(column, t)
                };
                assert!(
                    (found - expected).abs() <= allowed,
                    "{column} at {t}: {found} for {expected}"
                );
            }
        }
    }

    pub fn assert_pictures(&self, names: &[&str]) {
        for name in names {
            let bytes = fs::read(self.path(name)).unwrap();
            assert!(
                bytes.starts_with(b"\x89PNG") && bytes.len() > 5000,
                "{name}"
            );
        }
    }

    /// Decodes a GIF, checks that something moves in its last frame, and counts the frames.
    pub fn frames(&self, name: &str) -> usize {
        let decoder = gif::Decoder::new(File::open(self.path(name)).unwrap()).unwrap();
        let frames: Vec<_> = decoder.into_iter().map(Result::unwrap).collect();
        let last = frames.last().unwrap();
        assert!(last.buffer.iter().any(|&p| Some(p) != last.transparent));
        frames.len()
    }
}

/// The header and the rows of a CSV text.
fn parse_table(text: &str) -> (String, Vec<Vec<f64>>) {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let header = text.lines().next().unwrap().to_owned();
    (header, rows.map(Result::unwrap).collect())
}
