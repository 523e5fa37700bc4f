//! Arithmetic without branches on a slice of cells, where each operation fills the next cell.
//!
//! Operations of one form that follow each other share a loop, which takes four at a time where they
//! do not wait for each other. Cells are checked once, when the operations are given.

use std::array::from_fn;

use crate::memory::{self, OutOfMemory};

/// What an operation makes of its cells a, b and c and its factor f.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// f·a
    Scaled,
    /// a + b
    Sum,
    /// a − b
    Difference,
    /// a + f·b
    Combination,
    /// a·b
    Product,
    /// a + f·b·c
    ProductAdded,
    /// f·a + b·c
    AddedToProduct,
    /// The caller's function of a and b.
    Call,
}

impl Form {
    /// How many cells it reads, and whether it has a factor.
    const fn inputs(self) -> (usize, bool) {
        match self {
            Self::Scaled => (1, true),
            Self::Sum | Self::Difference | Self::Product | Self::Call => (2, false),
            Self::Combination => (2, true),
            Self::ProductAdded | Self::AddedToProduct => (3, true),
        }
    }
}

/// A form, its cells and its factor.
pub(crate) type Operation = (Form, [u32; 3], f64);

/// Fewer are not taken in fours, since a wide load must wait for narrow stores just before it.
const LEAST_IN_FOURS: usize = 12;

/// Operations of one form, and whether they are taken in fours.
struct Run {
    form: Form,
    in_fours: bool,
    len: usize,
}

pub(crate) struct StraightLine {
    /// The cell that the first operation fills.
    first: usize,
    cells: usize,
    runs: Vec<Run>,
    /// The cells that each operation reads. Four operations begin with a bit for each operand whose
    /// cells are neighbours, and name only the first of those.
    operands: Vec<u32>,
    factors: Vec<f64>,
    /// Each output is a multiple of a cell.
    output_cells: Vec<u32>,
    output_factors: Vec<f64>,
}

impl StraightLine {
    /// An operation may read only cells before its own.
    pub fn new(
        first: usize,
        operations: &[Operation],
        outputs: impl ExactSizeIterator<Item = (f64, u32)> + Clone,
    ) -> Result<Self, OutOfMemory> {
        let mut line = Self {
            first,
            cells: first + operations.len(),
            runs: Vec::new(),
            operands: Vec::new(),
            factors: Vec::new(),
            output_cells: memory::collected(outputs.clone().map(|output| output.1))?,
            output_factors: memory::collected(outputs.map(|output| output.0))?,
        };
        assert!((line.output_cells.iter()).all(|&cell| (cell as usize) < line.cells));
        assert!(line.output_cells.len() == line.output_factors.len());
        let mut rest = operations;
        while let Some(&(form, ..)) = rest.first() {
            let next = line.cells - rest.len();
            let is_ready = |(own, cells, _): &&Operation| {
                *own == form && cells.iter().all(|&cell| (cell as usize) < next)
            };
            let len = rest.iter().take_while(is_ready).count();
            assert!(len > 0, "an operation reads a later cell");
            let in_fours = if len >= LEAST_IN_FOURS && form != Form::Call {
                len / 4 * 4
            } else {
                0
            };
            (rest[..in_fours].chunks(4)).try_for_each(|four| line.push(four))?;
            (rest[in_fours..len].chunks(1)).try_for_each(|one| line.push(one))?;
            rest = &rest[len..];
        }
        Ok(line)
    }

