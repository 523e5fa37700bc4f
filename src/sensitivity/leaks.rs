//! Noticing a model that computes with `Scalar::value`, and so hides a part of its derivatives.

use crate::autodiff::{Kinds, Point, Sweep, scatter};
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Refusal};

/// The evaluations of the model that a check takes.
pub(crate) const LEAK_CHECK_CALLS: u64 = 4;

/// Moves every argument a little, and compares what the scalars carried along with the residual
/// there. A value that only picks a table entry makes no difference on at least one side.
pub(crate) fn check_for_leaks(
    problem: &mut Checked<'_>,
    sweep: &mut Sweep,
    at: Point<'_>,
) -> Result<(), Error> {
    let (n, options, tolerances) = (at.y.len(), problem.options, problem.tolerances);
    let mut hidden = [memory::filled(0.0, n)?, memory::filled(0.0, n)?];
    for (share, hidden) in [1e-7, -1e-7].into_iter().zip(&mut hidden) {
        let moved = |values: &[f64], stream, floor: &dyn Fn(usize) -> f64| {
            let one =
                |(j, x): (usize, &f64)| x + share * scatter(j, stream) * x.abs().max(floor(j));
            memory::collected(values.iter().enumerate().map(one))
        };
        let y = &moved(at.y, 0, &|j| tolerances.atol(j))?;
        let yp = &moved(at.yp, 1, &|_| 0.0)?;
        let p = &moved(at.p, 2, &|k| options.param_scale(k))?;
        problem.follow(at)?;
        let model = problem.system.model().expect("only a model is checked");
        let swept = (sweep.load_line(at, Point { y, yp, p, ..at }))
            .and_then(|()| sweep.run(model, Kinds::JUMPS, None));
        if !swept.is_ok_and(|outlook| outlook.flipped == Kinds::NONE)
            || Refusal::if_fatal(problem.residual_for(p, at.t, y, yp, hidden))?.is_none()
        {
            return Ok(());
        }
        for (hidden, [start, end]) in hidden.iter_mut().zip(sweep.results()) {
            let difference = *hidden - end;
            let counts = difference.abs() > 1e-4 * (end - start).abs();
            *hidden = if counts { difference } else { 0.0 };
        }
    }
    let is_slope = |i: &usize| (0.8..1.25).contains(&(-hidden[0][*i] / hidden[1][*i]));
    let Some(row) = (0..n).find(is_slope) else {
        return Ok(());
    };
    let message = format!(
        "the model computes {} from a `value()` at t = {}, which hides a part of its derivative; \
         keep the arithmetic in `Scalar`, and use `value()` only to pick a table entry",
        match options.rewritten {
            true => "a part of an equation".to_owned(),
            false => options.names.entry("r", row),
        },
        Number(at.t)
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}
