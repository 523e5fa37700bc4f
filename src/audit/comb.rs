//! Where to probe within long steps, for an input that their ends do not show.

use crate::memory::{self, OutOfMemory};

/// Steps that nothing holds down are probed this often over the way from the start.
const TEETH: f64 = 64.0;
/// Each pulse that is found by itself allows four times more probes, up to this many pulses.
const MAX_PULSES: usize = 7;
/// The most probes times unknowns that those pulses allow.
const MAX_WORK: f64 = 1e8;

#[derive(Default)]
pub(crate) struct Comb {
    /// The successive steps that have doubled.
    doublings: u32,
    /// A third of the narrowest pulse that a step has skipped.
    fine: Option<f64>,
    /// The times of the first pulses, and the count of all.
    pulses: Vec<f64>,
    skips: f64,
    teeth: f64,
}

impl Comb {
    pub fn reset(&mut self) {
        self.pulses.clear();
        (self.doublings, self.fine, self.skips) = (0, None, 0.0);
    }

    #[inline]
    pub fn note_step(&mut self, size: f64, next: f64) {
        let doubles = next.abs() >= 1.9 * size.abs();
        self.doublings = if doubles { self.doublings + 1 } else { 0 };
    }

    /// Whether a pulse is known, so that even steps which the error test holds down need probes.
    pub fn knows_a_pulse(&self) -> bool {
        self.fine.is_some()
    }

    /// The widest gap to leave in the last step, on a way of this length.
    #[inline]
    pub fn spacing(&self, way: f64) -> f64 {
        let blind = match self.doublings {
            0..2 => f64::INFINITY,
            _ => way / TEETH,
        };
        self.learnt_gap(way).min(blind)
    }

    /// No step that is shorter needs a probe.
    pub fn least_gap(&self, way: f64) -> f64 {
        self.learnt_gap(way).min(way / TEETH)
    }

    /// The gap that the known pulses call for, within the budget of probes.
    #[inline]
    fn learnt_gap(&self, way: f64) -> f64 {
        (self.fine).map_or(f64::INFINITY, |fine| fine.max(way / self.teeth))
    }

    /// Learns from a skipped pulse at `t`. Tells whether others like it may have passed unseen.
    pub fn learn(
        &mut self,
        (t, width): (f64, f64),
        way: f64,
        n: usize,
    ) -> Result<bool, OutOfMemory> {
        let before = self.learnt_gap(way);
        let fine = self.fine.unwrap_or(f64::INFINITY).min(width / 3.0);
        let is_new = self.pulses.iter().all(|at| (at - t).abs() > 2.0 * width);
        if is_new && self.pulses.len() < MAX_PULSES {
            memory::push(&mut self.pulses, t)?;
        }
        self.skips += 1.0;
        let allowed = TEETH * 4_f64.powi(self.pulses.len() as i32);
        let allowed = allowed.min(MAX_WORK / n as f64).max(TEETH * self.skips);
        (self.fine, self.teeth) = (Some(fine), allowed);
        Ok(self.learnt_gap(way) < 0.5 * before)
    }
}
