//! What happens after each internal step: dense output, progress reports, and the check that time
//! still advances.

use crate::error::{Error, ErrorKind};
use crate::ffi::{Probe, flags};
use crate::memory::{self, OutOfMemory};
use crate::names::{Bytes, Number};
use crate::problem::{Checked, Progress, callback_failed};
use crate::results::DenseOutput;

/// Time has stalled if this many steps move it by no more than rounding does.
const STALL_STEPS: u64 = 10_000;

/// With nothing to record or report, the integrator is looked at only this often.
const IDLE_CALLS: u32 = 1000;

#[derive(Default)]
pub(super) struct Watch {
    pub recording: Option<Recording>,
    pub reports_progress: bool,
    idle_calls: u32,
    /// The steps before the last restart.
    earlier_steps: u64,
    /// The last step dealt with, counted from the last restart.
    seen: u64,
    /// A step and its time, from which progress is measured.
    milestone: (u64, f64),
}

/// The dense output of a run, or of its latest stretch.
pub(crate) struct Recording {
    pub dense: DenseOutput,
    /// If set, a stretch ends after this many steps and at each restart, leaving a checkpoint.
    stretch_steps: Option<usize>,
    /// The start of each stretch.
    pub checkpoints: Vec<Checkpoint>,
    /// With stretches: the largest size of each variable so far.
    pub peaks: Vec<f64>,
}

pub(crate) struct Checkpoint {
    pub t: f64,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
}

impl Recording {
    /// Keeps the whole run.
    pub fn whole() -> Self {
        Self {
            dense: DenseOutput::default(),
            stretch_steps: None,
            checkpoints: Vec::new(),
            peaks: Vec::new(),
        }
    }

    /// Keeps the last `steps` steps at most, and checkpoints from which to compute the rest again.
    pub fn in_stretches(steps: usize) -> Self {
        Self {
            stretch_steps: Some(steps),
            ..Self::whole()
        }
    }

    fn restart(&mut self, t: f64, y: &[f64], yp: &[f64]) -> Result<(), OutOfMemory> {
        if self.stretch_steps.is_some() {
            self.begin_stretch(t, memory::copied(y)?, memory::copied(yp)?)?;
        } else if self.dense.steps() == 0 {
            self.dense.reset(t);
        }
        self.dense.cut(t);
        Ok(())
    }

    fn begin_stretch(&mut self, t: f64, y: Vec<f64>, yp: Vec<f64>) -> Result<(), OutOfMemory> {
        if self.peaks.is_empty() {
            self.peaks = memory::filled(0.0, y.len())?;
        }
        raise_peaks(&mut self.peaks, &y);
        self.dense.reset(t);
        memory::push(&mut self.checkpoints, Checkpoint { t, y, yp })
    }

    fn record_step(&mut self, probe: &mut Probe<'_>) -> Result<(), OutOfMemory> {
        if self
            .stretch_steps
            .is_some_and(|most| self.dense.steps() >= most)
        {
            let (t, n) = (self.dense.span().1, self.peaks.len());
            let (mut y, mut yp) = (memory::filled(0.0, n)?, memory::filled(0.0, n)?);
            self.dense.evaluate(t, &mut y, &mut yp);
            self.begin_stretch(t, y, yp)?;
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

    fn bytes(&self) -> usize {
        self.dense.bytes() + 2 * self.checkpoints.len() * size_of_val(&self.peaks[..])
    }
}

fn raise_peaks(peaks: &mut [f64], y: &[f64]) {
    for (peak, y) in peaks.iter_mut().zip(y) {
        *peak = peak.max(y.abs());
    }
}

impl Watch {
    pub fn restart(
        &mut self,
        earlier_steps: u64,
        t: f64,
        y: &[f64],
        yp: &[f64],
    ) -> Result<(), OutOfMemory> {
        (self.earlier_steps, self.seen, self.idle_calls) = (earlier_steps, 0, 0);
        self.milestone = (0, t);
        (self.recording.as_mut()).map_or(Ok(()), |recording| recording.restart(t, y, yp))
    }

    /// Deals with the last step, unless that is done. Call it at least once after every step.
    #[inline]
    pub fn look(&mut self, problem: &mut Checked<'_>, probe: Probe<'_>) -> Result<(), Error> {
        self.idle_calls += 1;
        if self.recording.is_none() && !self.reports_progress && self.idle_calls < IDLE_CALLS {
            return Ok(());
        }
        self.look_closely(problem, probe)
    }

    fn look_closely(
        &mut self,
        problem: &mut Checked<'_>,
        mut probe: Probe<'_>,
    ) -> Result<(), Error> {
        self.idle_calls = 0;
        let (steps, t) = (probe.steps(), probe.time());
        // While a start is corrected there are no steps, and `seen` is that of the stretch before.
        if steps == 0 || std::mem::replace(&mut self.seen, steps) == steps {
            return Ok(());
        }
        if let Some(recording) = &mut self.recording {
            recording.record_step(&mut probe)?;
            let limit = problem.options.limits.output_bytes;
            if recording.bytes() > limit {
                let message = format!(
                    "the dense output has outgrown the limit of {} at t = {}; ask for the times \
                     that you need instead, or raise `max_output_bytes`",
                    Bytes(limit),
                    Number(t)
                );
                return Err(Error::new(ErrorKind::LimitExceeded, message));
            }
        }
        let progress = Progress {
            t,
            step_size: probe.last_step(),
            steps: self.earlier_steps + steps,
        };
        (problem.system.progress(&progress))
            .map_err(|error| callback_failed("the progress callback", t, error))?;
        self.check_for_stall(steps, t)
    }

    /// Without this, a run with no step limit could creep towards one time for ever.
    fn check_for_stall(&mut self, steps: u64, t: f64) -> Result<(), Error> {
        let (earlier_steps, earlier_t) = self.milestone;
        let taken = steps - earlier_steps;
        if taken < STALL_STEPS {
            return Ok(());
        }
        self.milestone = (steps, t);
        let advance = (t - earlier_t).abs();
        if advance > 100.0 * f64::EPSILON * t.abs() * taken as f64 {
            return Ok(());
        }
        let message = format!(
            "time has stalled at t = {}: the last {taken} steps advanced it by {}",
            Number(t),
            Number(advance)
        );
        Err(Error::new(ErrorKind::TooMuchWork, message).with_code(flags::IDA_TOO_MUCH_WORK))
    }
}
