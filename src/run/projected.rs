//! What a run does differently for rewritten equations, whose outputs are projected.

use super::history::History;
use super::stepper::Stepper;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::problem::{Checked, Draft, Extension, Options, Request, System};

/// Finds the start in IDA's unknowns, and tells the settings what those are. Also gives whether they
/// are the same as in the last run.
pub(super) fn open(
    system: &mut dyn System,
    options: &mut Options,
    t: f64,
    (y, yp): (&[f64], &[f64]),
    is_under_way: bool,
) -> Result<(Extension, bool), Error> {
    let (mut extension, p) = (Extension::default(), &options.params);
    let request = match is_under_way {
        true => Request::Reopen(Point { t, y, yp, p }, &mut extension),
        false => Request::Open(Point { t, y, yp, p }, &mut extension),
    };
    (Checked::new(system, options).rewrite(request)).map_err(|error| error.at(t))?;
    options.validate_state(["y0", "yp0"], &extension.y, &extension.yp)?;
    let same = options.algebraic == extension.untested;
    options.hidden = extension.y.len() - y.len();
    options.algebraic = std::mem::take(&mut extension.untested);
    options.exclude_algebraic = !options.algebraic.is_empty();
    Ok((extension, same))
}

/// Keeps the last step as the polynomial through projected points. IDA's own would miss the
/// constraints, and have no error control on the multipliers.
pub(super) fn record_step(
    history: &mut History,
    stepper: &mut Stepper,
    problem: &mut Checked<'_>,
) -> Result<(), Error> {
    let (span, degree) = (stepper.span(), stepper.probe().last_order() + 2);
    let n = stepper.len() - problem.options.hidden;
    // Chebyshev's points, as shares of the step before its end.
    let (mut nodes, mut table) = (Vec::new(), Vec::new());
    for index in 0..=degree {
        let angle = std::f64::consts::PI * index as f64 / degree as f64;
        let t = span.end - span.size * (1.0 - angle.cos()) / 2.0;
        let node = (t - span.end) / span.size;
        if nodes.last() == Some(&node) {
            continue;
        }
        let (y, yp) = stepper.sample(t)?;
        let (mut y, mut yp) = (memory::copied(y)?, memory::copied(yp)?);
        problem.rewrite(Request::Project(
            Draft {
                t,
                y: &mut y,
                yp: &mut yp,
            },
            None,
        ))?;
        y.truncate(n);
        nodes.push(node);
        table.push(y);
    }
    // Newton's divided differences, and from those the coefficients of the powers.
    let last = nodes.len() - 1;
    for order in 1..=last {
        for k in (order..=last).rev() {
            let width = nodes[k] - nodes[k - order];
            (0..n).for_each(|j| table[k][j] = (table[k][j] - table[k - 1][j]) / width);
        }
    }
    for first in (0..last).rev() {
        for k in first..last {
            (0..n).for_each(|j| table[k][j] -= nodes[first] * table[k + 1][j]);
        }
    }
    history.dense.begin_piece(span.end)?;
    let mut factor = 1.0;
    for (order, derivative) in table.iter_mut().enumerate() {
        derivative.iter_mut().for_each(|value| *value *= factor);
        if derivative.iter().any(|value| !value.is_finite()) {
            break;
        }
        history.dense.push_derivative(derivative)?;
        factor *= (order + 1) as f64 / span.size;
    }
    Ok(())
}

/// The reason why the equations end or turn singular where a run has failed, if they do. The call began
/// at `from`. A run that has only used up its steps is not stuck.
pub(super) fn explain(
    stepper: &mut Stepper,
    problem: &mut Checked<'_>,
    from: f64,
    is_stuck: bool,
) -> Result<(), Error> {
    let (t, step) = (stepper.t(), stepper.probe().current_step());
    let ((y, yp), p) = (stepper.state(), &problem.options.params);
    // A recovery may have restarted right here.
    let span = (t - stepper.origin().t).abs().max((t - from).abs());
    let at = Point { t, y, yp, p };
    problem.rewrite(Request::Explain { at, step, span })?;
    if !is_stuck || !stepper.is_singular() {
        return Ok(());
    }
    let message = match stepper.has_sensitivities() {
        true => {
            "the constraints are nearly dependent, and the sensitivities cannot be followed \
                 through this singular position; they have a pole here if a parameter changes the \
                 geometry that makes it singular, so make that one a field, or stop before then; \
                 otherwise try another `rtol`"
        }
        false => {
            "the constraints are nearly dependent, and no steps got through this singular \
                  position; try another `rtol` or a larger `atol`, or use other coordinates"
        }
    };
    Err(Error::new(ErrorKind::ConvFail, message))
}
