//! Where two runs differ.

use super::run::Run;
use crate::error::{Error, ErrorKind};
use crate::ffi::flags::IDA_ILL_INPUT;
use crate::ffi::plain::JobRequest;
use crate::results::Trajectory;

/// A run of this crate beside the same run of C IDA. `Display` prints a report.
#[derive(Debug)]
pub struct Comparison {
    wrapper: Run,
    c: Run,
    largest: Option<Difference>,
    caveats: Vec<String>,
    /// The default solver moved several columns in one call, where C IDA moves one.
    grouped_columns: bool,
}

/// A variable at an output time, on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The row of [`Solution::values`](crate::Solution::values).
    pub row: usize,
    /// The index of the variable.
    pub variable: usize,
    /// The time of that row.
    pub t: f64,
    /// This crate's value.
    pub wrapper: f64,
    /// C IDA's value.
    pub c: f64,
    /// Their distance in units of `rtol·|y| + atol`. Tolerances bound the error of each step, so two
    /// correct runs that take different steps can end up many units apart.
    pub in_tolerances: f64,
}

impl Comparison {
    pub(super) fn new(
        wrapper: Run,
        c: Run,
        request: &JobRequest<'_>,
        caveats: Vec<&'static str>,
    ) -> Self {
        let (ours, theirs) = (&wrapper.solution.values, &c.solution.values);
        let pairs = ours.y.indexed_iter().zip(&theirs.y);
        let largest = pairs
            .filter(|((_, wrapper), c)| wrapper != c)
            .map(|(((row, variable), &wrapper), &c)| Difference {
                row,
                variable,
                t: ours.t[row],
                wrapper,
                c,
                in_tolerances: ((wrapper - c) / request.options.tolerances.allowed(variable, c))
                    .abs(),
            })
            .max_by(|a, b| a.in_tolerances.total_cmp(&b.in_tolerances));
        let recoveries = wrapper.solution.recoveries.iter().take(3);
        let recoveries = recoveries.map(|recovery| {
            format!(
                "this crate's safeguards stepped in, which `safeguards(false)` prevents: {recovery}"
            )
        });
        let caveats = recoveries
            .chain(caveats.into_iter().map(str::to_owned))
            .collect();
        Self {
            wrapper,
            c,
            largest,
            grouped_columns: request.plan().is_lean(),
            caveats,
        }
    }

    /// Whether all outputs and events compare equal (`==`), all counters match, and both runs end in
    /// the same way.
    pub fn is_equal(&self) -> bool {
        self.first_differing_row().is_none()
            && self.events_are_equal()
            && self.endings_are_equal()
            && self.counters().all(|(_, wrapper, c)| wrapper == c)
    }

    /// Why the two runs need not be equal. If there is no reason and they differ, then either a
    /// callback does not repeat itself or this crate has a bug.
    pub fn caveats(&self) -> &[String] {
        &self.caveats
    }

    /// This crate's run.
    pub fn wrapper(&self) -> &Run {
        &self.wrapper
    }

    /// C IDA's run.
    pub fn c(&self) -> &Run {
        &self.c
    }

    /// The variable that differs most for its tolerance, over the output times that both runs
    /// reached. `None` if all are equal.
    pub fn largest_difference(&self) -> Option<Difference> {
        self.largest
    }

    /// The first output row in which y or y' differs, or which only one run reached.
    pub fn first_differing_row(&self) -> Option<usize> {
        first_differing_row(&self.wrapper.solution.values, &self.c.solution.values)
    }

    /// Whether both runs met the same roots and stop times, in the same states.
    pub fn events_are_equal(&self) -> bool {
        let (ours, theirs) = (&self.wrapper.solution, &self.c.solution);
        first_differing_row(&ours.roots, &theirs.roots).is_none()
            && first_differing_row(&ours.tstop, &theirs.tstop).is_none()
            && ours.crossings == theirs.crossings
    }

    /// Whether both runs succeeded with the same flag, or failed for the same reason.
    pub fn endings_are_equal(&self) -> bool {
        match (&self.wrapper.error, &self.c.error) {
            (Some(ours), Some(theirs)) if theirs.kind() == ErrorKind::Other => {
                flag_of(ours) == theirs.code()
            }
            (Some(ours), Some(theirs)) => ours.kind() == theirs.kind(),
            _ => self.wrapper.solution.flag == self.c.solution.flag,
        }
    }

    /// Each counter of [`Stats`](crate::Stats) that C IDA has too: its name, this crate's value, and
    /// C IDA's. Where the default solver groups columns to save calls, `lin_res_evals` is left out.
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64, u64)> + use<> {
        let pairs = (self.wrapper.solution.stats.counters_of_ida())
            .zip(self.c.solution.stats.counters_of_ida());
        let grouped = self.grouped_columns;
        (pairs.map(|((name, wrapper), (_, c))| (name, wrapper, c)))
            .filter(move |&(name, ..)| !(grouped && name == "lin_res_evals"))
    }
}

/// The wrapper refuses bad input itself, where C leaves that to IDA.
fn flag_of(error: &Error) -> Option<i32> {
    let refused = error.kind() == ErrorKind::InvalidInput;
    error.code().or(refused.then_some(IDA_ILL_INPUT))
}

pub(super) fn first_differing_row(a: &Trajectory, b: &Trajectory) -> Option<usize> {
    let shared = a.t.len().min(b.t.len());
    let differs = |&row: &usize| {
        a.t[row] != b.t[row] || a.y.row(row) != b.y.row(row) || a.ydot.row(row) != b.ydot.row(row)
    };
    ((0..shared).find(differs)).or((a.t.len() != b.t.len()).then_some(shared))
}
