//! An elimination whose pivots are known, as lists that say where every product goes.
//!
//! With short columns a factorisation or a solve is mostly waiting for the step before, and finding
//! its way. So steps that do not wait for each other are put side by side, those of one shape share
//! an unrolled loop, and indices are checked once, when the lists are made.

use std::iter::repeat_n;
use std::mem::take;

use super::stability::{MAX_GROWTH, MAX_MULTIPLIER, bounded};
use super::sweep::{Pivot, Sweep};
use crate::kernels::pattern_lu::factors::Scaled;
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

/// Columns of L up to this length stay in registers.
const HELD: usize = 12;

/// Evaluates `$body` with `$len` a constant, if it is up to `HELD`.
macro_rules! unrolled {
    ($len:ident => $body:expr) => {
        with_constant!($len, LEN in [0 1 2 3 4 5 6 7 8 9 10 11 12] => { let $len = LEN; $body }, _ => $body)
    };
}

/// An entry of L or U.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub value: f64,
}

/// A column of the factors. Rows have their given numbers.
pub(super) struct Column<'f> {
    pub pivot: Pivot,
    pub inverse_pivot: f64,
    pub lower: &'f [Entry],
    pub upper: &'f [Entry],
}

/// What the lists need to know of a step.
#[derive(Clone, Copy, Default)]
struct Step {
    /// How many others it must wait for, one after another.
    level: u32,
    /// The entries below its pivot, to the left and to the right.
    below: u32,
    left: u32,
    right: u32,
    /// While the lists are filled, where its next entry of L and of U and its next place go.
    next_left: usize,
    next_right: usize,
    next_place: usize,
}

/// Steps in a row with so many entries below the pivot and to its right.
struct Run {
    steps: u32,
    below: u32,
    right: u32,
}

#[derive(Default)]
pub(super) struct Replay {
    runs: Vec<Run>,
    /// L, then U with its rows divided by their pivots, and then for each row its pivot's inverse.
    values: Vec<f64>,
    lower: Sweep,
    upper: Sweep,
    /// The value that each entry of the matrix starts as.
    slots: Vec<u32>,
    /// For each step: its pivot, its column of L, and the values that its products are taken from.
    places: Vec<u32>,
}

/// The memory that making a replay takes, which is kept for the next.
#[derive(Default)]
pub(super) struct Workshop {
    /// One that is no longer used, for its lists. They may not fit each other, so it must never run.
    spare: Replay,
    steps: Vec<Step>,
    keys: Vec<u64>,
    forward: Vec<usize>,
    order: Vec<usize>,
    place_of_row: Vec<u32>,
}

impl Workshop {
    pub fn recycle(&mut self, replay: Replay) {
        self.spare = replay;
    }
}

