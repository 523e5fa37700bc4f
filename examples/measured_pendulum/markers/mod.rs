//! Reads marker files as people save them, and refuses whatever could be misread.

mod columns;
mod numbers;
mod rows;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::frame::{COLUMNS, Frame, median};
use columns::{Header, is_title, pick_by_position};
use numbers::{DecimalMarks, number};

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
    // A byte order mark may name UTF-16. A heading may be in any other encoding: digits are the same.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !text.contains('\0'),
        "this is not a text file; save it as CSV"
    );
    let (mut frames, mut lines) = (Vec::new(), Vec::new());
    let mut marks = DecimalMarks::default();
    let (mut header, mut empty_row) = (None, None);
    for row in rows::split(&text) {
        let at_line = || format!("line {}", row.line);
        if row.filled().next().is_none() {
            if !frames.is_empty() && row.cells.len() > 1 {
                empty_row.get_or_insert(row.line);
            }
            continue;
        }
        if frames.is_empty() {
            if let Some(found) = Header::read(&row).with_context(at_line)? {
                header = Some(found);
                continue;
            } else if is_title(&row) {
                continue;
            }
        }
        if let Some(line) = empty_row {
            bail!("line {line}: a row of empty cells may be a lost frame; fill it in or delete it");
        }
        let cells = match &header {
            Some(header) => header.pick(&row),
            None => pick_by_position(&row),
        };
        let cells = cells.with_context(at_line)?;
        frames.push(frame(cells).with_context(at_line)?);
        lines.push(row.line);
        cells.iter().for_each(|cell| marks.note(cell, row.line));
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

fn frame(cells: [&str; 6]) -> Result<Frame> {
    let mut row = [0.0; 6];
    for ((value, cell), name) in row.iter_mut().zip(cells).zip(COLUMNS) {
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
    Ok(Frame::from_row(row))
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
            "line {line}: the pivot is {moved:.1} from its usual place"
        );
    }
    Ok(())
}
