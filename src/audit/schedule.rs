//! Which steps to audit. Auditing all of them would cost more than the run.

use crate::memory::{self, OutOfMemory};

/// The most steps between two audits.
const PERIOD: u64 = 64;
/// Steps that grow freely may be sampling nothing but the zeros of an input.
const GROWTH: f64 = 20.0;
/// Where Newton's method has been failing, they may grow because it no longer corrects anything.
const WARY_GROWTH: f64 = 3.0;
/// A step below this share of the size announced has met something that IDA did not expect.
const SURPRISE: f64 = 0.45;
const COLLAPSE: f64 = 0.2;
/// After an alarm, every step is audited until this many are past it.
const VIGIL_STEPS: u64 = 20;
const MAX_SUSPECTS: usize = 8;

#[derive(Default)]
pub(crate) struct Schedule {
    /// Counts of the steps since the last launch: that of the next audit, and of the last surprise.
    next_audit: u64,
    surprised: u64,
    /// The size of the last step audited.
    audited_size: f64,
    /// The size beyond which a step is due.
    due_size: f64,
    /// The time of the furthest alarm, and the steps past it that are still to be audited.
    vigil: Option<(f64, u64)>,
    /// Times ahead at which the equations may hold something that a step would skip, the nearest last.
    suspects: Vec<f64>,
}

impl Schedule {
    pub fn reset(&mut self) {
        self.vigil = None;
        self.suspects.clear();
    }

    pub fn launch(&mut self) {
        (self.next_audit, self.surprised) = (0, 0);
    }

    /// Makes the last step due.
    pub fn demand(&mut self) {
        self.next_audit = 0;
    }

    /// Whether step number `count` is to be audited.
    #[inline]
    pub fn is_due(&self, count: u64, size: f64) -> bool {
        count >= self.next_audit || size.abs() > self.due_size
    }

    pub fn has_doubled(&self, size: f64) -> bool {
        size.abs() >= 1.9 * self.audited_size
    }

    /// Follows an audit. If it left a doubt, the next step gets one too.
    pub fn note_audit(
        &mut self,
        count: u64,
        (end, size): (f64, f64),
        is_clean: bool,
        is_wary: bool,
    ) {
        if let Some((alarm, steps)) = &mut self.vigil {
            *steps -= u64::from((end - *alarm) * size.signum() > 0.0);
        }
        self.vigil.take_if(|(_, steps)| *steps == 0);
        let rests = is_clean && self.vigil.is_none();
        self.next_audit = count + if rests { PERIOD } else { 1 };
        self.audited_size = size.abs();
        self.due_size = size.abs() * if is_wary { WARY_GROWTH } else { GROWTH };
    }

    pub fn is_vigilant(&self) -> bool {
        self.vigil.is_some()
    }

    /// Has every step audited until the run is well past `t`.
    pub fn keep_vigil(&mut self, t: f64, direction: f64) {
        let earlier = self.vigil.map(|(alarm, _)| alarm);
        let furthest = earlier.filter(|alarm| (alarm - t) * direction > 0.0);
        self.vigil = Some((furthest.unwrap_or(t), VIGIL_STEPS));
    }

    #[inline]
    pub fn is_surprise(size: f64, announced: f64) -> bool {
        size.abs() < SURPRISE * announced.abs()
    }

    /// Follows a surprise at step number `count`, of this `share` of the size announced. Tells whether it
    /// is a collapse, or came after calm steps.
    pub fn note_surprise(&mut self, count: u64, share: f64) -> bool {
        count > std::mem::replace(&mut self.surprised, count) + 3 || share < COLLAPSE
    }

    pub fn suspect(&mut self, t: f64, direction: f64) -> Result<(), OutOfMemory> {
        if self.suspects.len() < MAX_SUSPECTS {
            memory::push(&mut self.suspects, t)?;
            (self.suspects).sort_unstable_by(|a, b| (b * direction).total_cmp(&(a * direction)));
        }
        Ok(())
    }

    #[inline]
    pub fn has_suspect(&self, end: f64, direction: f64) -> bool {
        (self.suspects.last()).is_some_and(|t| (end - t) * direction >= 0.0)
    }

    /// The nearest suspect up to `end`.
    pub fn take_suspect(&mut self, end: f64, direction: f64) -> Option<f64> {
        self.suspects.pop_if(|t| (end - *t) * direction >= 0.0)
    }
}
