//! The modified incomplete LU factorisation, which keeps no entry outside the matrix's pattern.
//!
//! Most of the dropped fill goes to the diagonal, so that the factors act on a smooth vector as the
//! matrix does. Rows are divided by their pivots and unknowns by their typical sizes, which leaves
//! both triangles with a unit diagonal and entries that single precision can hold.

mod cut;
mod slices;
#[cfg(test)]
mod tests;

use super::Isa;
use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix};
use crate::team::Team;
use cut::Cut;
use slices::{LANES, Places, Slices, each, lanes, moved, prefetch, rows_of};

/// The least share of a pivot that making up for fill may leave. On a mesh it leaves over half. Where it
/// would not, or would raise the pivot, the unknowns are not one smooth field, and nothing is made up for.
const LEAST_KEPT: f64 = 0.4;

pub(crate) struct Ilu {
    isa: Isa,
    team: Team,
    matrix: Slices<f64>,
    /// For each of its values, the place among those of the given matrix. For a gap, one beyond them.
    sources: Vec<u32>,
    lower: Slices<f32>,
    upper: Slices<f32>,
    /// What the two triangles have for ghosts: those of earlier ranks, and those of later ones.
    cuts: [Cut; 2],
    ghosts: Vec<f64>,
    /// The slices in which elimination changes only the pivots.
    is_plain: Vec<bool>,
    /// The share of the dropped fill that is made up for. With all of it, pivots could reach zero.
    compensation: f64,
    /// What turns a right-hand side into the scaled one.
    row_scales: Vec<f64>,
    /// What turns the scaled solution into the true one.
    sizes: Vec<f64>,
    /// The scaled form of the smooth vector, which is constant in the unknowns' own units.
    smooth: Vec<f64>,
    /// The upper triangle times that.
    upper_sums: Vec<f64>,
    /// While factoring: the last row to use each column, and its value there.
    marks: Vec<u32>,
    work: Vec<f64>,
}

impl Ilu {
    /// The memory that it takes, in values of eight bytes.
    pub fn entries(pattern: &Pattern) -> usize {
        3 * pattern.len() + 6 * pattern.dim()
    }

    /// The last unknowns are the team's ghosts, which have no rows.
    pub fn new(pattern: &Pattern, isa: Isa, team: &Team) -> Result<Self, OutOfMemory> {
        let (all, is_earlier) = (pattern.dim(), &team.earlier_ghosts()?);
        let n = all - is_earlier.len();
        let places = Places::new(pattern, n)?;
        let lower = Slices::zeros(places.part(n, |&offset| offset < 0)?)?;
        let upper = Slices::zeros(places.part(n, |&offset| offset > 0)?)?;
        let matrix = Slices::zeros(places)?;
        let cut = |earlier: bool| {
            let ghosts = (0..all - n).filter(|&ghost| is_earlier[ghost] == earlier);
            Cut::new(pattern, n, ghosts)
        };
        // On a 3-D mesh of spacing h, the best share falls short of 1 by about 18·h².
        let shortfall = 18.0 / (team.global_len(n) as f64).cbrt().powi(2);
        let cuts = [cut(true)?, cut(false)?];
        let is_plain = |slice| {
            cuts.iter().all(|cut| cut.span(slice).is_empty()) && is_plain(&matrix.places, slice)
        };
        Ok(Self {
            is_plain: memory::collected((0..matrix.len()).map(is_plain))?,
            isa,
            team: team.clone(),
            sources: sources(pattern, &matrix, n)?,
            lower,
            upper,
            matrix,
            cuts,
            ghosts: memory::filled(0.0, all - n)?,
            compensation: 1.0 - shortfall.min(0.05),
            row_scales: memory::filled(0.0, n)?,
            sizes: memory::filled(0.0, all)?,
            smooth: memory::filled(0.0, all)?,
            upper_sums: memory::filled(0.0, n)?,
            marks: memory::filled(0, n)?,
            work: memory::filled(0.0, n)?,
        })
    }

    /// `size(j)` is a typical change of unknown `j`, or of a ghost. Gives `false` if a pivot is next to
    /// zero. Ranks must then `join` their factors.
    pub fn factor(&mut self, matrix: &SparseMatrix, size: impl Fn(usize) -> f64) -> bool {
        for (j, (kept, smooth)) in self.sizes.iter_mut().zip(&mut self.smooth).enumerate() {
            *kept = size(j).max(f64::MIN_POSITIVE);
            *smooth = kept.recip();
        }
        self.factor_alone(&matrix.values)
    }

