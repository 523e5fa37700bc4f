//! The few rows that are far longer than all others.

use super::pattern::Pattern;
use crate::memory::{self, OutOfMemory};

/// At most this many rows are set apart.
const FEW: usize = 32;
/// A shorter row costs little wherever it stands.
const SHORTEST: u32 = 128;

/// The rows without which a colouring needs a small fraction of the colours, in increasing order.
pub(crate) fn long_rows(pattern: &Pattern) -> Result<Vec<usize>, OutOfMemory> {
    if pattern.dim() < SHORTEST as usize {
        return Ok(Vec::new());
    }
    let mut lengths = memory::filled(0_u32, pattern.dim())?;
    pattern
        .rows()
        .iter()
        .for_each(|&row| lengths[row as usize] += 1);
    let mut longest = memory::indices(lengths.len(), |row| lengths[row] >= SHORTEST)?;
    longest.sort_by_key(|&row| std::cmp::Reverse(lengths[row]));
    // A row that is set apart costs about as much as four colours.
    let cost = |count: usize| 4 * count as u32 + longest.get(count).map_or(0, |&row| lengths[row]);
    let count = (0..=longest.len().min(FEW)).min_by_key(|&count| cost(count));
    let count = count
        .filter(|&count| 4 * cost(count) <= cost(0))
        .unwrap_or(0);
    longest.truncate(count);
    longest.sort_unstable();
    Ok(longest)
}
