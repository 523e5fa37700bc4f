//! Going back after an alarm of the audit, and making sure that the same does not happen again.

use super::{ActiveRun, Restart, Stage};
use crate::error::{Error, ErrorKind};
use crate::events::Span;
use crate::linear::Trust;
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Options, Tolerances};
use crate::results::Recovery;
use crate::run::guard::{Alarm, Fault};

/// The most repairs that may gain no ground.
const MAX_TRIES: u32 = 24;
/// After this many alarms over Newton's method, the matrix is taken to be wrong and not just stale.
const MATRIX_ALARMS: u32 = 3;

#[derive(Default)]
pub(super) struct Repairs {
    /// A step is to end here, so that IDA sees what it skipped.
    halt: Option<f64>,
    /// The time from which the last repair went on, and that of its alarm.
    last: Option<(f64, f64)>,
    tries: u32,
    unconverged: u32,
}

impl Repairs {
    /// The halt, until the run has reached it.
    #[inline]
    pub fn halt_beyond(&mut self, span: Span, direction: f64) -> Option<f64> {
        self.halt
            .take_if(|halt| (*halt - span.end) * direction <= span.resolution());
        self.halt
    }
}

impl ActiveRun {
    /// Returns to the last good state or, with `far`, to the earliest that the user allows.
    pub(super) fn rewind(&mut self, far: bool) {
        self.guard
            .retreat(far)
            .restore(&mut self.stepper, &mut self.roots);
        self.watch
            .rewind(self.stepper.t(), self.direction.unwrap_or(1.0));
        self.stage = Stage::Due(Restart::Rewound);
    }

    /// Returns to well before `t`, and has a step end at this share of the way back there. That puts
    /// all later steps elsewhere. Tells whether there was room for it.
    pub(super) fn take_another_run_up(&mut self, t: f64, share: f64) -> bool {
        let (mark, direction) = (self.guard.retreat_to_haven(), self.direction.unwrap_or(1.0));
        let from = mark.state.t;
        if (t - from) * direction <= 1e3 * self.stepper.span().resolution() {
            return false;
        }
        mark.restore(&mut self.stepper, &mut self.roots);
        self.watch.rewind(from, direction);
        self.stage = Stage::Due(Restart::Rewound);
        self.repairs.halt = Some(from + share * (t - from));
        true
    }

    pub(super) fn note(&mut self, t: f64, trouble: impl Into<String>, remedy: &str) {
        let remedy = format!("the run went on from t = {} {remedy}", Number(self.t()));
        Recovery::note(&mut self.stepper.recoveries, t, trouble.into(), remedy);
    }

    /// Follows an alarm on the way to `aim`.
    #[cold]
    pub(super) fn repair(
        &mut self,
        problem: &mut Checked<'_>,
        alarm: Alarm,
        aim: f64,
    ) -> Result<(), Error> {
        let (options, direction) = (problem.options, self.direction.unwrap_or(1.0));
        let trust = self.lower_trust(alarm.fault, problem);
        let missed_more = alarm.fault == Fault::Skipped && {
            let width = self.consult(problem, |guard, scene, _| guard.width_at(scene, alarm.t))?;
            (self.guard.comb).learn(
                (alarm.t, width),
                (aim - self.start).abs(),
                options.team.global_len(self.stepper.len()),
            )?
        };
        self.rewind(trust.is_some() || missed_more);
        let (from, repairs) = (self.t(), &mut self.repairs);
        let gains = |(before, alarm): (f64, f64)| (from - before) / (alarm - before) > 0.1;
        repairs.tries = if repairs.last.is_none_or(gains) {
            0
        } else {
            repairs.tries + 1
        };
        repairs.last = Some((from, alarm.t));
        if repairs.tries > MAX_TRIES {
            return Err(doubt(from, alarm, options, "no repair has helped"));
        }
        self.guard.schedule.keep_vigil(alarm.t, direction);
        let remedy = match (alarm.fault, trust) {
            (_, Some(trust)) => {
                (self.stepper.rely_on(trust, problem)).inspect_err(|_| self.abandon())?;
                match trust {
                    Trust::Careful => "with careful differences",
                    _ => "with the crate's own Jacobian and linear solver",
                }
            }
            (Fault::Unconverged, None) => {
                // The same steps would meet the same fate.
                let (tries, way) = (self.repairs.tries as i32, alarm.t - from);
                self.ladder.first_step = (tries > 0).then(|| way * 0.8_f64.powi(tries));
                "with a new matrix"
            }
            (Fault::Skipped, None) => {
                self.repairs.halt = Some(alarm.t);
                "and ended a step there"
            }
            (Fault::Straddled, None) => {
                self.ladder.first_step = Some(alarm.t - from);
                "with short steps"
            }
            (Fault::Untested, None) => {
                let verdict = &self.guard.inspector.verdict;
                let is_tested =
                    |j| !verdict.has_high_index(j) && options.algebraic.binary_search(&j).is_ok();
                self.stepper.amendments().tested = memory::indices(self.stepper.len(), is_tested)?;
                "with the algebraic variables of index 1 in the error test"
            }
        };
        self.note(alarm.t, describe(alarm, options), remedy);
        Ok(())
    }

