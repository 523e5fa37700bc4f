//! Finds the six coordinates among a row's cells: by the header's names, or else by position.

use anyhow::{Result, bail, ensure};

use super::numbers::number;
use super::rows::Row;
use crate::frame::COLUMNS;

const AXES: [&str; 2] = ["x", "y"];
const MARKERS: [[&str; 3]; 3] = [
    ["pivot", "red", "r"],
    ["elbow", "green", "g"],
    ["tip", "blue", "b"],
];
/// What pandas writes for columns without names.
const UNNAMED: [&str; 6] = ["0", "1", "2", "3", "4", "5"];

/// A row that says where the coordinates are.
pub struct Header {
    /// The column of each of [`COLUMNS`].
    places: [usize; 6],
    width: usize,
    /// Its other cells are surely columns, and not words as in `x [px] y [px]`.
    has_other_columns: bool,
    /// It starts with `#`, which may head a column or only mark a comment.
    starts_with_hash: bool,
}

impl Header {
    /// `None` for a row that does not tell, such as a title, a row of units or a frame.
    pub fn read(row: &Row) -> Result<Option<Self>> {
        let names: Vec<_> = row.cells.iter().map(|cell| Name::read(cell)).collect();
        let first_number = names.iter().filter_map(Name::numbered).min().unwrap_or(0);
        let by_word = |name: &Name| Some(2 * name.marker? + name.axis?);
        let by_number = |name: &Name| {
            let marker = name.numbered()? - first_number;
            Some(2 * usize::from(marker) + name.axis?)
        };
        let places = if row.filled().eq(UNNAMED) {
            let filled = (0..names.len()).filter(|&column| !row.cells[column].is_empty());
            Vec::from_iter(filled).try_into().ok()
        } else if let Some(places) = find_each(&names, by_word)? {
            Some(places)
        } else if let Some(places) = find_each(&names, by_number)? {
            Some(places)
        } else {
            in_usual_order(&names)?
        };
        Ok(places.map(|places| Self {
            places,
            width: row.cells.len(),
            has_other_columns: !row.is_spaced && row.filled().count() > COLUMNS.len(),
            starts_with_hash: row.cells[0] == "#",
        }))
    }

    pub fn pick<'a>(&self, row: &'a Row) -> Result<[&'a str; 6]> {
        // Six cells for six names need not stand exactly below them.
        if let Ok(cells) = <[&str; 6]>::try_from(Vec::from_iter(row.filled()))
            && !self.has_other_columns
        {
            let rank = |place| self.places.iter().filter(|&&other| other < place).count();
            return Ok(self.places.map(|place| cells[rank(place)]));
        }
        let mut unheaded = row.cells.iter().skip(self.width);
        ensure!(
            unheaded.all(|cell| number(cell).is_none()),
            "found {} cells, but the header has only {}; give every column of numbers a name",
            row.cells.len(),
            self.width
        );
        let shift = usize::from(self.starts_with_hash && row.cells.len() < self.width);
        let cell = |place: usize| row.cells.get(place - shift).map_or("", String::as_str);
        Ok(self.places.map(cell))
    }
}

/// Without a header, a row holds the six coordinates in their usual order, and nothing else.
pub fn pick_by_position(row: &Row) -> Result<[&str; 6]> {
    let filled = Vec::from_iter(row.filled());
    let all = Vec::from_iter(row.cells.iter().map(String::as_str));
    let found = filled.len();
    let Ok(cells) = filled.try_into().or(all.try_into()) else {
        bail!(
            "expected 6 numbers ({}), found {found}; other columns need a header with these names",
            COLUMNS.join(", ")
        );
    };
    Ok(cells)
}

/// A title or a row of units, as opposed to a damaged first frame.
pub fn is_title(row: &Row) -> bool {
    const MISSING: [&str; 5] = ["na", "n/a", "#n/a", "null", "none"];
    let is_value = |word: &&str| {
        let digits_first = word
            .trim_start_matches(['-', '+', '$', '\'', '('])
            .starts_with(|c: char| c.is_ascii_digit());
        digits_first || number(word).is_some() || MISSING.contains(&word.to_lowercase().as_str())
    };
    let words = (row.filled())
        .flat_map(|cell| cell.split([',', ';', '\t', ' ', '"']))
        .filter(|word| !word.is_empty());
    let (values, text): (Vec<_>, Vec<_>) = words.partition(is_value);
    !text.is_empty() && values.len() <= 3
}

