//! Splits text into rows of cells, at whichever separator the file uses.

use std::cmp::Reverse;

use super::numbers::number;
use crate::frame::COLUMNS;

/// In order of preference: a cell may hold a later one, as in `1,5;2,5` or `tip x,tip y`.
const SEPARATORS: [u8; 4] = [b';', b'\t', b',', b' '];
/// The separator is chosen on this many rows.
const SAMPLE: usize = 100;

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
    /// Spaces separate the cells, so one of several words counts as several.
    pub is_spaced: bool,
}

impl Row {
    /// The cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        let cells = self.cells.iter().map(String::as_str);
        cells.filter(|cell| !cell.is_empty())
    }

    fn could_be_a_frame(&self) -> bool {
        self.filled().filter_map(number).count() >= COLUMNS.len()
    }
}

/// The rows of `text`, without its blank lines.
pub fn split(text: &str) -> Vec<Row> {
    let text = text.replace("\r\n", "\n");
    let lines = text.split(['\r', '\n']).map(|line| line.trim_matches(' '));
    let text = Vec::from_iter(lines).join("\n");
    let mut rows = Vec::new();
    for (row, source) in split_at_best(&text, 1) {
        if row.could_be_a_frame() {
            rows.push(row);
            continue;
        }
        // A heading may have a separator of its own, and a spreadsheet may have taken a whole line
        // for one cell.
        let source = match Vec::from_iter(row.filled())[..] {
            [only] if !only.contains('"') => only,
            _ => source,
        };
        rows.extend(split_at_best(source, row.line).map(|(row, _)| row));
    }
    rows
}

/// Splits at the separator that gives the most frames or, failing that, enough cells for one.
fn split_at_best(text: &str, first_line: usize) -> impl Iterator<Item = (Row, &str)> {
    let merit = |separator: &u8| {
        let sample = split_at(*separator, text, first_line).take(SAMPLE);
        Reverse(sample.fold((0, 0), |(frames, cells), (row, _)| {
            let frames = frames + usize::from(row.could_be_a_frame());
            (frames, cells + row.cells.len().min(COLUMNS.len()))
        }))
    };
    let present = (SEPARATORS.into_iter()).filter(|&s| s == b' ' || text.as_bytes().contains(&s));
    split_at(present.min_by_key(merit).unwrap_or(b' '), text, first_line)
}

/// Each row with the text that it came from.
fn split_at(separator: u8, text: &str, first_line: usize) -> impl Iterator<Item = (Row, &str)> {
    // Where spaces separate, so does any blank. Every byte keeps its position.
    let bytes = match separator {
        b' ' => text.replace('\t', " ").replace('\u{a0}', "  "),
        _ => text.to_owned(),
    };
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(std::io::Cursor::new(bytes));
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let start = reader.position().clone();
        let found = reader.read_record(&mut record);
        if !found.expect("a flexible reader accepts any text") {
            return None;
        }
        let source = &text[start.byte() as usize..reader.position().byte() as usize];
        let blank_lines = source.len() - source.trim_start_matches('\n').len();
        let line = first_line + (start.line() as usize - 1) + blank_lines;
        let padding = |c: char| c.is_whitespace() || c == '"';
        // Separators of another kind may be left over at either end of a line.
        let first = (record.get(0)).map(|cell| cell.trim_start_matches([',', ';']));
        let cells = (first.into_iter().chain(record.iter().skip(1)))
            .map(|cell| cell.trim_end_matches([',', ';']).trim_matches(padding))
            .filter(|cell| separator != b' ' || !cell.is_empty());
        let cells = cells.map(str::to_owned).collect();
        let is_spaced = separator == b' ';
        Some((
            Row {
                line,
                cells,
                is_spaced,
            },
            source.trim_matches('\n'),
        ))
    });
    rows.filter(|(_, source)| !source.trim().is_empty())
}
