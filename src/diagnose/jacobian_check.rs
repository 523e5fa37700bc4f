//! Comparing a hand-written Jacobian with the residual.

use std::fmt;

use super::partials::{self, PartialMatrix};
use super::sampler::{Budget, Sampler};
use super::wording::{counted, listed};
use super::written;
use crate::autodiff::Point;
use crate::error::Error;
use crate::finding::{Cause, Finding, JacobianPart, WrongEntry};
use crate::memory::{self, OutOfMemory};
use crate::problem::Checked;
use crate::structure::{Dependencies, Pattern};

/// With `cj` = 0 a Jacobian is ∂F/∂y. With this one, ∂F/∂y' stands out from the rounding of that.
const LARGE_CJ: f64 = (1_u64 << 40) as f64;
/// The relative difference that the check lets pass.
const CHECK_TOLERANCE: f64 = 1e-5;
/// A smaller relative difference is not blamed for a failure.
const BLAME_TOLERANCE: f64 = 1e-3;
/// An entry that should cancel to zero may keep this share of its row.
const CANCELLATION: f64 = 1e-14;

/// The result of [`Ida::check_jacobian`](crate::Ida::check_jacobian). `Display` prints a report.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a wrong Jacobian is reported here, not as an error"]
#[non_exhaustive]
pub struct JacobianCheck {
    /// The terms that disagree with the residual, row by row.
    pub wrong: Vec<WrongEntry>,
    /// The `(row, column)` of entries that could not be judged, because the residual has no finite
    /// slope there or fails on both sides of the point.
    pub unchecked: Vec<(usize, usize)>,
    /// Whether the expected values come from automatic derivatives, and not from differences.
    pub exact: bool,
}

impl JacobianCheck {
    /// Whether no entry was found to be wrong.
    pub fn is_ok(&self) -> bool {
        self.wrong.is_empty()
    }

    fn reference(&self) -> &'static str {
        match self.exact {
            true => "the model's exact derivatives",
            false => "differences of the residual",
        }
    }

    fn wrong_entries(&self) -> String {
        let places = (self.wrong).chunk_by(|a, b| (a.row, a.column) == (b.row, b.column));
        counted(places.count(), "entry", "entries")
    }
}

impl fmt::Display for JacobianCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let reference = self.reference();
        if self.is_ok() {
            write!(f, "the Jacobian agrees with {reference} at this point")?;
        } else {
            let count = self.wrong_entries();
            write!(f, "the Jacobian disagrees with {reference} in {count}:")?;
        }
        for entry in self.wrong.iter().take(SHOWN) {
            write!(f, "\n  {entry}")?;
        }
        if self.wrong.len() > SHOWN {
            write!(f, "\n  and {} more", self.wrong.len() - SHOWN)?;
        }
        if !self.unchecked.is_empty() {
            let entries = listed(&self.unchecked, |(i, j)| format!("jac[[{i}, {j}]]"));
            write!(
                f,
                "\n  not checked, for want of a finite slope here: {entries}"
            )?;
        }
        Ok(())
    }
}

/// The check that a user asks for, which takes as many calls as it needs.
pub(crate) fn check_jacobian<'p>(
    problem: Checked<'p>,
    at: Point<'p>,
) -> Result<JacobianCheck, Error> {
    let budget = Budget {
        calls: usize::MAX,
        entries: problem.options.limits.matrix_entries(),
        forgives_errors: true,
    };
    let sampler = &mut Sampler::new(problem, at, budget)?;
    let seen = partials::dependencies(sampler)?;
    compare(sampler, &seen, CHECK_TOLERANCE)
}

pub(super) fn wrong_jacobian(
    sampler: &mut Sampler<'_>,
    seen: &Dependencies,
) -> Result<Option<Finding>, Error> {
    const SHOWN: usize = 3;
    let provided = sampler.problem.system.provided();
    let callback = match (provided.jacobian, provided.jac_times) {
        (true, _) => "jacfn",
        (_, true) => "jac_times_vecfn",
        _ => return Ok(None),
    };
    let check = compare(sampler, seen, BLAME_TOLERANCE)?;
    if check.is_ok() {
        return Ok(None);
    }
    let mut shown: Vec<_> = (check.wrong.iter().take(SHOWN).map(ToString::to_string)).collect();
    if check.wrong.len() > SHOWN {
        shown.push("and more, which `check_jacobian` lists".to_owned());
    }
    let text = format!(
        "`{callback}` disagrees with {} in {}: {}. That may be what holds Newton's method back; \
         correct `{callback}`, or leave it out.",
        check.reference(),
        check.wrong_entries(),
        shown.join("; ")
    );
    let entries = check.wrong;
    let cause = Cause::WrongJacobian { entries };
    Ok(Some(Finding { cause, text }))
}

fn compare(
    sampler: &mut Sampler<'_>,
    seen: &Dependencies,
    tolerance: f64,
) -> Result<JacobianCheck, Error> {
    let (plain, with_rates) = (
        written::read(sampler, 0.0)?,
        written::read(sampler, LARGE_CJ)?,
    );
    let rate_term = |row, column| (with_rates.get(row, column) - plain.get(row, column)) / LARGE_CJ;
    let rate_entries = (with_rates.pattern.entries().chain(plain.pattern.entries()))
        .filter(|&(row, column)| rate_term(row, column) != 0.0);
    let patterns = Dependencies {
        y: seen.y.union(&plain.pattern)?,
        yp: Pattern::from_entries(sampler.dim(), seen.yp.entries().chain(rate_entries))?,
    };
    let partials = partials::partials(sampler, patterns)?;

    let mut check = JacobianCheck {
        wrong: Vec::new(),
        unchecked: Vec::new(),
        exact: sampler.problem.system.provided().model,
    };
    let name = |index| sampler.options().names.get(index).map(str::to_owned);
    for (part, partial) in [JacobianPart::Y, JacobianPart::Yp]
        .into_iter()
        .zip(&partials)
    {
        let size = |column: usize| sampler.values(part)[column].abs().max(1.0);
        let row_sizes = row_sizes(partial, size)?;
        for ((row, column), expected) in partial.entries() {
            let (given, rounding) = match (part, plain.get(row, column)) {
                (JacobianPart::Y, given) => (given, 0.0),
                (JacobianPart::Yp, other) => (rate_term(row, column), other.abs() / LARGE_CJ),
            };
            let allowed = expected.error
                + tolerance * expected.value.abs()
                + CANCELLATION * (rounding + row_sizes[row] / size(column));
            if !expected.is_known() {
                memory::push(&mut check.unchecked, (row, column))?;
            } else if (given - expected.value).abs() > allowed {
                let is_noise = expected.value.abs() <= expected.error;
                let entry = WrongEntry {
                    row,
                    column,
                    row_name: name(row),
                    column_name: name(column),
                    part,
                    given,
                    expected: if is_noise { 0.0 } else { expected.value },
                    uncertainty: expected.error * if is_noise { 2.0 } else { 1.0 },
                };
                memory::push(&mut check.wrong, entry)?;
            }
        }
    }
    (check.wrong).sort_unstable_by_key(|entry| (entry.row, entry.column, entry.part));
    check.unchecked.sort_unstable();
    check.unchecked.dedup();
    Ok(check)
}

fn row_sizes(
    partial: &PartialMatrix,
    size: impl Fn(usize) -> f64,
) -> Result<Vec<f64>, OutOfMemory> {
    let mut sums = memory::filled(0.0, partial.pattern.dim())?;
    for ((row, column), estimate) in partial.entries() {
        sums[row] += estimate.value.abs() * size(column);
    }
    Ok(sums)
}
