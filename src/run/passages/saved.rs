//! What a checkpoint holds of the passages: the one at which the run stands.

use super::{Passages, passage};
use crate::error::Error;
use crate::finite::all_finite;
use crate::ledger::{self, entry};
use crate::memory::{self, OutOfMemory};
use crate::run::state::State;
use crate::sensitivity::{Side, Timing};

pub(crate) struct SavedPassage {
    /// Under the time from which the run goes on.
    before: State,
    /// Whether the derivatives of its time are known. The sensitivities keep them.
    is_timed: bool,
    open: bool,
}

entry!(SavedPassage {
    before,
    is_timed,
    open
});

impl SavedPassage {
    pub fn is_timed(&self) -> bool {
        self.is_timed
    }

    pub fn check(&self, n: usize) -> Result<(), Error> {
        let is_whole = |values: &Vec<f64>| values.len() == n && all_finite(values);
        ledger::check(is_whole(&self.before.y) && is_whole(&self.before.yp))
    }
}

impl Passages {
    /// The last one, if a run at `t` has yet to cross it, or to see what it has set off.
    pub fn save(&self, t: f64) -> Result<Option<SavedPassage>, OutOfMemory> {
        let is_here = self.list.last().filter(|last| self.open || last.end() == t);
        let Some(last) = is_here.filter(|_| !self.keeps_all) else {
            return Ok(None);
        };
        let mut before = State::default();
        before.set(last.end(), (&last.before.y, &last.before.yp))?;
        Ok(Some(SavedPassage {
            before,
            is_timed: last.require_timing().is_ok() && last.companions.is_empty(),
            open: self.open,
        }))
    }

    pub fn restore(&mut self, saved: SavedPassage) -> Result<(), OutOfMemory> {
        let State { t, y, yp } = saved.before;
        let timing = match saved.is_timed {
            true => Timing::Inherited,
            false => Timing::Unknown(
                "its time has no derivative; a run with no checkpoint there gives the reason",
            ),
        };
        self.open = saved.open;
        memory::push(&mut self.list, passage(Side { t, y, yp }, t, timing))
    }
}
