//! What a checkpoint holds of the root functions.

use super::{Change, Roots};
use crate::error::Error;
use crate::events::{Sides, Span};
use crate::finite::all_finite;
use crate::ledger::{self, entry};
use crate::memory::{self, OutOfMemory};
use crate::problem::Checked;
use crate::results::Crossing;
use crate::run::euler::Euler;
use crate::run::state::State;
use crate::run::stepper::Stepper;

#[derive(Default)]
pub(crate) struct SavedRoots {
    sides: Sides,
    crossings: Vec<Crossing>,
    /// The fields of a change in place. Without them, `rewound` tells which other change it is.
    in_place: Option<(Span, bool)>,
    rewound: bool,
    reached: State,
    defect: (f64, Vec<f64>),
}

entry!(SavedRoots {
    sides,
    crossings,
    in_place,
    rewound,
    reached,
    defect
});

impl SavedRoots {
    /// Checks that it is of `count` functions of `n` unknowns.
    pub fn check(&self, n: usize, count: usize) -> Result<(), Error> {
        let State { t, y, yp } = &self.reached;
        let is_whole = |(span, _): (Span, bool)| {
            let lists = [y, yp, &[*t, span.end, span.size, span.next][..]];
            (y.len(), yp.len()) == (n, n) && lists.into_iter().all(all_finite)
        };
        ledger::check(
            self.sides.fit(count)
                && self.crossings.iter().all(|crossing| crossing.index < count)
                && self.in_place.is_none_or(is_whole)
                && [0, n].contains(&self.defect.1.len()),
        )
    }
}

impl Roots {
    /// As it would be after `keep_state`.
    pub fn save(&self, stepper: &Stepper) -> Result<SavedRoots, OutOfMemory> {
        let mut saved = SavedRoots::default();
        if self.is_empty() {
            return Ok(saved);
        }
        self.tracker.keep(&mut saved.sides)?;
        saved.crossings = memory::copied(self.tracker.crossings())?;
        match self.change {
            Some(Change::Unrelated) => {}
            Some(Change::Rewound) => saved.rewound = true,
            Some(Change::InPlace { span, written }) => {
                saved.in_place = Some((span, written));
                saved
                    .reached
                    .set(self.work.reached.t, self.work.reached.parts())?;
            }
            None => {
                saved.in_place = Some((stepper.span(), false));
                saved.reached.set(stepper.t(), stepper.state())?;
            }
        }
        let (t, defect) = &self.work.defect;
        if *t == saved.reached.t {
            saved.defect = (*t, memory::copied(defect)?);
        }
        Ok(saved)
    }

    pub fn restore(&mut self, saved: SavedRoots) -> Result<(), OutOfMemory> {
        self.change = Some(match saved.in_place {
            Some((span, written)) => Change::InPlace { span, written },
            None if saved.rewound => Change::Rewound,
            None => Change::Unrelated,
        });
        (self.work.reached, self.work.defect) = (saved.reached, saved.defect);
        self.unverified = false;
        self.work.set_resumed(true);
        self.tracker.take_over(&saved.sides, &saved.crossings)
    }

    /// Prepares for a launch that the whole run would not have made, and that may move a function by
    /// the error of the state.
    pub fn note_resumption(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        self.resumed = matches!(self.change, Some(Change::InPlace { .. }));
        match self.resumed && self.work.defect.1.is_empty() {
            true => self.keep_defect(stepper, problem, euler),
            false => Ok(()),
        }
    }
}
