//! Reads marker files as people save them, and refuses whatever could be misread.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::frame::{COLUMNS, Frame, median};

/// How far an arm's length or the pivot may stray in a file, as a share of the arm.
const STRAY: f64 = 0.1;

/// The marker files in a folder, by name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect()
    };
    let listed: Result<Vec<_>> = list();
    let mut files = listed.with_context(|| format!("cannot read the folder {folder:?}"))?;
    files.retain(|path| {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        !name.starts_with('.')
            && [".csv", ".tsv", ".txt"]
                .iter()
                .any(|end| name.ends_with(end))
    });
    ensure!(
        !files.is_empty(),
        "the folder {folder:?} holds no .csv, .tsv or .txt file"
    );
    files.sort();
    Ok(files)
}

pub fn read(path: &Path) -> Result<Vec<Frame>> {
    let read = || parse(&fs::read(path)?);
    read().with_context(|| format!("{path:?}"))
}

pub fn read_exactly(path: &Path, count: usize) -> Result<Vec<Frame>> {
    let frames = read(path)?;
    ensure!(
        frames.len() == count,
        "{path:?}: expected {count} frames, found {}",
        frames.len()
    );
    Ok(frames)
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Frame>> {
    let text = decode(bytes)?.replace("\r\n", "\n");
    let (mut frames, mut lines) = (Vec::new(), Vec::new());
    let mut marks = DecimalMarks::default();
    let mut empty_row = None;
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let at_line = || format!("line {number}");
        let cells = cells(line);
        if cells.is_empty() {
            if !frames.is_empty() && line.contains([',', ';']) {
                empty_row.get_or_insert(number);
            }
        } else if frames.is_empty() && is_heading(line, &cells) {
            check_column_order(&cells).with_context(at_line)?;
        } else if let Some(number) = empty_row {
            bail!(
                "line {number}: a row of empty cells may be a lost frame; fill it in or delete it"
            );
        } else {
            frames.push(Frame::from_row(row(&cells).with_context(at_line)?));
            lines.push(number);
            cells.iter().for_each(|cell| marks.note(cell, number));
        }
    }
    ensure!(
        !frames.is_empty(),
        "no frames; expected lines of six numbers: {}",
        COLUMNS.join(", ")
    );
    marks.check()?;
    check_rigid(&frames, &lines)?;
    Ok(frames)
}

fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // A heading may be in any encoding; digits are the same in all.
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    ensure!(
        !text.contains('\0'),
        "this is not a text file; save it as CSV"
    );
    Ok(text)
}

/// Splits a line at the separator that gives six cells or, failing that, the most. Empty cells at
/// either end are dropped.
fn cells(line: &str) -> Vec<&str> {
    let padding = |c: char| c.is_whitespace() || c == '"';
    let line = line.trim_matches(|c| padding(c) || c == ',' || c == ';');
    let by = |separator| {
        line.split(separator)
            .map(|cell| cell.trim_matches(padding))
            .collect::<Vec<_>>()
    };
    if line.is_empty() {
        return Vec::new();
    } else if line.contains(';') {
        return by(";");
    }
    let mut most = Vec::new();
    for separator in ["\",\"", ",", "\t", " "] {
        let mut cells = by(separator);
        if separator == " " {
            cells = line
                .split(padding)
                .filter(|cell| !cell.is_empty())
                .collect();
        }
        if cells.len() == COLUMNS.len() {
            return cells;
        } else if cells.len() > most.len() {
            most = cells;
        }
    }
    most
}

fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .or_else(|_| cell.replace(',', ".").parse())
        .ok()
}

fn row(cells: &[&str]) -> Result<[f64; 6]> {
    let (found, names) = (cells.len(), &COLUMNS);
    ensure!(
        found == names.len(),
        "expected 6 numbers ({}), found {found}",
        names.join(", ")
    );
    let mut row = [0.0; 6];
    for ((value, cell), name) in row.iter_mut().zip(cells).zip(names) {
        let unreadable = || {
            anyhow!(
                "{name} is {:?}, not a plain finite number",
                format!("{cell:.40}")
            )
        };
        *value = number(cell)
            .filter(|x| x.is_finite())
            .ok_or_else(unreadable)?;
    }
    Ok(row)
}

