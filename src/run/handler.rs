//! Running the user's handler at an event, and doing what it asked for.

use std::sync::Arc;

use super::engine::with_problem;
use super::life_cycle::{ActiveRun, Arrival, Paused};
use crate::error::{Error, ErrorKind};
use crate::events::check_ahead;
use crate::names::{Names, Number};
use crate::problem::{
    Absolute, Action, Changes, Options, System, Tolerances, callback_failed, check_finite,
};
use crate::results::Flag;

pub(super) fn handle(
    run: &mut ActiveRun,
    system: &mut dyn System,
    options: &mut Options,
    at: Arrival,
) -> Result<Action, Error> {
    let title = match at.flag {
        Flag::RootReturn => "`onroot`",
        _ => "`ontstop`",
    };
    let (paused, state) = run.pause(at.t, at.flag, options)?;
    let (action, mut changes) =
        (system.event(at.flag, state)).map_err(|error| callback_failed(title, at.t, error))?;
    // What the handler of one rank asks for holds for all.
    let team = &options.team;
    let action = if team.any(action == Action::Stop) {
        Action::Stop
    } else {
        action
    };
    changes.restart = team.any(changes.restart);
    obey(run, system, options, paused, at, (action, changes)).map_err(|error| {
        run.abandon();
        error.during(&format!("after {title} at t = {}", Number(at.t)))
    })?;
    if at.flag == Flag::RootReturn
        && with_problem(run, system, options, ActiveRun::apply_resets)? == Action::Stop
    {
        return Ok(Action::Stop);
    }
    Ok(action)
}

fn obey(
    run: &mut ActiveRun,
    system: &mut dyn System,
    options: &Options,
    paused: Paused,
    at: Arrival,
    (action, changes): (Action, Changes),
) -> Result<(), Error> {
    options.team.require_alike(&[
        ("`Event::set_tstop`", &changes.tstop),
        ("`Event::set_tolerances`", &changes.tolerances),
    ])?;
    let adjoint = (run.history().as_ref()).is_some_and(|history| !history.checkpoints.is_empty());
    let forward = options.sensitivity_count() > 0;
    // The backward pass needs the model as it was, even if the run ends here.
    let alters_model = adjoint && (changes.data || changes.params);
    if alters_model || ((adjoint || forward) && action == Action::Continue) {
        check_differentiable(changes, at.flag, adjoint)?;
    }
    with_problem(run, system, options, |run, problem| {
        run.resume(paused, changes.restart, problem)
    })?;
    check_finite("params", &options.params, &Names::default())?;
    if let Some(tstop) = changes.tstop {
        check_ahead(tstop, at.t, run.direction())?;
        run.stops.single = tstop;
    }
    if let Some((rtol, atol)) = changes.tolerances {
        let atol = Absolute::Shared(atol);
        let tolerances = Tolerances { rtol, atol };
        tolerances.validate(&options.names)?;
        run.tolerances = Some(Arc::new(tolerances));
        with_problem(run, system, options, |run, problem| {
            run.apply_tolerances(problem)
        })?;
    }
    // A run that stopped may be stepped on, but not with sensitivities that would be wrong.
    if forward && check_differentiable(changes, at.flag, false).is_err() {
        run.close();
    }
    Ok(())
}

/// Refuses what an event did if derivatives would be wrong from there on.
fn check_differentiable(changes: Changes, event: Flag, adjoint: bool) -> Result<(), Error> {
    let reason = if changes.y || changes.params {
        "the handler changed the state or the parameters, in a way whose derivatives are unknown. \
         Write the root and the change with the `Events` trait, and set `model_events`"
    } else if event == Flag::RootReturn && changes.tstop.is_some() {
        "the handler set a stop time at a root, whose time depends on the parameters. Keep a clock \
         among the variables, and reset it with the `Events` trait"
    } else if adjoint && changes.data {
        "the handler borrowed the model mutably, and the backward pass could not undo a change. \
         Branch in the model, or keep the mode in a variable that the `Events` trait resets"
    } else {
        return Ok(());
    };
    let message = format!("sensitivities cannot be carried across this event: {reason}");
    Err(Error::new(ErrorKind::Unsupported, message))
}