impl Replay {
    /// Takes over the factors that have these columns, unless that needs more memory than `words`
    /// values do. `step_of_row` tells in which column each row has the pivot.
    pub fn new<'f>(
        pattern: &Pattern,
        column: impl Fn(usize) -> Column<'f>,
        step_of_row: &[u32],
        words: usize,
        workshop: &mut Workshop,
    ) -> Result<Option<Self>, OutOfMemory> {
        let n = pattern.dim();
        let step_of = |entry: &Entry| step_of_row[entry.row as usize] as usize;
        let Workshop {
            spare,
            steps,
            keys,
            forward,
            order,
            place_of_row,
        } = workshop;
        measure(steps, n, &column, step_of)?;
        sort(forward, keys, steps, |step| step.left)?;
        sort(order, keys, steps, |step| {
            step.below << 8 | step.right & 0xff
        })?;
        let (mut lower_len, mut upper_len, mut place_count) = (0, 0, 0);
        for &k in &*forward {
            lower_len += steps[k].left as usize;
            steps[k].next_left = lower_len;
        }
        for &k in order.iter().rev() {
            steps[k].next_right = upper_len;
            upper_len += steps[k].right as usize;
        }
        let runs = &mut spare.runs;
        runs.clear();
        for &k in &*order {
            let Step { below, right, .. } = steps[k];
            steps[k].next_place = place_count;
            place_count += 1 + below as usize * (1 + right as usize);
            match runs.last_mut() {
                Some(run) if (run.below, run.right) == (below, right) => run.steps += 1,
                _ => memory::push(
                    runs,
                    Run {
                        steps: 1,
                        below,
                        right,
                    },
                )?,
            }
        }
        let len = lower_len + upper_len;
        if (3 * len + place_count + pattern.len()) / 2 + 4 * n > words.min(u32::MAX as usize) {
            return Ok(None);
        }

        let Self {
            runs,
            mut values,
            lower,
            upper,
            mut slots,
            mut places,
        } = take(spare);
        let (mut lower_rows, mut lower) = lower.into_lists();
        let (mut upper_rows, mut upper) = upper.into_lists();
        memory::refill_with_zeros(&mut values, len + n)?;
        for (list, len) in [
            (&mut places, place_count),
            (&mut lower, lower_len),
            (&mut upper, upper_len),
            (&mut slots, pattern.len()),
            (&mut *place_of_row, n),
        ] {
            memory::refill(list, repeat_n(0, len))?;
        }
        // Backwards, so that each row ends with the unknown that a solve finds last.
        for &k in order.iter().rev() {
            let (own, first) = (column(k), steps[k].next_place);
            let mut put = |row: u32, place: usize, value: f64| {
                (place_of_row[row as usize], values[place]) = (place as u32, value);
                place as u32
            };
            // The later columns have by now moved `first` past the places of all its products.
            let head = first - own.lower.len() * steps[k].right as usize;
            places[head] = put(
                own.pivot.row,
                len + own.pivot.row as usize,
                own.inverse_pivot,
            );
            for (entry, place) in own.lower.iter().zip(&mut places[head + 1..]) {
                let next = &mut steps[step_of(entry)].next_left;
                *next -= 1;
                (lower[*next], *place) = (own.pivot.row, put(entry.row, *next, entry.value));
            }
            for entry in own.upper {
                let next = &mut steps[step_of(entry)].next_right;
                let value = entry.value * column(step_of(entry)).inverse_pivot;
                put(entry.row, lower_len + *next, value);
                upper[*next] = own.pivot.column;
                *next += 1;
            }
            let given = pattern.span(own.pivot.column as usize);
            for (slot, &row) in slots[given.clone()].iter_mut().zip(&pattern.rows()[given]) {
                *slot = place_of_row[row as usize];
            }
            for entry in own.upper {
                let (next, below) = (
                    &mut steps[step_of(entry)].next_place,
                    column(step_of(entry)).lower,
                );
                for (place, below) in places[*next + 1 + below.len()..].iter_mut().zip(below) {
                    *place = place_of_row[below.row as usize];
                }
                *next += below.len();
            }
        }
        let of_lower = |&k: &usize| {
            let row = column(k).pivot.row;
            (Pivot { row, column: row }, steps[k].left)
        };
        let of_upper = |&k: &usize| (column(k).pivot, steps[k].right);
        memory::refill(&mut lower_rows, forward.iter().map(of_lower))?;
        memory::refill(&mut upper_rows, order.iter().rev().map(of_upper))?;
        Ok(Some(Self {
            lower: Sweep::new(lower_rows, lower),
            upper: Sweep::new(upper_rows, upper),
            runs,
            values,
            slots,
            places,
        }))
    }

    /// Factors another matrix on the pattern, and says whether the pivots were stable.
    pub fn factor(&mut self, matrix: Scaled) -> bool {
        let values = &mut self.values[..];
        values.fill(0.0);
        for (&slot, value) in self.slots.iter().zip(matrix.values()) {
            values[slot as usize] = value;
        }
        let len = self.lower.len() + self.upper.len();
        let (mut at, mut row, mut small) = (0, len, true);
        for run in &self.runs {
            let (below, right) = (run.below as usize, run.right as usize);
            unrolled!(below => for _ in 0..run.steps {
                // The rows of U are in the order of a solve, which goes backwards.
                row -= right;
                // SAFETY: `new` sized `places` and U by the runs, and every place is one that it has
                // written to in `values`, or 0. With a step, `values` holds at least its pivot.
                small &= unsafe { eliminate(values, self.places.get_unchecked(at..), row, below, right) };
                at += 1 + below * (1 + right);
            });
        }
        let is_sound = |inverse: &f64| (inverse.abs() > 0.0) & (inverse.abs() <= f64::MAX);
        small
            && bounded(&values[..self.lower.len()], MAX_MULTIPLIER)
            && values[len..]
                .iter()
                .fold(true, |all, one| all & is_sound(one))
    }

    /// Solves L·`half` = `b` times `scales`.
    pub fn solve_lower(&self, b: &[f64], scales: &[f64], half: &mut [f64]) {
        self.lower
            .solve(&self.values[..self.lower.len()], b, scales, half);
    }

    /// Solves U·`x` = `half`.
    pub fn solve_upper(&self, half: &[f64], x: &mut [f64]) {
        let (values, inverses) = self.values[self.lower.len()..].split_at(self.upper.len());
        self.upper.solve(values, half, inverses, x);
    }
}

