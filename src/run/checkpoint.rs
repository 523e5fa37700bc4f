//! Taking a checkpoint of the current run, and opening a run from one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::engine::{Engine, with_problem};
use super::history::History;
use super::life_cycle::Suspension;
use super::projected;
use crate::error::{Error, ErrorKind, invalid, panic_text, require};
use crate::finite::first_non_finite;
use crate::ledger::{self, Entry, entry};
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Options, Refusal, System, Times};
use crate::results::{Checkpoint, Flag};

const REMEDY: &str = "build the solver as the one that made the checkpoint was built";
const BY_HAND: &str = "store y and y' on each rank, away from events, and `solve` from those";

/// What two solvers must agree on, beyond the numbers of variables and parameters.
struct Outline {
    roots: usize,
    quadratures: usize,
    param_sensitivities: usize,
    initial_sensitivities: Vec<usize>,
    rewritten: bool,
}

entry!(Outline {
    roots,
    quadratures,
    param_sensitivities,
    initial_sensitivities,
    rewritten
});

impl Outline {
    fn of(options: &Options) -> Result<Self, OutOfMemory> {
        Ok(Self {
            roots: options.roots,
            quadratures: options.quadratures,
            param_sensitivities: options.param_sensitivities(),
            initial_sensitivities: memory::copied(&options.initial_sensitivities)?,
            rewritten: options.rewritten,
        })
    }

    fn check_fit(&self, from: &Checkpoint, options: &Options) -> Result<(), Error> {
        let (own, n) = (Self::of(options)?, from.y.len());
        let masses = (!options.masses.is_empty()).then_some(options.masses.len());
        let size = options.names.all().map(<[_]>::len).or(masses);
        for (what, stored, built) in [
            ("variables", n, size.unwrap_or(n)),
            ("parameters", from.params.len(), options.params.len()),
            ("root functions", self.roots, own.roots),
            ("quadratures", self.quadratures, own.quadratures),
            (
                "sensitivities to parameters",
                self.param_sensitivities,
                own.param_sensitivities,
            ),
        ] {
            require!(
                stored == built,
                "the number of {what} is {stored} in the checkpoint, but {built} in this solver; \
                 {REMEDY}"
            );
        }
        require!(
            self.initial_sensitivities == own.initial_sensitivities,
            "`initial_sensitivities` is {:?} in the checkpoint, but {:?} in this solver; {REMEDY}",
            self.initial_sensitivities,
            own.initial_sensitivities
        );
        require!(
            self.rewritten == own.rewritten,
            "only one of the checkpoint and this solver comes from `any_index` or `lagrangian`; {REMEDY}"
        );
        let names = from.names.all().zip(options.names.all()).into_iter();
        let mut pairs = names.flat_map(|(stored, built)| stored.iter().zip(built).enumerate());
        if let Some((index, (stored, built))) = pairs.find(|(_, (a, b))| a != b) {
            return Err(invalid!(
                "variable {index} is {stored:?} in the checkpoint, but {built:?} in this solver; {REMEDY}"
            ));
        }
        options
            .validate_size(n)
            .map_err(|error| error.during(&resuming(from)))
    }
}

fn resuming(from: &Checkpoint) -> String {
    format!(
        "could not resume from a checkpoint of {} variables",
        from.y.len()
    )
}