    /// Appends one operation, or four of one form.
    fn push(&mut self, group: &[Operation]) -> Result<(), OutOfMemory> {
        let (form, in_fours, len) = (group[0].0, group.len() == 4, group.len());
        match self.runs.last_mut() {
            Some(run) if (run.form, run.in_fours) == (form, in_fours) => run.len += len,
            _ => memory::push(
                &mut self.runs,
                Run {
                    form,
                    in_fours,
                    len,
                },
            )?,
        }
        let ((operands, has_factor), head) = (form.inputs(), self.operands.len());
        memory::reserve(&mut self.operands, 1 + operands * len)?;
        self.operands.extend(in_fours.then_some(0));
        for operand in 0..operands {
            let cells = group.iter().map(|operation| operation.1[operand]);
            let steps = cells.clone().zip(cells.clone().skip(1));
            let are_neighbours =
                in_fours && steps.into_iter().all(|(a, b)| a.checked_add(1) == Some(b));
            self.operands
                .extend(cells.take(if are_neighbours { 1 } else { len }));
            self.operands[head] |= u32::from(are_neighbours) << operand;
        }
        if has_factor {
            memory::reserve(&mut self.factors, len)?;
            self.factors
                .extend(group.iter().map(|operation| operation.2));
        }
        Ok(())
    }

    /// The factor and the cell of each output.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (f64, usize)> {
        let cells = self.output_cells.iter().map(|&cell| cell as usize);
        self.output_factors.iter().copied().zip(cells)
    }

    /// `call` gets the number of the operation, and a and b.
    #[inline]
    pub fn run(&self, cells: &mut [f64], out: &mut [f64], call: impl Fn(usize, f64, f64) -> f64) {
        let cells = &mut cells[..self.cells];
        let mut at = Cursor {
            cells: cells.as_mut_ptr(),
            next: self.first,
            operands: self.operands.as_ptr(),
            factors: self.factors.as_ptr(),
        };
        for run in &self.runs {
            macro_rules! forms {
                ($($form:ident $formula:expr,)*) => {
                    match run.form {
                        $(Form::$form => {
                            let formula = $formula;
                            // SAFETY: `push` listed what each run reads, in this order, and `new`
                            // checked that those cells and the results lie below `self.cells`.
                            unsafe { at.take(run, const { Form::$form.inputs() }, formula) }
                        })*
                    }
                };
            }
            forms! {
                Scaled |_, [a, _, _]: [f64; 3], f| f * a,
                Sum |_, [a, b, _]: [f64; 3], _| a + b,
                Difference |_, [a, b, _]: [f64; 3], _| a - b,
                Combination |_, [a, b, _]: [f64; 3], f| a + f * b,
                Product |_, [a, b, _]: [f64; 3], _| a * b,
                ProductAdded |_, [a, b, c]: [f64; 3], f| a + f * (b * c),
                AddedToProduct |_, [a, b, c]: [f64; 3], f| f * a + b * c,
                Call |cell, [a, b, _]: [f64; 3], _| call(cell - self.first, a, b),
            }
        }
        // SAFETY: `new` checked each output's cell to be below `self.cells`.
        let value = |cell: u32| unsafe { *cells.get_unchecked(cell as usize) };
        let len = self.output_cells.len();
        let (pairs, odd) = out[..len].as_chunks_mut::<2>();
        let given = (self.output_factors.as_chunks::<2>().0.iter())
            .zip(self.output_cells.as_chunks::<2>().0);
        for (pair, (factors, cells)) in pairs.iter_mut().zip(given) {
            *pair = [factors[0] * value(cells[0]), factors[1] * value(cells[1])];
        }
        if let [last] = odd {
            *last = self.output_factors[len - 1] * value(self.output_cells[len - 1]);
        }
    }
}

/// The cell that the next operation fills, and where its operands and its factor are listed.
struct Cursor {
    cells: *mut f64,
    next: usize,
    operands: *const u32,
    factors: *const f64,
}