    fn factor_alone(&mut self, values: &[f64]) -> bool {
        self.ghosts.fill(0.0);
        self.eliminate(values, &mut (0..self.matrix.len()))
    }

    /// Continues the factors of the earlier ranks. It takes one [`Team::fetch`].
    pub fn join(&mut self, matrix: &SparseMatrix) {
        self.team.fetch(&self.upper_sums, &mut self.ghosts);
        self.cuts[0].measure::<false>(&self.lower);
        let reach = std::mem::take(&mut self.cuts[0].reach);
        if !self.eliminate(&matrix.values, &mut reach.iter().copied()) {
            self.factor_alone(&matrix.values);
        }
        self.cuts[0].reach = reach;
        self.cuts[1].measure::<true>(&self.upper);
    }

    /// Factors these slices. `ghosts` holds the `upper_sums` of other ranks.
    fn eliminate(&mut self, values: &[f64], slices: &mut dyn Iterator<Item = usize>) -> bool {
        let n = self.row_scales.len();
        self.marks.fill(u32::MAX);
        self.isa.run_widest(
            #[inline(always)]
            || {
                for slice in slices {
                    let is_sound = match self.is_plain[slice] {
                        true => self.eliminate_plain(values, slice),
                        false => rows_of(slice, n).all(|i| self.eliminate_row(values, i)),
                    };
                    if !is_sound {
                        return false;
                    }
                }
                true
            },
        )
    }

    /// What `eliminate_row` does, for all rows of a plain slice at once.
    #[inline(always)]
    fn eliminate_plain(&mut self, values: &[f64], slice: usize) -> bool {
        let first = slice * LANES;
        let (sizes, smooth) = (lanes(&self.sizes, first), lanes(&self.smooth, first));
        let (_, places) = self.matrix.places.diagonals(slice).expect("it is plain");
        let sources = self.sources[places].as_chunks::<LANES>().0;
        let (offsets, scaled) = self.matrix.diagonals_mut(slice);
        let [mut diagonal, mut hit, mut dropped, mut terms] = [[0.0; LANES]; 4];
        let [mut previous, mut next, mut sums] = [[0.0; LANES]; 3];
        for ((&offset, scaled), sources) in offsets.iter().zip(&mut *scaled).zip(sources) {
            prefetch::<false, _>(scaled);
            prefetch::<false, _>(sources);
            prefetch::<false, _>(values.get(sources[0] as usize).unwrap_or(&0.0));
            let given = each(|lane| *values.get(sources[lane] as usize).unwrap_or(&0.0));
            let k = moved(first, offset);
            let their_sizes = lanes(&self.sizes, k);
            let entry = each(|lane| given[lane] * their_sizes[lane]);
            *scaled = entry;
            if offset <= 0 {
                terms = each(|lane| terms[lane] + given[lane].abs());
            } else {
                sums = each(|lane| sums[lane] + given[lane]);
            }
            match offset {
                ..-1 => {
                    let (above, their_sums) =
                        (self.upper.window(k, -offset), lanes(&self.upper_sums, k));
                    let lost = each(|lane| their_sums[lane] - above[lane] * smooth[lane]);
                    hit = each(|lane| hit[lane] + entry[lane] * above[lane]);
                    dropped = each(|lane| dropped[lane] + entry[lane] * lost[lane]);
                }
                -1 => previous = entry,
                0 => diagonal = entry,
                1 => next = entry,
                _ => {}
            }
        }

        // What the row before hands on, times its pivot.
        let (mut above, mut sum, mut inverse) = (0.0, 0.0, 1.0);
        if offsets.contains(&-1) {
            let place = self.upper.places.row(first - 1).place(first);
            above = place.map_or(0.0, |at| self.upper.values[at].into());
            sum = self.upper_sums[first - 1];
        }
        let (mut inverses, mut is_sound) = ([0.0; LANES], true);
        for lane in 0..LANES {
            let (share, factor) = (self.compensation * sizes[lane], previous[lane]);
            let lost =
                share * dropped[lane] + share * factor * (sum - above * smooth[lane]) * inverse;
            let pivot = made_up(diagonal[lane] - hit[lane] - factor * above * inverse, lost);
            (above, sum, inverse) = (next[lane], sums[lane], pivot.recip());
            is_sound &= is_usable(pivot, inverse, terms[lane] * sizes[lane]);
            inverses[lane] = inverse;
        }

        let mut totals = [0.0_f32; LANES];
        let (lower, upper) = (
            self.lower.diagonals_mut(slice).1,
            self.upper.diagonals_mut(slice).1,
        );
        let mut factors = lower.iter_mut().chain(upper);
        for (&offset, scaled) in offsets.iter().zip(scaled) {
            *scaled = each(|lane| scaled[lane] * inverses[lane]);
            if offset != 0
                && let Some(factors) = factors.next()
            {
                prefetch::<false, _>(factors);
                *factors = each(|lane| scaled[lane] as f32);
                totals = each(|lane| totals[lane] + factors[lane]);
            }
        }
        self.row_scales[first..][..LANES].copy_from_slice(&inverses);
        self.upper_sums[first..][..LANES]
            .copy_from_slice(&each(|lane| sums[lane] * inverses[lane]));
        totals
            .iter()
            .fold(is_sound, |all, total| all & total.is_finite())
    }