    /// Counts an alarm, and gives the linear algebra to change to if it is time for that.
    fn lower_trust(&mut self, fault: Fault, problem: &Checked<'_>) -> Option<Trust> {
        if fault != Fault::Unconverged {
            return None;
        }
        self.repairs.unconverged += 1;
        let inspector = &mut self.guard.inspector;
        let is_poor = std::mem::take(&mut inspector.has_poor_matrix)
            | std::mem::take(&mut inspector.doubts_differences);
        if self.repairs.unconverged < MATRIX_ALARMS && !is_poor {
            return None;
        }
        self.repairs.unconverged = 0;
        match self.stepper.plan().is_fallible() {
            true => Some(Trust::Own),
            false => self
                .can_difference_better(problem)
                .then_some(Trust::Careful),
        }
    }

    pub(super) fn can_difference_better(&self, problem: &Checked<'_>) -> bool {
        let plan = self.stepper.plan();
        !plan.is_fallible() && plan.trust < Trust::Careful && !problem.system.provided().model
    }

    pub(super) fn refine(&mut self, tolerances: Tolerances, options: &Options) {
        self.refine_for(
            "values that matter lay below the default `atol`",
            tolerances,
            options,
        );
    }

    /// Begins again from the barrier with a smaller `atol`, which the next call of `advance` must get.
    #[cold]
    pub(super) fn refine_for(&mut self, trouble: &str, tolerances: Tolerances, options: &Options) {
        let (t, atol) = (
            self.stepper.span().end,
            tolerances.smallest_atol(&options.team),
        );
        self.tolerances = Some(tolerances.into());
        self.rewind(true);
        self.note(
            t,
            trouble,
            &format!("with an `atol` down to {}", Number(atol)),
        );
    }
}

fn describe(alarm: Alarm, options: &Options) -> String {
    let cause = match alarm.fault {
        Fault::Unconverged => "Newton's method had only seemed to converge",
        Fault::Skipped => "a step had skipped something",
        Fault::Straddled => "the equations jumped within a step",
        Fault::Untested => "the error test left it out",
    };
    let variable = (alarm.offence.variable).describe("variable", |j| options.names.entry("y", j));
    format!(
        "{variable} missed the equations by {:.0e} tolerances, since {cause}",
        alarm.offence.error
    )
}

/// The error for values from `since` on that cannot be put right.
pub(super) fn doubt(since: f64, alarm: Alarm, options: &Options, why: &str) -> Error {
    let remedy = match alarm.fault {
        Fault::Unconverged => "check that the residual is smooth there, and any Jacobian of yours",
        _ => "put the edges of a pulse in `stop_times`, or set `max_step_size`",
    };
    let message = format!(
        "the values from t = {} on are in doubt: at t = {}, {}, and {why}; {remedy}",
        Number(since),
        Number(alarm.t),
        describe(alarm, options)
    );
    Error::new(ErrorKind::Unreliable, message).on_rank(alarm.offence.variable.rank)
}
