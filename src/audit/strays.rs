//! Variables that have changed sign below their `atol`, and then grown by themselves.
//!
//! An error of one tolerance can take a concentration below zero, where its equations are unstable.
//! Every step from there on is true, and the solution is not.

use crate::memory::{self, OutOfMemory};
use crate::problem::{Options, Tolerances};
use crate::team::{Place, Team};

/// Sizes in units of `atol`: the sign of a variable is in doubt, it is beyond doubt, and it may soon be
/// in doubt.
const FAINT: f64 = 3.0;
const CLEAR: f64 = 30.0;
const NEAR: f64 = 1000.0;
/// The steps between two looks: while a variable is near, and while one is leaving on its other side.
const PERIODS: [u64; 2] = [8, 2];

/// Marks. Their sign is the side on which a variable was last clear, and 0 stands for none.
const WAS_CLEAR: f64 = 1.0;
const WAS_FAINT: f64 = 2.0;

/// Bits of news.
const IS_NEAR: u64 = 1;
const LEAVES: u64 = 2;
const HAS_STRAYED: u64 = 4;

#[derive(Default)]
pub(crate) struct Strays {
    marks: Vec<f64>,
    /// The count of steps at the next look. With no variable near, that is left to the next audit.
    due: u64,
}

impl Strays {
    /// For a state or equations that may have been changed.
    pub fn forget(&mut self) {
        self.marks.clear();
    }

    pub fn launch(&mut self) {
        self.due = 0;
    }

    #[inline]
    pub fn is_due(&self, count: u64) -> bool {
        count >= self.due
    }

    /// Looks at the state after `count` steps, and tells whether a variable has got clear on its other
    /// side. If so, `acquit` must follow.
    pub fn look(
        &mut self,
        y: &[f64],
        count: u64,
        tolerances: &Tolerances,
        options: &Options,
    ) -> Result<bool, OutOfMemory> {
        if count < self.due && self.due != u64::MAX {
            return Ok(false);
        }
        if self.marks.len() != y.len() {
            memory::refill_with_zeros(&mut self.marks, y.len())?;
        }
        let marks = &mut self.marks[..];
        let news = options.isa.run(
            #[inline(always)]
            || match tolerances.atols() {
                &[atol] => update(marks, y, |_| atol),
                atols => update(marks, &y[..y.len().min(atols.len())], |j| atols[j]),
            },
        );
        // The highest bit is the one that counts.
        let news = options.team.max(news as f64) as u64;
        self.due = match news {
            0 => u64::MAX,
            _ => count + PERIODS[usize::from(news >= LEAVES)],
        };
        Ok(news >= HAS_STRAYED)
    }

    /// Takes the variables that have got clear to be rightly on their new side.
    pub fn acquit(&mut self, y: &[f64], tolerances: &Tolerances) {
        for (j, mark) in self.marks.iter_mut().enumerate() {
            if y[j].abs() > CLEAR * tolerances.atol(j) {
                *mark = WAS_CLEAR.copysign(y[j]);
            }
        }
    }

    /// Whether variable `j` was faint, and `value` lies on its other side.
    pub fn has_crossed(&self, j: usize, value: f64) -> bool {
        self.marks[j].abs() == WAS_FAINT && self.marks[j] * value < 0.0
    }

    /// Whether variable `j` may owe this `value` to errors alone.
    pub fn is_doubtful(&self, j: usize, value: f64, tolerances: &Tolerances) -> bool {
        self.has_crossed(j, value) || value.abs() < FAINT * tolerances.atol(j)
    }

    /// The variable that has strayed furthest, of those that gathered pace in the last step.
    pub fn suspect(
        &self,
        (y, yp): (&[f64], &[f64]),
        (y_before, yp_before): (&[f64], &[f64]),
        tolerances: &Tolerances,
        team: &Team,
    ) -> Option<Place> {
        let gathers_pace = |j: usize| {
            let growth = y[j] / y_before[j] - 1.0;
            growth > 0.0 && yp[j] / yp_before[j] - 1.0 > 0.5 * growth
        };
        let furthest = (0..y.len())
            .filter(|&j| self.has_crossed(j, y[j]) && gathers_pace(j))
            .map(|j| (j, y[j].abs() / tolerances.atol(j)))
            .filter(|&(_, size)| size > CLEAR)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        team.worst(furthest).map(|(place, _)| place)
    }
}

/// Gives the news. It has no branch, so that it is vectorised.
#[inline(always)]
fn update(marks: &mut [f64], y: &[f64], atol: impl Fn(usize) -> f64) -> u64 {
    let (marks, mut news) = (&mut marks[..y.len()], 0);
    let bit = |holds: bool, bit: u64| u64::from(holds).wrapping_neg() & bit;
    for j in 0..y.len() {
        let (old, size, side) = (marks[j], y[j].abs(), WAS_CLEAR.copysign(y[j]));
        let (is_faint, is_clear) = (size < FAINT * atol(j), size > CLEAR * atol(j));
        // Its time below `atol` may have fallen between two looks.
        let has_crossed = old * side < if is_clear { -WAS_CLEAR } else { 0.0 };
        let faded = (WAS_FAINT * old).clamp(-WAS_FAINT, WAS_FAINT);
        let kept = if is_clear { side } else { old };
        marks[j] = if is_faint | has_crossed { faded } else { kept };
        let is_near = (old * size != 0.0) & (size < NEAR * atol(j));
        news |= bit(is_near, IS_NEAR)
            | bit(has_crossed & !is_faint, LEAVES)
            | bit(has_crossed & is_clear, HAS_STRAYED);
    }
    news
}
