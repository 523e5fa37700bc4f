//! Lists in messages.

use crate::names::Names;

/// `a, b and c`, cut short after eight.
pub(super) fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(8);
    let mut shown: Vec<_> = items.take(8).collect();
    shown.extend((more > 0).then(|| format!("{more} more")));
    let last = shown.pop().unwrap_or_default();
    match shown.is_empty() {
        true => last,
        false => format!("{} and {last}", shown.join(", ")),
    }
}

pub(super) fn equations(names: &Names, rows: &[usize]) -> String {
    listed(rows.iter().map(|&row| names.equation(row)))
}

pub(super) fn variables(names: &Names, indices: &[usize]) -> String {
    listed(indices.iter().map(|&index| names.entry("y", index)))
}
