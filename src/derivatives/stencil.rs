//! A short cut to the pattern of a grid, whose entries lie on a few diagonals.
//!
//! A sample of columns names the diagonals. Then every p-th column moves at once, for a period p at which
//! no two of them meet in a row. Each entry must come out the same, to the bit, with other periods too.

use crate::autodiff::Failure;
use crate::memory;
use crate::structure::{Pattern, TooDense};

/// Below this, the general search takes no longer.
const FEWEST_COLUMNS: usize = 2048;
const MOST_DIAGONALS: usize = u32::BITS as usize;
const LONGEST_PERIOD: usize = 3 * MOST_DIAGONALS;
/// An entry off the diagonals passes for one on them once in so many. It is then found like any other
/// that a probe has missed.
const ODDS: usize = 128;

/// Calls its second argument with the residual after a move of every `period`-th column from `first` on,
/// given as `[first, period]`. Gives `false` instead if that leaves the domain.
pub(super) type Move<'m> =
    dyn FnMut([usize; 2], &mut dyn FnMut(&[f64])) -> Result<bool, Failure> + 'm;

/// Gives `None` if the residual is not seen to be that of a grid. `base` is its value without a move.
pub(super) fn find(
    base: &[f64],
    moved: &mut Move,
    max_entries: usize,
) -> Result<Option<Pattern>, Failure> {
    let n = base.len();
    if n < FEWEST_COLUMNS {
        return Ok(None);
    }
    let Some(offsets) = sample(base, moved)? else {
        return Ok(None);
    };
    let (mut product, mut first) = (1, None);
    for period in offsets.len().max(2)..=LONGEST_PERIOD {
        let meet = |k: usize| {
            offsets[..k]
                .iter()
                .any(|other| (offsets[k] - other) % period as isize == 0)
        };
        let shares_a_factor =
            (2..=period).any(|factor| period % factor == 0 && product % factor == 0);
        if shares_a_factor || (0..offsets.len()).any(meet) {
            continue;
        }
        let Some(rows) = survey(base, &offsets, period, moved)? else {
            return Ok(None);
        };
        product *= period;
        match &first {
            None => first = Some(rows),
            Some(first) if *first != rows => return Ok(None),
            Some(_) if product < ODDS * offsets.len() => {}
            Some(_) => {
                let entries = rows.iter().enumerate().flat_map(|(i, row)| {
                    let present = (0..offsets.len()).filter(move |k| row.diagonals >> k & 1 == 1);
                    let offsets = &offsets;
                    present.map(move |k| (i, i.wrapping_add_signed(offsets[k])))
                });
                let counts = rows.iter().map(|row| row.diagonals.count_ones() as usize);
                TooDense::check(counts.sum(), max_entries)?;
                return Ok(Some(Pattern::from_entries(n, entries)?));
            }
        }
    }
    Ok(None)
}

/// Column less row, for the entries of a few columns. The first and the last show how a grid wraps around.
fn sample(base: &[f64], moved: &mut Move) -> Result<Option<Vec<isize>>, Failure> {
    let (n, mut offsets) = (base.len(), Vec::new());
    // Multiples of the golden ratio fall in step with no period of the numbering.
    let scattered =
        (1..=8).map(|k| ((f64::from(k) * 0.618_033_988_75).fract() * n as f64) as usize);
    for column in scattered.chain([0, n - 1]) {
        let is_inside = moved([column, n], &mut |r| {
            for (row, _) in r
                .iter()
                .zip(base)
                .enumerate()
                .filter(|(_, (new, old))| new != old)
            {
                let offset = column as isize - row as isize;
                if offsets.len() <= MOST_DIAGONALS && !offsets.contains(&offset) {
                    offsets.push(offset);
                }
            }
        })?;
        if !is_inside || offsets.len() > MOST_DIAGONALS {
            return Ok(None);
        }
    }
    offsets.sort_unstable();
    Ok(Some(offsets))
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Reaction {
    /// One bit for each that has moved the row.
    diagonals: u32,
    /// Of what they made it.
    checksum: u32,
}

/// Gives `None` if a row reacts that no diagonal leads to.
fn survey(
    base: &[f64],
    offsets: &[isize],
    period: usize,
    moved: &mut Move,
) -> Result<Option<Vec<Reaction>>, Failure> {
    let n = base.len();
    let (mut rows, mut is_explained) = (memory::filled(Reaction::default(), n)?, true);
    for first in 0..period {
        // The diagonal on which each row of a period meets a column that moves.
        let mut diagonals = [None; LONGEST_PERIOD];
        for (k, &offset) in offsets.iter().enumerate() {
            diagonals[(first as isize - offset).rem_euclid(period as isize) as usize] =
                Some((k, offset));
        }
        let is_inside = moved([first, period], &mut |r| {
            let seen = r.iter().zip(base).zip(&mut rows).enumerate();
            for ((i, ((new, old), row)), diagonal) in seen.zip(diagonals[..period].iter().cycle()) {
                match diagonal {
                    _ if new == old => {}
                    &Some((k, offset)) if i.wrapping_add_signed(offset) < n => {
                        let mixed = new
                            .to_bits()
                            .wrapping_mul(0x9e37_79b9_7f4a_7c15 + 2 * k as u64);
                        row.diagonals |= 1 << k;
                        row.checksum ^= (mixed >> 32) as u32;
                    }
                    _ => is_explained = false,
                }
            }
        })?;
        if !(is_inside && is_explained) {
            return Ok(None);
        }
    }
    Ok(Some(rows))
}