impl Engine {
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        self.options.team.refuse("`checkpoint`", BY_HAND)?;
        let Some(run) = self.standing_run() else {
            let message = "there is no run that could go on: none has been started, or the last one \
                           ended in a panic, in the middle of an event, or at a change that its \
                           sensitivities cannot follow; take the checkpoint after a call that succeeds";
            return Err(Error::new(ErrorKind::NotInitialized, message));
        };
        let (options, mut ledger) = (&self.options, Vec::new());
        Outline::of(options)?.write(&mut ledger)?;
        run.suspend(options)?.write(&mut ledger)?;
        let row = run.row(run.t(), Flag::Success, options);
        Ok(Checkpoint {
            t: row.t,
            y: memory::copied(row.y)?,
            ydot: memory::copied(row.ydot)?,
            params: memory::copied(&options.params)?,
            names: options.names.clone(),
            run: ledger,
        })
    }

    /// Reads a checkpoint, if this solver can go on from it through `times`.
    pub(super) fn unpack(&self, from: &Checkpoint, times: &[f64]) -> Result<Suspension, Error> {
        self.options.team.refuse("`resume`", BY_HAND)?;
        let (mut ledger, n) = (&from.run[..], from.y.len());
        let (shape, saved) = <(Outline, Suspension)>::read(&mut ledger)?;
        let lists = [&[from.t][..], &from.y, &from.ydot, &from.params];
        ledger::check(lists.iter().all(|list| first_non_finite(list).is_none()))?;
        ledger::check(ledger.is_empty() && from.ydot.len() == n)?;
        shape.check_fit(from, &self.options)?;
        saved.check(n, &self.options)?;
        check_times(times, from.t, saved.direction())?;
        Ok(saved)
    }

    /// Begins a run from what `unpack` has passed.
    pub(super) fn reopen(
        &mut self,
        system: &mut dyn System,
        from: &Checkpoint,
        saved: Suspension,
        history: Option<History>,
    ) -> Result<(), Error> {
        let last = self.take_last_run(from.t)?;
        let own = std::mem::replace(&mut self.options.params, memory::copied(&from.params)?);
        let alike =
            try_model(system, &mut self.options, from, saved.hidden()).map_err(|error| {
                self.options.params = own;
                error.during(&resuming(from)).at(from.t)
            })?;
        let run = self.fit_run(
            last.filter(|_| alike),
            from.y.len() + saved.hidden(),
            system,
        )?;
        self.call(run, |run, options| {
            let how = run.take_up(&mut Checked::new(system, options), from, saved, history)?;
            with_problem(run, system, options, |run, problem| {
                run.relaunch(problem, how)
            })
        })
    }
}

/// Evaluates the equations at the checkpoint, which is the only way to learn that a closure is of
/// another size. Tells whether IDA's unknowns are those of the last run.
fn try_model(
    system: &mut dyn System,
    options: &mut Options,
    from: &Checkpoint,
    hidden: usize,
) -> Result<bool, Error> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        if options.rewritten {
            return Ok(projected::open(system, options, from.t, (&from.y, &from.ydot), true)?.1);
        }
        let mut r = memory::filled(0.0, from.y.len())?;
        let evaluated = Checked::new(system, options).residual(from.t, &from.y, &from.ydot, &mut r);
        Refusal::if_fatal(evaluated).map(|_| true)
    }));
    let alike = outcome.map_err(|panic| {
        invalid!(
            "the equations panic there ({}), as those of a model of another size do; {REMEDY}",
            panic_text(&*panic).unwrap_or("with no message")
        )
    })??;
    require!(
        options.hidden == hidden,
        "the equations have another index or other constraints; {REMEDY}"
    );
    Ok(alike)
}

fn check_times(times: &[f64], t: f64, direction: Option<f64>) -> Result<(), Error> {
    require!(
        !times.is_empty(),
        "`times` is empty; give output times from the checkpoint's t = {t} on"
    );
    let (_, order) = Times::check_all(times)?;
    // A run may stand this far beyond its last output, at a stop time or across a switch.
    let rounding = 1e3 * f64::EPSILON * t.abs();
    let direction = direction.or(order).unwrap_or((times[0] - t).signum());
    let behind = times
        .iter()
        .position(|time| (t - time) * direction > rounding);
    if let Some(index) = behind {
        return Err(invalid!(
            "times[{index}] = {} lies behind the checkpoint at t = {t}, and the run goes {}; leave \
             out the times before `Checkpoint::t`",
            times[index],
            if direction > 0.0 {
                "forward"
            } else {
                "backward"
            }
        ));
    }
    require!(
        order.is_none_or(|order| order == direction),
        "`times` lead back towards the checkpoint at t = {t}; give them in the order of the run"
    );
    Ok(())
}