/// A title or a header, as opposed to a damaged first frame.
fn is_heading(line: &str, cells: &[&str]) -> bool {
    const MISSING: [&str; 5] = ["na", "n/a", "#n/a", "null", "none"];
    let is_value = |word: &&str| {
        let digits_first = word
            .trim_start_matches(['-', '+', '$', '\'', '('])
            .starts_with(|c: char| c.is_ascii_digit());
        digits_first || number(word).is_some() || MISSING.contains(&word.to_lowercase().as_str())
    };
    let words = line
        .split([',', ';', '\t', ' ', '"'])
        .filter(|word| !word.is_empty());
    let (values, text): (Vec<_>, Vec<_>) = words.partition(is_value);
    let numbered_columns = cells == ["0", "1", "2", "3", "4", "5"];
    numbered_columns || (!text.is_empty() && values.len() <= 3)
}

/// Columns go by position, so a header that names them in another order must not pass.
fn check_column_order(names: &[&str]) -> Result<()> {
    const AXES: [&[&str]; 2] = [&["x"], &["y"]];
    const MARKERS: [&[&str]; 3] = [
        &["pivot", "red", "r"],
        &["elbow", "green", "g"],
        &["tip", "blue", "b"],
    ];
    if names.len() != COLUMNS.len() {
        return Ok(());
    }
    for (column, name) in names.iter().enumerate() {
        let lower = name.to_lowercase();
        let mut words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphabetic()).collect();
        // "xr" and "tipy" are two words each.
        let joined = words[0];
        if let Some(marker) = joined
            .strip_suffix(['x', 'y'])
            .or(joined.strip_prefix(['x', 'y']))
            && MARKERS.concat().contains(&marker)
        {
            words = vec![
                marker,
                joined.trim_start_matches(marker).trim_end_matches(marker),
            ];
        }
        let named = |kinds: &[&[&str]]| {
            kinds
                .iter()
                .position(|kind| words.iter().any(|word| kind.contains(word)))
        };
        ensure!(
            named(&AXES).is_none_or(|axis| axis == column % 2)
                && named(&MARKERS).is_none_or(|marker| marker == column / 2),
            "column {} is headed {name:?}, but the order must be {}",
            column + 1,
            COLUMNS.join(", ")
        );
    }
    Ok(())
}

/// 1,250 and 1.250 may each be a thousand and more. They are decimals only if some other cell
/// shows that the file uses that mark for decimals.
#[derive(Default)]
struct DecimalMarks {
    doubtful: [Option<(usize, String)>; 2],
    proven: [bool; 2],
}

impl DecimalMarks {
    fn note(&mut self, cell: &str, line: usize) {
        for (k, mark) in ['.', ','].into_iter().enumerate() {
            let Some((whole, fraction)) = cell.trim_start_matches(['-', '+']).split_once(mark)
            else {
                continue;
            };
            if whole.len() == 1 && whole != "0" && fraction.len() == 3 {
                self.doubtful[k].get_or_insert_with(|| (line, cell.to_owned()));
            } else {
                self.proven[k] = true;
            }
        }
    }

    fn check(self) -> Result<()> {
        for (doubtful, proven) in self.doubtful.into_iter().zip(self.proven) {
            if let (Some((line, cell)), false) = (doubtful, proven) {
                bail!(
                    "line {line}: {cell} may be a decimal or hold a thousands separator; save the file without such separators"
                );
            }
        }
        Ok(())
    }
}

/// Catches numbers that parse but are no pendulum: a line cut short, swapped columns, a total.
fn check_rigid(frames: &[Frame], lines: &[usize]) -> Result<()> {
    let usual = |of: &dyn Fn(&Frame) -> f64| median(frames.iter().map(of));
    let lengths = [0, 1].map(|arm| usual(&|frame| frame.arms()[arm].norm()));
    let pivot = frames[0]
        .pivot
        .map_with_location(|axis, _, _| usual(&|frame| frame.pivot[axis]));
    for (frame, line) in frames.iter().zip(lines) {
        for ((arm, usual), name) in frame.arms().iter().zip(lengths).zip(["upper", "lower"]) {
            let length = arm.norm();
            ensure!(
                length > 0.0,
                "line {line}: both ends of the {name} arm are in one place"
            );
            ensure!(
                (length - usual).abs() < STRAY * usual,
                "line {line}: the {name} arm is {length:.1} long, but usually {usual:.1}; the columns must be {}",
                COLUMNS.join(", ")
            );
        }
        let moved = (frame.pivot - pivot).norm();
        ensure!(
            moved < STRAY * lengths[0],
            "line {line}: the pivot, in the first two columns, is {moved:.1} from its usual place"
        );
    }
    Ok(())
}
