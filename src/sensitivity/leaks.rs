//! Noticing code that computes with `Scalar::value`, and so hides a part of its derivatives.

use crate::autodiff::{Branching, Kinds, Point, Sweep, scatter};
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Options, Refusal};

/// The evaluations of the model that a check takes.
pub(crate) const LEAK_CHECK_CALLS: u64 = 12;

/// Each is moved on its own, so that a strong dependence does not mask a hidden one.
#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Variables,
    Rates,
    Parameters,
    Time,
}

/// Each result at the start of a line, at its end by what the scalars carried along, and there in fact.
type Results = Vec<[f64; 3]>;

/// Moves the arguments a little, and gives a result that differs from what the scalars carried along.
/// A value that only picks a table entry makes no difference on at least one side. `follow` gives
/// nothing if the way to its point is not smooth.
fn find_leak(
    at: Point<'_>,
    options: &Options,
    arguments: &[Argument],
    mut follow: impl FnMut(Point<'_>) -> Result<Option<Results>, Error>,
) -> Result<Option<usize>, Error> {
    for &argument in arguments {
        let mut hidden = Vec::new();
        for share in [1e-7, -1e-7] {
            let moved = |values: &[f64], own: Argument, floor: &dyn Fn(usize) -> f64| {
                let size = |j: usize| match values[j] {
                    _ if own != argument => 0.0,
                    0.0 if own != Argument::Parameters => 1.0,
                    value => value.abs().max(floor(j)),
                };
                let one = |j: usize| values[j] + share * scatter(j, 0) * size(j);
                memory::collected((0..values.len()).map(one))
            };
            let y = &moved(at.y, Argument::Variables, &|j| options.tolerances.atol(j))?;
            let yp = &moved(at.yp, Argument::Rates, &|_| 0.0)?;
            let p = &moved(at.p, Argument::Parameters, &|k| options.param_scale(k))?;
            let t = moved(&[at.t], Argument::Time, &|_| 0.0)?[0];
            let Some(results) = follow(Point { t, y, yp, p })? else {
                break;
            };
            let difference = |&[start, end, actual]: &[f64; 3]| match actual - end {
                difference if difference.abs() > 1e-4 * (end - start).abs() => difference,
                _ => 0.0,
            };
            hidden.push(memory::collected(results.iter().map(difference))?);
        }
        let is_slope = |(ahead, behind): (&f64, &f64)| (0.8..1.25).contains(&(-ahead / behind));
        if let [ahead, behind] = &hidden[..]
            && let Some(row) = ahead.iter().zip(behind).position(is_slope)
        {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

/// The results along the line between two points, unless the code fails or jumps on it.
fn along(
    code: &dyn Branching,
    sweep: &mut Sweep,
    from: Point<'_>,
    to: Point<'_>,
) -> Result<Option<Results>, Error> {
    let swept = (sweep.load_line(from, to)).and_then(|()| sweep.run(code, Kinds::JUMPS, None));
    if !swept.is_ok_and(|outlook| outlook.flipped == Kinds::NONE) {
        return Ok(None);
    }
    let results = sweep.results().map(|[start, end]| [start, end, f64::NAN]);
    Ok(Some(memory::collected(results)?))
}

/// Fails if a root function, a reset or a term of an objective hides a part of its derivatives.
pub(crate) fn check_function_for_leaks(
    title: &str,
    code: &dyn Branching,
    sweep: &mut Sweep,
    at: Point<'_>,
    options: &Options,
) -> Result<(), Error> {
    let outlook = (sweep.load_line(at, at)).and_then(|()| sweep.run(code, Kinds::NONE, None));
    if !outlook.is_ok_and(|outlook| outlook.peeks) {
        return Ok(());
    }
    let arguments = [Argument::Variables, Argument::Parameters, Argument::Time];
    let leak = find_leak(at, options, &arguments, |to| {
        let (Some(mut results), Some(there)) =
            (along(code, sweep, at, to)?, along(code, sweep, to, to)?)
        else {
            return Ok(None);
        };
        (results.iter_mut().zip(there)).for_each(|(result, there)| result[2] = there[0]);
        Ok(Some(results))
    })?;
    leak.map_or(Ok(()), |_| {
        Err(refusal(&format!("{title} is computed"), at.t))
    })
}

/// Fails if the model hides a part of its derivatives.
pub(crate) fn check_for_leaks(
    problem: &mut Checked<'_>,
    sweep: &mut Sweep,
    at: Point<'_>,
) -> Result<(), Error> {
    let (options, mut r) = (problem.options, memory::filled(0.0, at.y.len())?);
    let arguments = [Argument::Variables, Argument::Rates, Argument::Parameters];
    let leak = find_leak(at, options, &arguments, |to| {
        problem.follow(at)?;
        let model = problem.system.model().expect("only a model is checked");
        let Some(mut results) = along(model, sweep, at, to)? else {
            return Ok(None);
        };
        let evaluated = Refusal::if_fatal(problem.residual_for(to.p, to.t, to.y, to.yp, &mut r))?;
        (results.iter_mut().zip(&r)).for_each(|(result, r)| result[2] = *r);
        Ok(evaluated.map(|()| results))
    })?;
    let Some(row) = leak else {
        return Ok(());
    };
    let row = match options.rewritten {
        true => "a part of an equation".to_owned(),
        false => options.names.entry("r", row),
    };
    Err(refusal(&format!("the model computes {row}"), at.t))
}

fn refusal(subject: &str, t: f64) -> Error {
    let message = format!(
        "{subject} from a `value()` at t = {}, which hides a part of its derivative; keep the \
         arithmetic in `Scalar`, and use `value()` only to pick a table entry",
        Number(t)
    );
    Error::new(ErrorKind::Unsupported, message).at(t)
}
