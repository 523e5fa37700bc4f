//! Which kinds of branch are worth watching, and when their switches come too fast.
//!
//! In a discretised flow some limiter is always switching, and the error control copes. Locating
//! each switch would multiply the cost by the number of cells.

use crate::autodiff::{Kinds, Outlook};
use crate::error::{Error, ErrorKind};
use crate::names::Number;

/// More branches of one kind than this are a crowd.
const CROWD: u32 = 32;
/// With more kinks than this, even one evaluation for each step costs too much.
const THRONG: u32 = 1000;
/// The evaluations that may be spent in vain at once: with a crowd, and without.
const AT_ONCE: [f64; 2] = [150.0, 5000.0];
/// The same for each step, at least and at most. It falls with the size of a crowd.
const PER_STEP: [f64; 2] = [0.05, 10.0];

#[derive(Default)]
pub(crate) struct Attention {
    /// The kinds that the model was last seen to have, and to have a crowd of.
    pub present: Kinds,
    crowds: Kinds,
    throngs: Kinds,
    most_sites: u32,
    /// A step has skipped what lay between two kinks on y.
    kinks_matter: bool,
    /// The evaluations that led to no restart, less what the steps have earned.
    wasted: f64,
    /// The size of recent steps, before any collapse.
    usual_step: f64,
}

impl Attention {
    pub fn take_census(&mut self, outlook: &Outlook) {
        (self.present, self.crowds) = (outlook.kinds_above(0), outlook.kinds_above(CROWD));
        (self.throngs, self.most_sites) = (outlook.kinds_above(THRONG), outlook.most_sites());
    }

    fn allowance(&self) -> (f64, f64) {
        let share = f64::from(CROWD) / f64::from(self.most_sites.max(CROWD));
        let per_step = (share * share * PER_STEP[1]).max(PER_STEP[0]);
        (AT_ONCE[usize::from(self.crowds == Kinds::NONE)], per_step)
    }

    /// The evaluations that one step may spend on kinks on y, if they are a crowd.
    pub fn credit_for_kinks(&self) -> Option<u64> {
        let left = (1.5 * self.allowance().0 - self.wasted).max(0.0);
        (self.crowds.meets(Kinds::STATE_KINKS)).then_some(left as u64)
    }

    /// The kinds to leave to the error control. `derivatives` need the time of every jump.
    pub fn neglected(&self, derivatives: bool) -> Kinds {
        let neglected = match self.wasted > self.allowance().0 {
            true if self.crowds == Kinds::NONE => Kinds::STATE,
            true => self.crowds,
            false if self.throngs.meets(Kinds::STATE_KINKS) && !self.kinks_matter => {
                Kinds::STATE_KINKS
            }
            false => Kinds::NONE,
        };
        neglected.without(if derivatives {
            Kinds::JUMPS
        } else {
            Kinds::NONE
        })
    }

    pub fn spend(&mut self, evaluations: u32) {
        self.wasted = (self.wasted + f64::from(evaluations)).min(2.0 * self.allowance().0);
    }

    /// Takes note of a step, and says whether the steps have collapsed, as they do before a jump.
    pub fn note_step(&mut self, size: f64) -> bool {
        self.wasted = (self.wasted - self.allowance().1).max(0.0);
        self.usual_step = size.abs().max(0.9 * self.usual_step);
        size.abs() < 1e-3 * self.usual_step
    }

    /// The watch has been of use, at a switch of these kinds.
    pub fn note_restart(&mut self, kinds: Kinds) {
        self.kinks_matter |= kinds == Kinds::STATE_KINKS;
        (self.wasted, self.usual_step) = (0.0, 0.0);
    }
}

/// Tells a sliding mode from switches that merely come often.
#[derive(Default)]
pub(crate) struct Chatter {
    pub count: usize,
    /// How many in a row have followed the one before at once.
    pub at_once: u32,
    last: f64,
    first: f64,
    /// The time at the last multiple of [`Self::BATCH`].
    milestone: f64,
}

impl Chatter {
    const BATCH: usize = 1000;

    /// Counts a switch at `t` on the way to `aim`, where times within `resolution` are one. It is an
    /// error if there would be more than `limit`; the pace of those `on_state` is taken to last.
    pub fn note(
        &mut self,
        [t, aim, resolution]: [f64; 3],
        on_state: bool,
        limit: usize,
    ) -> Result<(), Error> {
        if self.count == 0 {
            (self.first, self.milestone) = (t, t);
        }
        let gap = (t - std::mem::replace(&mut self.last, t)).abs();
        let follows = self.count > 0 && gap <= 1e4 * resolution;
        self.at_once = if follows { self.at_once + 1 } else { 0 };
        self.count += 1;
        let mut chatters = self.at_once >= 50;
        if self.count.is_multiple_of(Self::BATCH) {
            let advance = (t - std::mem::replace(&mut self.milestone, t)).abs();
            let way = (aim - t).abs().max((t - self.first).abs());
            chatters |= on_state && advance * 1e7 < way * Self::BATCH as f64;
        }
        let t = Number(t);
        if chatters {
            let message = format!(
                "a branch of the model chatters at t = {t}: each side sends the solution back to \
                 the other, last after only {}. Give the model equations for this sliding mode, or \
                 smooth the switch, as with `(x / width).tanh()` for `x.signum()`",
                Number(gap)
            );
            return Err(Error::new(ErrorKind::EventPileUp, message));
        }
        if self.count > limit {
            let message = format!(
                "the model's branches have switched more than {limit} times by t = {t}; average \
                 over the switching, or raise `max_events`"
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        Ok(())
    }
}