/// Finds the levels and the lengths of the steps.
fn measure<'f>(
    steps: &mut Vec<Step>,
    n: usize,
    column: impl Fn(usize) -> Column<'f>,
    step_of: impl Fn(&Entry) -> usize,
) -> Result<(), OutOfMemory> {
    memory::refill(steps, repeat_n(Step::default(), n))?;
    for k in 0..n {
        let (Column { lower, upper, .. }, mut level) = (column(k), steps[k].level);
        for entry in upper {
            let earlier = &mut steps[step_of(entry)];
            earlier.right += 1;
            level = level.max(earlier.level + 1);
        }
        (steps[k].level, steps[k].below) = (level, lower.len() as u32);
        for entry in lower {
            let later = &mut steps[step_of(entry)];
            later.left += 1;
            later.level = later.level.max(level + 1);
        }
    }
    Ok(())
}

/// Lists the steps by level, and within that mostly by shape.
fn sort(
    order: &mut Vec<usize>,
    keys: &mut Vec<u64>,
    steps: &[Step],
    shape: impl Fn(&Step) -> u32,
) -> Result<(), OutOfMemory> {
    let key = |step: &Step| u64::from(step.level) << 32 | u64::from(shape(step));
    memory::refill(keys, steps.iter().map(key))?;
    memory::refill(order, 0..steps.len())?;
    order.sort_unstable_by_key(|&k| keys[k]);
    Ok(())
}

/// Takes the step whose `places` come first, and whose row of U begins at `row`. Says whether that
/// row is small.
///
/// # Safety
///
/// There must be `1 + below * (1 + right)` places. They and the row must lie within `values`.
#[inline(always)]
unsafe fn eliminate(
    values: &mut [f64],
    places: &[u32],
    row: usize,
    below: usize,
    right: usize,
) -> bool {
    let (mut held, mut small) = ([0.0; HELD], true);
    // SAFETY: the caller vouches for every index.
    unsafe {
        let place = |at: usize| *places.get_unchecked(at) as usize;
        let pivot = values.get_unchecked_mut(place(0));
        let inverse = pivot.recip();
        *pivot = inverse;
        for i in 0..below {
            let multiplier = values.get_unchecked_mut(place(1 + i));
            *multiplier *= inverse;
            held[i % HELD] = *multiplier;
        }
        for j in 0..right {
            let above = *values.get_unchecked(row + j);
            *values.get_unchecked_mut(row + j) = above * inverse;
            small &= above.abs() <= MAX_GROWTH;
            for i in 0..below {
                let multiplier = match below <= HELD {
                    true => held[i % HELD],
                    false => *values.get_unchecked(place(1 + i)),
                };
                *values.get_unchecked_mut(place(1 + below * (1 + j) + i)) -= multiplier * above;
            }
        }
    }
    small
}