    #[inline(never)]
    fn eliminate_row(&mut self, values: &[f64], i: usize) -> bool {
        let n = self.row_scales.len();
        let (work, marks) = (&mut self.work[..n], &mut self.marks[..n]);
        let (sizes, smooth) = (&self.sizes[..n], &self.smooth[..n]);
        (work[i], marks[i]) = (0.0, i as u32);
        let scaled = &mut self.matrix.values[..];
        let own = self.matrix.places.row(i);
        for (j, at) in own.entries() {
            let given = values.get(self.sources[at] as usize).unwrap_or(&0.0);
            prefetch::<false, _>(given);
            scaled[at] = given * sizes[j];
            (work[j], marks[j]) = (scaled[at], i as u32);
        }
        let (mut dropped, mut terms) = (0.0, 0.0);
        let diagonal = work[i].abs();
        for (k, _) in self.lower.places.row(i).entries() {
            if work[k] == 0.0 {
                continue;
            }
            let (factor, above) = (work[k], self.upper.places.row(k));
            terms += factor.abs() * smooth[k];
            if above.len() > 16 * own.len() {
                // Going through a full row for every other row would take quadratic time.
                for (j, at) in own
                    .entries()
                    .filter_map(|(j, _)| Some((j, above.place(j)?)))
                {
                    work[j] -= factor * f64::from(self.upper.values[at]);
                }
                continue;
            }
            let mut lost = self.upper_sums[k];
            for (j, at) in above.entries().filter(|&(j, _)| marks[j] == i as u32) {
                let value = f64::from(self.upper.values[at]);
                work[j] -= factor * value;
                lost -= value * smooth[j];
            }
            dropped += factor * lost;
        }
        let has_ghosts = !self.ghosts.is_empty();
        if has_ghosts {
            for crossing in self.cuts[0].row_mut(i) {
                let factor = values[crossing.source] * self.sizes[n + crossing.ghost];
                dropped += factor * self.ghosts[crossing.ghost];
            }
        }
        let pivot = made_up(work[i], self.compensation * sizes[i] * dropped);
        let (inverse, mut total, mut upper_sum) = (pivot.recip(), 0.0_f32, 0.0);
        own.entries().for_each(|(_, at)| scaled[at] *= inverse);
        for (j, at) in self.lower.places.row(i).entries() {
            self.lower.values[at] = (work[j] * inverse) as f32;
            total += self.lower.values[at];
        }
        for (j, at) in self.upper.places.row(i).entries() {
            self.upper.values[at] = (work[j] * inverse) as f32;
            total += self.upper.values[at];
            upper_sum += f64::from(self.upper.values[at]) * smooth[j];
        }
        if has_ghosts {
            for (cut, is_upper) in self.cuts.iter_mut().zip([0.0, 1.0]) {
                for crossing in cut.row_mut(i) {
                    let entry = values[crossing.source] * inverse;
                    crossing.value = entry * self.sizes[n + crossing.ghost];
                    upper_sum += is_upper * entry;
                }
            }
        }
        (self.row_scales[i], self.upper_sums[i]) = (inverse, upper_sum);
        total.is_finite() && is_usable(pivot, inverse, diagonal + terms * sizes[i])
    }