impl Cursor {
    /// Computes a run. `formula` gets the cell of the result, the operands and the factor.
    ///
    /// # Safety
    ///
    /// The lists must go on with this run, and every cell that it reads or fills must exist.
    #[inline(always)]
    unsafe fn take(
        &mut self,
        run: &Run,
        inputs: (usize, bool),
        formula: impl Fn(usize, [f64; 3], f64) -> f64,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match run.in_fours {
                true => self.take_by::<4>(run.len, inputs, formula),
                false => self.take_by::<1>(run.len, inputs, formula),
            }
        }
    }

    /// # Safety
    ///
    /// As for `take`, with `len` a positive multiple of `N`.
    #[inline(always)]
    unsafe fn take_by<const N: usize>(
        &mut self,
        len: usize,
        (operands, has_factor): (usize, bool),
        formula: impl Fn(usize, [f64; 3], f64) -> f64,
    ) {
        let end = self.next + len;
        // SAFETY: this reads the lists just as `push` wrote them, and the caller vouches for them.
        unsafe {
            loop {
                let neighbours = if N > 1 {
                    pop::<u32, 1>(&mut self.operands)[0]
                } else {
                    0
                };
                let mut values = [[0.0; N]; 3];
                for (operand, values) in values.iter_mut().enumerate().take(operands) {
                    *values = if neighbours >> operand & 1 == 1 {
                        let [first] = pop(&mut self.operands);
                        self.cells.add(first as usize).cast::<[f64; N]>().read()
                    } else {
                        let listed: [u32; N] = pop(&mut self.operands);
                        from_fn(|lane| self.cells.add(listed[lane] as usize).read())
                    };
                }
                let factors = if has_factor {
                    pop(&mut self.factors)
                } else {
                    [0.0; N]
                };
                let results: [f64; N] = from_fn(|lane| {
                    formula(
                        self.next + lane,
                        from_fn(|operand| values[operand][lane]),
                        factors[lane],
                    )
                });
                self.cells.add(self.next).cast::<[f64; N]>().write(results);
                self.next += N;
                if self.next >= end {
                    return;
                }
            }
        }
    }
}

/// Reads the next items of a list.
///
/// # Safety
///
/// There must be `N` more.
#[inline(always)]
unsafe fn pop<T: Copy, const N: usize>(list: &mut *const T) -> [T; N] {
    // SAFETY: the caller's promise.
    unsafe { std::mem::replace(list, list.add(N)).cast::<[T; N]>().read() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_any_length_and_layout_follow_their_formulas() {
        use Form::*;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut expected = Vec::from_iter((0..40).map(|_| random.f64() - 0.5));
            let (mut cells, mut operations) = (expected.clone(), Vec::new());
            for _ in 0..6 {
                let forms = [
                    Scaled,
                    Sum,
                    Difference,
                    Combination,
                    Product,
                    ProductAdded,
                    AddedToProduct,
                    Call,
                ];
                let (form, known) = (forms[random.usize(..8)], expected.len() as u32);
                let starts = [(); 3].map(|()| random.u32(..known));
                let layouts = [(); 3].map(|()| random.u8(..5));
                for step in 0..random.u32(1..30) {
                    let read: [u32; 3] = from_fn(|operand| match layouts[operand] {
                        0 => random.u32(..expected.len() as u32),
                        1 | 2 => random.u32(..known),
                        _ => (starts[operand] + step) % known,
                    });
                    let ([a, b, c], f) = (read.map(|cell| expected[cell as usize]), random.f64());
                    expected.push(match form {
                        Scaled => f * a,
                        Sum => a + b,
                        Difference => a - b,
                        Combination => a + f * b,
                        Product => a * b,
                        ProductAdded => a + f * (b * c),
                        AddedToProduct => f * a + b * c,
                        Call => (operations.len() as f64 * a - b).sin(),
                    });
                    operations.push((form, read, f));
                }
            }
            let outputs = (0..expected.len() as u32).rev().map(|cell| (2.0, cell));
            let line = StraightLine::new(cells.len(), &operations, outputs).unwrap();
            let mut out = vec![0.0; expected.len()];
            cells.resize(expected.len(), f64::NAN);
            line.run(&mut cells, &mut out, |index, a, b| {
                (index as f64 * a - b).sin()
            });
            assert!(
                out.iter()
                    .rev()
                    .zip(&expected)
                    .all(|(found, expected)| *found == 2.0 * expected)
            );
        }
    }
}
