//! The backward pass: the output times and the events of the forward run, from the last to the first.

use super::descent::Descent;
use super::sums::Sums;
use crate::autodiff::ObjectiveTerm;
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::problem::InitCond;
use crate::results::{Solution, Stats, Trajectory};
use crate::run::History;

/// Takes the sums back to the start of the run, and gives the work that took.
pub(super) fn go_back(
    sums: &mut Sums<'_>,
    solution: &Solution,
    mut history: History,
    ends_at_root: bool,
) -> Result<Stats, Error> {
    let (rows, mut passages) = (&solution.values, std::mem::take(&mut history.passages));
    let mut descent = Descent::new(history, &sums.forward.options, &solution.stats)?;
    for row in 0..rows.t.len() {
        load_row(sums, rows, row)?;
        sums.check_term(ObjectiveTerm::AtOutput(row), rows.t[row])?;
        (descent.sizes).include_term(&sums.at, 1.0, &sums.forward.options);
    }
    while ends_at_root && passages.pop_if(|passage| passage.root.is_none()).is_some() {}

    let mut is_last = ends_at_root;
    for (row, &t) in rows.t.iter().enumerate().rev() {
        // A row at an event holds the state from before it.
        while let Some(passage) = passages.pop_if(|passage| !descent.is_later(t, passage.reached)) {
            let term = sums.add_root_term(&passage)?;
            let is_last = std::mem::take(&mut is_last);
            if is_last || term.is_some() || passage.after.is_some() || sums.has_inheritance() {
                descent.pass(sums, &passage, term, is_last)?;
            }
        }
        load_row(sums, rows, row)?;
        sums.add_direct_part(t)?;
        if sums.at.g_y.iter().any(|&slope| slope != 0.0) {
            descent.go_to(sums, t)?;
            load_row(sums, rows, row)?;
            let follows_switch = passages
                .last()
                .is_some_and(|last| !descent.is_later(t, last.end()));
            sums.absorb(
                if follows_switch {
                    t
                } else {
                    descent.stretch.inside(t)
                },
                &[],
            )?;
        }
    }
    descent.go_to(sums, rows.t[0])?;
    if sums.forward.options.initcond == Some(InitCond::Y0) {
        load_row(sums, rows, 0)?;
        sums.follow_steady_start(rows.t[0])?;
    }
    match first_non_finite(&sums.params).or(first_non_finite(&sums.state)) {
        None if sums.value.is_finite() => Ok(descent.stats),
        _ => Err(Error::new(
            ErrorKind::ConvFail,
            "the gradient has overflowed; rescale the objective",
        )),
    }
}

/// Puts a row of the solution, and the objective's term there, into `sums.at`.
fn load_row(sums: &mut Sums<'_>, rows: &Trajectory, row: usize) -> Result<(), Error> {
    sums.at.load(rows.y.row(row), rows.ydot.row(row));
    sums.evaluate(ObjectiveTerm::AtOutput(row), rows.t[row])
}
