//! A comparison as text.

use std::fmt::{self, Display, Formatter};

use super::comparison::{Comparison, first_differing_row};
use super::run::Run;
use crate::ffi::sundials_version;
use crate::names::Number;

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_verdict(f)?;
        let [major, minor, patch] = sundials_version();
        writeln!(f, "SUNDIALS version: {major}.{minor}.{patch}")?;
        self.write_differences(f)?;
        self.write_table(f)?;
        for (side, run) in [("sundials-ida", self.wrapper()), ("C IDA", self.c())] {
            if let Some(error) = &run.error {
                write!(f, "\n\n{side} failed: {error}")?;
            }
        }
        Ok(())
    }
}

impl Comparison {
    fn write_verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_equal() {
            return writeln!(f, "Equal to C IDA in every output, event and counter.");
        }
        if self.caveats().is_empty() {
            return writeln!(
                f,
                "NOT equal to C IDA. Check that your callbacks give the same results in a second \
                 run; if they do, this is a bug in sundials-ida."
            );
        }
        writeln!(f, "Not equal to C IDA, and not expected to be, because:")?;
        (self.caveats().iter()).try_for_each(|caveat| writeln!(f, "  - {caveat}"))
    }

    fn write_differences(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (ours, theirs) = (&self.wrapper().solution, &self.c().solution);
        match self.largest_difference() {
            None => writeln!(f, "Largest difference: 0")?,
            Some(largest) => writeln!(
                f,
                "Largest difference: {:.2e} ({:.2e} times the tolerance) in {} at t = {}, {:e} \
                 against {:e}",
                (largest.wrapper - largest.c).abs(),
                largest.in_tolerances,
                ours.values.names.entry("y", largest.variable),
                Number(largest.t),
                largest.wrapper,
                largest.c,
            )?,
        }
        for (what, a, b) in [
            ("row", &ours.values, &theirs.values),
            ("root", &ours.roots, &theirs.roots),
            ("stop time", &ours.tstop, &theirs.tstop),
        ] {
            let Some(row) = first_differing_row(a, b) else {
                continue;
            };
            write!(f, "First {what} that differs: {row}, ")?;
            match (a.t.get(row), b.t.get(row)) {
                (Some(a), Some(b)) if a == b => writeln!(f, "at t = {}", Number(*a))?,
                (Some(a), Some(b)) => writeln!(f, "at t = {a} against {b}")?,
                (Some(_), None) => writeln!(f, "which C IDA lacks")?,
                (None, _) => writeln!(f, "which only C IDA has")?,
            }
        }
        Ok(())
    }

    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, ours: &dyn Display, theirs: &dyn Display, equal: bool| {
            let mark = if equal { "" } else { "  differs" };
            write!(f, "\n{name:<18}{ours:>14}{theirs:>14}{mark}")
        };
        line("", &"sundials-ida", &"C IDA", true)?;
        let endings = [self.wrapper(), self.c()].map(ending);
        line("ending", &endings[0], &endings[1], self.endings_are_equal())?;
        let (ours, theirs) = (&self.wrapper().solution, &self.c().solution);
        for (name, a, b) in [
            ("output rows", &ours.values, &theirs.values),
            ("roots", &ours.roots, &theirs.roots),
            ("stop times", &ours.tstop, &theirs.tstop),
        ] {
            line(name, &a.t.len(), &b.t.len(), a.t.len() == b.t.len())?;
        }
        let mut used = self.counters().filter(|&(_, a, b)| a > 0 || b > 0);
        used.try_for_each(|(name, a, b)| line(name, &a, &b, a == b))
    }
}

fn ending(run: &Run) -> String {
    match run.error.as_ref().map(|error| (error.code(), error.kind())) {
        None => format!("{:?}", run.solution.flag),
        Some((Some(code), _)) => format!("flag {code}"),
        Some((None, kind)) => format!("{kind:?}"),
    }
}