    /// Sets `x` to the right-hand side of the scaled and preconditioned system, for that of the true
    /// one. It takes two of [`Team::fetch`].
    pub fn enter(&mut self, b: &[f64], x: &mut [f64]) {
        self.isa.run_widest(
            #[inline(always)]
            || {
                for slice in 0..self.lower.len() {
                    let rows = rows_of(slice, x.len());
                    let terms = b[rows.clone()].iter().zip(&self.row_scales[rows.clone()]);
                    (x[rows].iter_mut().zip(terms)).for_each(|(x, (b, scale))| *x = b * scale);
                    self.lower.substitute::<false>(slice, x);
                }
            },
        );
        self.finish_sweeps(x);
    }

    /// The matrix of that system times `v`. It takes three.
    pub fn apply(&mut self, v: &[f64], x: &mut [f64]) {
        self.team.fetch(v, &mut self.ghosts);
        self.isa.run_widest(
            #[inline(always)]
            || {
                for slice in 0..self.lower.len() {
                    self.matrix.multiply(slice, v, x);
                    if !self.ghosts.is_empty() {
                        (self.cuts.iter()).for_each(|cut| cut.add_product(slice, &self.ghosts, x));
                    }
                    self.lower.substitute::<false>(slice, x);
                }
            },
        );
        self.finish_sweeps(x);
    }

    /// Turns a solution of that system into the true unknowns.
    pub fn leave(&self, x: &mut [f64]) {
        x.iter_mut()
            .zip(&self.sizes)
            .for_each(|(x, size)| *x *= size);
    }

    /// All that follows the sweep through this rank's lower triangle.
    fn finish_sweeps(&mut self, x: &mut [f64]) {
        self.isa.run_widest(
            #[inline(always)]
            || {
                self.team.fetch(x, &mut self.ghosts);
                self.cuts[0].carry::<false>(&self.lower, &self.ghosts, x);
                for slice in (0..self.upper.len()).rev() {
                    self.upper.substitute::<true>(slice, x);
                }
                self.team.fetch(x, &mut self.ghosts);
                self.cuts[1].carry::<true>(&self.upper, &self.ghosts, x);
            },
        );
    }
}

#[inline(always)]
fn made_up(pivot: f64, lost: f64) -> f64 {
    if (0.0..=(1.0 - LEAST_KEPT) * pivot.abs()).contains(&(lost * pivot.signum())) {
        return pivot - lost;
    }
    std::hint::cold_path();
    pivot
}

/// `terms` is the size of what the pivot was made from.
#[inline(always)]
fn is_usable(pivot: f64, inverse: f64, terms: f64) -> bool {
    inverse.is_finite() & (pivot.abs() > 1e-14 * terms)
}

/// Whether a slice has diagonals, none but the main one gets any fill, and its rows depend on each other
/// only as neighbours. That is usual with one unknown at each point of a grid.
fn is_plain(matrix: &Places, slice: usize) -> bool {
    let offsets = |row: usize| Some(matrix.diagonals(row / LANES)?.0);
    let Some(own) = offsets(slice * LANES) else {
        return false;
    };
    let is_harmless = |below: i32, row: usize| {
        let fills = |&above: &i32| {
            above > 0 && above != -below && own.binary_search(&(below + above)).is_ok()
        };
        offsets(row)
            .is_some_and(|theirs| theirs.len() <= 16 * own.len() && !theirs.iter().any(fills))
    };
    own.iter().take_while(|&&offset| offset < 0).all(|&below| {
        let first = moved(slice * LANES, below);
        (below == -1 || -below >= LANES as i32)
            && is_harmless(below, first)
            && is_harmless(below, first + LANES - 1)
    })
}

fn sources(pattern: &Pattern, matrix: &Slices<f64>, n: usize) -> Result<Vec<u32>, OutOfMemory> {
    let gap = u32::try_from(pattern.len()).map_err(|_| OutOfMemory::of::<f64>(pattern.len()))?;
    let mut sources = memory::filled(gap, matrix.values.len())?;
    let mut next = memory::collected((0..n).map(|j| pattern.span(j).start as u32))?;
    for i in 0..n {
        for (j, at) in matrix.places.row(i).entries() {
            if pattern.rows()[next[j] as usize..pattern.span(j).end].first() == Some(&(i as u32)) {
                sources[at] = next[j];
                next[j] += 1;
            }
        }
    }
    Ok(sources)
}