/// What a column's name says: `Tip X (px)`, `xr` or `y2`.
struct Name<'a> {
    text: &'a str,
    axis: Option<usize>,
    marker: Option<usize>,
    number: Option<u8>,
    /// It says nothing else, unlike `tip_x_error`.
    is_bare: bool,
}

impl<'a> Name<'a> {
    fn read(text: &'a str) -> Self {
        let lower = text.to_lowercase();
        let is_marker = |word: &&str| MARKERS.as_flattened().contains(word);
        let mut words = Vec::new();
        for word in lower.split(|c: char| !c.is_ascii_alphabetic()) {
            // "xr" and "tipy" are two words each.
            let joined = AXES.into_iter().find_map(|axis| {
                let marker = word.strip_suffix(axis).or(word.strip_prefix(axis));
                Some([axis, marker.filter(is_marker)?])
            });
            words.extend(joined.unwrap_or([word, ""]));
        }
        words.retain(|word| !word.is_empty());
        let marker = |names: &[&str; 3]| names.iter().any(|name| words.contains(name));
        let digits = lower.trim_matches(|c: char| !c.is_ascii_digit());
        let (marker, number) = (MARKERS.iter().position(marker), digits.parse().ok());
        Self {
            text,
            axis: AXES.iter().position(|axis| words.contains(axis)),
            marker,
            number,
            is_bare: words.len() == 1 + usize::from(marker.is_some()),
        }
    }

    /// The number of the marker, in a coordinate's name that has no word for it.
    fn numbered(&self) -> Option<u8> {
        (self.number).filter(|_| self.axis.is_some() && self.marker.is_none())
    }
}

/// The column of each coordinate, if `meaning` finds all six among the names.
fn find_each(
    names: &[Name],
    meaning: impl Fn(&Name) -> Option<usize>,
) -> Result<Option<[usize; 6]>> {
    let mut candidates: [Vec<usize>; 6] = Default::default();
    for (column, name) in names.iter().enumerate() {
        if let Some(columns) = meaning(name).and_then(|k| candidates.get_mut(k)) {
            columns.push(column);
        }
    }
    if candidates.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    for (columns, coordinate) in candidates.iter_mut().zip(COLUMNS) {
        if columns.iter().any(|&column| names[column].is_bare) {
            columns.retain(|&column| names[column].is_bare);
        }
        if let [first, second, ..] = columns[..] {
            bail!(
                "columns {} ({:?}) and {} ({:?}) may both be {coordinate}; rename one",
                first + 1,
                names[first].text,
                second + 1,
                names[second].text
            );
        }
    }
    Ok(Some(candidates.map(|columns| columns[0])))
}

/// Names that do not tell the markers apart, like `x,y,x,y,x,y`, stand for the usual order, and
/// must not contradict it.
fn in_usual_order(names: &[Name]) -> Result<Option<[usize; 6]>> {
    let six = |wanted: fn(&Name) -> bool| {
        let columns = (0..names.len()).filter(|&column| wanted(&names[column]));
        <[usize; 6]>::try_from(Vec::from_iter(columns)).ok()
    };
    let with_axis = six(|name| name.axis.is_some());
    let Some(places) = with_axis.or(six(|name| !name.text.is_empty())) else {
        return Ok(None);
    };
    for (k, column) in places.into_iter().enumerate() {
        let name = &names[column];
        ensure!(
            name.axis.is_none_or(|axis| axis == k % 2)
                && name.marker.is_none_or(|marker| marker == k / 2),
            "column {} is headed {:?}, where {} belongs; for another order, name all six: {}",
            column + 1,
            name.text,
            COLUMNS[k],
            COLUMNS.join(", ")
        );
    }
    Ok(with_axis)
}
