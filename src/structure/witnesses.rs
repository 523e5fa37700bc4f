//! Further colourings of a pattern, such that no two columns have the same colour in all.
//!
//! An entry that the pattern lacks can hide behind another column of its colour. It cannot hide
//! behind the same column in every colouring.

use super::colouring::Colouring;
use super::pattern::Pattern;
use crate::memory::{self, OutOfMemory};

/// Groups of columns that share no row: those of `first`, and then the witnesses. Gives `None` if that
/// takes more than `most` groups.
pub(crate) fn witnessed_groups(
    pattern: &Pattern,
    first: &Colouring,
    most: usize,
) -> Result<Option<Vec<Vec<u32>>>, OutOfMemory> {
    let mut groups = Vec::new();
    if first.len() > most {
        return Ok(None);
    }
    // The columns that have not been told from all others, each with those that it is like.
    let mut alike = memory::with_capacity(pattern.dim())?;
    for colour in 0..first.len() {
        memory::push(&mut groups, memory::copied(first.group(colour))?)?;
        alike.extend(first.group(colour).iter().map(|&column| (colour, column)));
    }
    let words = (2 * first.len() + 2).div_ceil(64);
    let mut taken = memory::filled(0_u64, pattern.dim().saturating_mul(words))?;
    let mut used = memory::filled(0_u64, words)?;
    loop {
        let (mut finer, start) = (memory::with_capacity(alike.len())?, groups.len());
        let classes = alike
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|class| class.len() > 1);
        let Some(largest) = classes.clone().map(<[_]>::len).max() else {
            return Ok(Some(groups));
        };
        let (mut palette, mut turn) = (first.len().max(8).min(largest), 0);
        taken.fill(0);
        for (index, class) in classes.enumerate() {
            for &(_, column) in class {
                let rows = pattern
                    .column(column as usize)
                    .iter()
                    .map(|&row| row as usize * words);
                for (word, used) in used.iter_mut().enumerate() {
                    *used = rows.clone().fold(0, |bits, row| bits | taken[row + word]);
                }
                // Taking the colours in turn spreads a class evenly over them.
                let mut in_turn = (turn..palette).chain(0..turn);
                let free = in_turn.find(|colour| used[colour / 64] >> (colour % 64) & 1 == 0);
                let colour = free.unwrap_or(palette);
                (palette, turn) = (palette.max(colour + 1), colour + 1);
                if colour >= 64 * words || start + palette > most {
                    return Ok(None);
                }
                rows.for_each(|row| taken[row + colour / 64] |= 1 << (colour % 64));
                while groups.len() <= start + colour {
                    memory::push(&mut groups, Vec::new())?;
                }
                memory::push(&mut groups[start + colour], column)?;
                finer.push((index * 64 * words + colour, column));
            }
        }
        finer.sort_unstable();
        alike = finer;
    }
}
