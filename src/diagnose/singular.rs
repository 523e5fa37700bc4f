//! Finding the equations and variables that make a small iteration matrix singular.

use super::partials::{self, Estimate, PartialMatrix};
use super::sampler::Sampler;
use super::wording;
use crate::error::Error;
use crate::finding::{Cause, Finding};
use crate::memory::indices;
use crate::memory::{self, OutOfMemory};
use crate::names::Names;
use crate::structure::Dependencies;

/// Elimination takes cubic time, so larger systems get only the structural test.
pub(super) const MAX_DIM: usize = 150;
/// The relative error that elimination may add to an entry.
const ROUNDING: f64 = 1e-13;

pub(super) fn finding(
    equations: Vec<usize>,
    variables: Vec<usize>,
    structural: bool,
    names: &Names,
) -> Finding {
    let rows = wording::equations(&equations, names);
    let fault = match (structural, equations.len()) {
        (true, 1) => "was not seen to use any variable",
        (true, _) => "outnumber the variables that they were seen to use",
        (false, 1) => "has no slope in any variable here",
        (false, _) => "are linearly dependent here",
    };
    let remedy = match structural {
        true => {
            "An equation is probably missing, repeated or written with a wrong index; give \
                 every variable an equation that determines it"
        }
        false => {
            "If an equation is redundant, replace it; if this holds only at this point, start \
                  elsewhere or change the formulation"
        }
    };
    let text = format!(
        "The iteration matrix appears to be singular: {rows} {fault}, which leaves {} \
         undetermined. {remedy}.",
        match variables.is_empty() {
            true => "a variable".to_owned(),
            false => wording::variables(&variables, names),
        }
    );
    let cause = Cause::SingularMatrix {
        equations,
        variables,
        structural,
    };
    Finding { cause, text }
}

/// Looks for a dependence among the rows of ∂F/∂y + cj·∂F/∂y'.
pub(super) fn numerical(
    sampler: &mut Sampler<'_>,
    seen: Dependencies,
    cj: f64,
) -> Result<Option<Finding>, Error> {
    if sampler.dim() > MAX_DIM {
        return Ok(None);
    }
    let partials = partials::partials(sampler, seen)?;
    let mut estimates = partials.iter().flat_map(|partial| &partial.estimates);
    if !estimates.all(|estimate| estimate.is_known()) {
        return Ok(None);
    }
    // At a minute step, ∂F/∂y drowns in the error of the other term, and in a long one stiff terms
    // drown ∂F/∂y'. A flaw of the model itself shows at every step size.
    let mut fewest: Option<(Vec<usize>, f64)> = None;
    for k in -3..8 {
        let cj = cj * 1e-3_f64.powi(k);
        sampler.spend(0)?;
        let variables = Square::new(&partials, cj, false)?.dependent_columns()?;
        if variables.is_empty() {
            return Ok(None);
        }
        if k >= 0 && (fewest.as_ref()).is_none_or(|(known, _)| variables.len() < known.len()) {
            fewest = Some((variables, cj));
        }
    }
    let Some((variables, cj)) = fewest else {
        return Ok(None);
    };
    let equations = Square::new(&partials, cj, true)?.dependent_columns()?;
    let names = &sampler.options().names;
    Ok((!equations.is_empty()).then(|| finding(equations, variables, false, names)))
}

/// A dense matrix, row by row. An entry counts as zero when it is within its own error, which does
/// not depend on how equations and variables are scaled.
struct Square {
    n: usize,
    cells: Vec<Estimate>,
}

impl Square {
    fn new(partials: &[PartialMatrix; 2], cj: f64, transposed: bool) -> Result<Self, OutOfMemory> {
        let n = partials[0].pattern.dim();
        let mut cells = memory::filled(Estimate::ZERO, n * n)?;
        for (partial, factor) in partials.iter().zip([1.0, cj]) {
            for ((i, j), Estimate { value, error }) in partial.entries() {
                let cell = &mut cells[if transposed { j * n + i } else { i * n + j }];
                cell.value += factor * value;
                cell.error += factor.abs() * (error + ROUNDING * value.abs());
            }
        }
        for row in cells.chunks_exact_mut(n) {
            let largest = (row.iter().map(significance)).fold(f64::MIN_POSITIVE, f64::max);
            for cell in row {
                (cell.value, cell.error) = (cell.value / largest, cell.error / largest);
            }
        }
        Ok(Self { n, cells })
    }

    /// The columns that take part in a null vector, by Gauss-Jordan elimination with full pivoting.
    fn dependent_columns(mut self) -> Result<Vec<usize>, OutOfMemory> {
        let n = self.n;
        let mut pivot_rows = memory::filled(None, n)?;
        let mut free_rows = indices(n, |_| true)?;
        while let Some((place, column)) = self.pivot(&free_rows) {
            let row = free_rows.swap_remove(place);
            pivot_rows[column] = Some(row);
            self.clear_column(row, column);
        }
        let free_columns = indices(n, |column| pivot_rows[column].is_none())?;
        let uses_free_column = |row: usize| {
            (free_columns.iter()).any(|j| significance(&self.cells[row * n + j]) > 0.0)
        };
        indices(n, |column| pivot_rows[column].is_none_or(uses_free_column))
    }

    /// The largest entry of these rows, as a place in their list and a column.
    fn pivot(&self, rows: &[usize]) -> Option<(usize, usize)> {
        let (mut best, mut largest) = (None, 0.0);
        for (place, row) in rows.iter().enumerate() {
            for (column, cell) in self.cells[row * self.n..][..self.n].iter().enumerate() {
                if significance(cell) > largest {
                    (best, largest) = (Some((place, column)), cell.value.abs());
                }
            }
        }
        best
    }

    fn clear_column(&mut self, pivot_row: usize, column: usize) {
        let n = self.n;
        let pivot = self.cells[pivot_row * n + column];
        for row in (0..n).filter(|&row| row != pivot_row) {
            let head = self.cells[row * n + column];
            if head.value == 0.0 {
                continue;
            }
            let factor = head.value / pivot.value;
            let factor_error = head.error.max(factor.abs() * pivot.error) / pivot.value.abs();
            for j in 0..n {
                let source = self.cells[pivot_row * n + j];
                let cell = &mut self.cells[row * n + j];
                cell.value -= factor * source.value;
                // Errors have margin enough, and summing them would make them grow exponentially.
                cell.error = (cell.error.max(factor.abs() * source.error))
                    .max(factor_error * source.value.abs());
            }
            self.cells[row * n + column] = Estimate::ZERO;
        }
    }
}

/// The size of an entry, or 0 if it cannot be told from zero.
fn significance(cell: &Estimate) -> f64 {
    match cell.value.abs() {
        size if size > cell.error => size,
        _ => 0.0,
    }
}
