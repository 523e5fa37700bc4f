//! Keeping the steps of a run: all of them as dense output, or in stretches for the adjoint.

use std::collections::VecDeque;
use std::sync::Arc;

use super::state::State;
use crate::ffi::Probe;
use crate::memory::{self, OutOfMemory};
use crate::problem::Tolerances;
use crate::results::DenseOutput;
use crate::sensitivity::Passage;

/// All that it takes to compute a stretch again.
pub(crate) struct StretchStart {
    pub state: State,
    /// Those that had replaced the settings' by then.
    pub tolerances: Option<Arc<Tolerances>>,
}

#[derive(Default)]
pub(crate) struct History {
    /// The whole run, or its latest stretch.
    pub dense: DenseOutput,
    /// If set, a stretch ends after this many steps and at each restart.
    stretch_steps: Option<usize>,
    /// The start of each stretch.
    pub checkpoints: Vec<StretchStart>,
    /// The run's own, as of its last launch.
    pub(super) tolerances: Option<Arc<Tolerances>>,
    /// The stretches just before the latest, as far as they fit, with their steps and their bytes.
    pub earlier: VecDeque<DenseOutput>,
    earlier_size: [usize; 2],
    /// The run has gone back into a stretch whose steps are no longer kept.
    is_latest_lost: bool,
    /// The events that derivatives must be taken across, once the run is over.
    pub passages: Vec<Passage>,
    /// With stretches: the largest size of each variable so far.
    pub peaks: Vec<f64>,
}

impl History {
    /// Keeps the last `steps` steps at most, and checkpoints from which to compute the rest again.
    pub fn in_stretches(steps: usize) -> Self {
        Self {
            stretch_steps: Some(steps),
            ..Self::default()
        }
    }

    pub(super) fn is_in_stretches(&self) -> bool {
        self.stretch_steps.is_some()
    }

    pub(super) fn restart(&mut self, origin: &State) -> Result<(), OutOfMemory> {
        let t = origin.t;
        if self.stretch_steps.is_some() {
            self.begin_stretch(t, memory::copied(&origin.y)?, memory::copied(&origin.yp)?)?;
        } else if self.dense.steps() == 0 {
            self.dense.reset(t);
        }
        self.dense.cut(t);
        Ok(())
    }

    /// Forgets all from `t` on. A restart there must follow.
    pub(super) fn rewind(&mut self, t: f64, direction: f64) {
        let is_undone = |start: &mut StretchStart| (t - start.state.t) * direction <= 0.0;
        while self.checkpoints.pop_if(is_undone).is_some() {
            self.is_latest_lost = self.earlier.is_empty();
            self.dense = self.earlier.pop_back().unwrap_or_default();
            if !self.is_latest_lost {
                self.earlier_size[0] -= self.dense.steps();
                self.earlier_size[1] -= self.dense.bytes();
            }
        }
        self.dense.rewind(t, direction);
    }

    fn begin_stretch(&mut self, t: f64, y: Vec<f64>, yp: Vec<f64>) -> Result<(), OutOfMemory> {
        if self.peaks.is_empty() {
            self.peaks = memory::filled(0.0, y.len())?;
        }
        raise_peaks(&mut self.peaks, &y);
        if !std::mem::take(&mut self.is_latest_lost) && !self.checkpoints.is_empty() {
            self.dense.cut(t);
            self.earlier_size[0] += self.dense.steps();
            self.earlier_size[1] += self.dense.bytes();
            (self.earlier.try_reserve(1))
                .map_err(|_| OutOfMemory::of::<DenseOutput>(self.earlier.len()))?;
            self.earlier.push_back(std::mem::take(&mut self.dense));
        }
        self.dense.reset(t);
        let (state, tolerances) = (State { t, y, yp }, self.tolerances.clone());
        memory::push(&mut self.checkpoints, StretchStart { state, tolerances })
    }

    pub(super) fn record_step(&mut self, mut probe: Probe<'_>) -> Result<(), OutOfMemory> {
        if (self.stretch_steps).is_some_and(|most| self.dense.steps() >= most) {
            let (t, n) = (self.dense.span().1, self.peaks.len());
            let (mut y, mut yp) = (memory::filled(0.0, n)?, memory::filled(0.0, n)?);
            self.dense.evaluate(t, &mut y, &mut yp);
            self.begin_stretch(t, y, yp)?;
        }
        while (self.stretch_steps)
            .is_some_and(|most| self.earlier_size[0] + self.dense.steps() >= most)
            && let Some(oldest) = self.earlier.pop_front()
        {
            self.earlier_size[0] -= oldest.steps();
            self.earlier_size[1] -= oldest.bytes();
        }
        self.dense.begin_piece(probe.time())?;
        for order in 0..=probe.last_order() {
            // A high derivative can overflow after a minute step, over which it has no effect.
            let derivative = probe.derivative(order);
            let Some(derivative) = derivative.filter(|d| d.iter().all(|x| x.is_finite())) else {
                break;
            };
            self.dense.push_derivative(derivative)?;
            if order == 0 {
                raise_peaks(&mut self.peaks, derivative);
            }
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.dense.bytes()
            + self.earlier_size[1]
            + 2 * self.checkpoints.len() * size_of_val(&self.peaks[..])
    }
}

fn raise_peaks(peaks: &mut [f64], y: &[f64]) {
    for (peak, y) in peaks.iter_mut().zip(y) {
        *peak = peak.max(y.abs());
    }
}
