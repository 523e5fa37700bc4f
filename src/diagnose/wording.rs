//! Lists and rough numbers in findings.

use crate::names::{Names, Number};

/// The items of a list that a message spells out.
const SHOWN: usize = 4;

/// `a`, `a and b`, or `a, b, c, d and 7 more`.
pub(super) fn listed<T: Copy>(items: &[T], show: impl Fn(T) -> String) -> String {
    let mut shown: Vec<_> = items.iter().take(SHOWN).map(|&item| show(item)).collect();
    let last = match items.len().saturating_sub(SHOWN) {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    match shown.is_empty() {
        true => last,
        false => format!("{} and {last}", shown.join(", ")),
    }
}

/// `y[1] (speed) and y[2] (height)`.
pub(super) fn variables(indices: &[usize], names: &Names) -> String {
    listed(indices, |index| names.entry("y", index))
}

/// `equation 1 (speed)`, or `equations 1 (speed) and 2 (height)`.
pub(super) fn equations(indices: &[usize], names: &Names) -> String {
    if let [only] = indices {
        return names.equation(*only);
    }
    let list = listed(indices, |index| match names.get(index) {
        Some(name) => format!("{index} ({name})"),
        None => index.to_string(),
    });
    format!("equations {list}")
}

/// `1 entry`, or `2 entries`.
pub(super) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// An estimate, to two digits.
pub(super) fn roughly(value: f64) -> String {
    let rounded = format!("{value:.1e}").parse().unwrap_or(value);
    match rounded.abs() >= 1e6 {
        true => format!("{rounded:e}"),
        false => Number(rounded).to_string(),
    }
}
