//! A point, and the branch of the user's code that belongs to it.

use std::sync::Arc;

use super::addresses::Addresses;
use super::branch::{Along, Branch};
use super::stage::{LevelEquations, Levels};
use crate::autodiff::{Model, Point, Scalar};
use crate::error::Error;
use crate::finite::first_non_finite;
use crate::jacobian::Jacobian;
use crate::memory::{self, OutOfMemory};
use crate::names::Names;
use crate::problem::{Callee, OwnFailure, Refusal, Setback};
use crate::transform::analysis::{Constants, Equations, Shape};
use crate::transform::expression::Leaf;
use crate::transform::recording::{Code, Form, Transcript};

/// Newton's method may hop between a few branches for a while.
const BRANCHES_KEPT: usize = 4;

/// Why the equations could not be evaluated.
pub(in crate::transform) enum Snag {
    Refused(Refusal),
    /// The branch has another shape, in these rows.
    Reshaped(Vec<usize>),
}

impl<T: Into<Refusal>> From<T> for Snag {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

pub(in crate::transform) struct Follower {
    pub shape: Shape,
    pub addresses: Addresses,
    /// The point, and the memory of the programs.
    pub cells: Vec<f64>,
    /// The user's data may have changed, which no guard would show.
    pub stale: bool,
    /// How often the branch has changed.
    pub switches: usize,
    /// The current one first, and then those last used.
    branches: Vec<Branch>,
    latest: Transcript,
    spare: Vec<f64>,
    names: Names,
    max_bytes: usize,
}

impl Follower {
    /// Analyses a transcript of `n` variables.
    pub fn new(
        transcript: &Transcript,
        (form, n): (Form, usize),
        params: &[f64],
        names: &Names,
        max_bytes: usize,
    ) -> Result<Self, Error> {
        let loose = transcript.loose();
        let constants = Constants { params, loose };
        let (shape, equations) = Shape::find(transcript, (form, n), constants, names, max_bytes)?;
        let addresses = Addresses::new(&shape, params.len())?;
        let branch = Branch::new(transcript.try_clone()?, equations, &shape, &addresses)?;
        Ok(Self {
            cells: memory::filled(0.0, addresses.first_loose())?,
            shape,
            addresses,
            stale: true,
            switches: 0,
            branches: vec![branch],
            latest: Transcript::default(),
            spare: Vec::new(),
            names: names.clone(),
            max_bytes,
        })
    }

    /// Takes IDA's y and y'.
    #[inline]
    pub fn load(&mut self, at: Point<'_>) {
        self.cells[Addresses::TIME] = at.t;
        self.cells[self.addresses.y()].copy_from_slice(at.y);
        self.cells[self.addresses.yp()].copy_from_slice(at.yp);
        if !at.p.is_empty() {
            self.cells[self.addresses.p()].copy_from_slice(at.p);
        }
    }

    /// Gives IDA's y and y' at a consistent point.
    pub fn unload(&self, y: &mut [f64], yp: &mut [f64]) {
        self.addresses.unload(&self.cells, y, yp);
    }

    /// The user's variables at the point, followed by their rates.
    pub fn user_state(&self, state: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        let (jets, n) = (&self.shape.jets, self.shape.jets.len());
        let jet = |index: usize| {
            index
                .checked_sub(n)
                .map_or_else(|| jets[index], |j| jets[j].rate())
        };
        memory::refill(
            state,
            (0..2 * n).map(|index| self.cells[self.addresses.of_jet(jet(index))]),
        )
    }

    /// Makes the current branch that of the point.
    #[inline]
    pub fn follow(&mut self, code: Code<'_>) -> Result<(), Snag> {
        let Branch {
            transcript, guards, ..
        } = &self.branches[0];
        if self.stale || transcript.is_volatile() {
            return self.record(code);
        }
        if guards.len() == 0 {
            return Ok(());
        }
        self.spare.clear();
        memory::reserve(&mut self.spare, guards.len())?;
        self.spare.resize(guards.len(), 0.0);
        guards.run(&mut self.cells, &mut self.spare)?;
        match self.spare.iter().all(|&change| change == 0.0) {
            true => Ok(()),
            false => self.record(code),
        }
    }

    fn record(&mut self, code: Code<'_>) -> Result<(), Snag> {
        let mut state = std::mem::take(&mut self.spare);
        self.user_state(&mut state)?;
        let (y, yp) = state.split_at(state.len() / 2);
        let (t, p) = (self.cells[Addresses::TIME], &self.cells[self.addresses.p()]);
        let (latest, max_bytes) = (&mut self.latest, self.max_bytes);
        latest.record(
            code,
            Point { t, y, yp, p },
            self.shape.form,
            &self.names,
            max_bytes,
        )?;
        self.spare = state;

        let loose = latest.loose();
        let known = (self.branches.iter()).position(|branch| branch.transcript.matches(latest));
        if let Some(place) = known {
            self.branches[..=place].rotate_right(1);
        } else {
            let equations = (self
                .shape
                .fit(latest, Constants { params: p, loose }, max_bytes)?)
            .map_err(Snag::Reshaped)?;
            let branch = Branch::new(latest.try_clone()?, equations, &self.shape, &self.addresses)?;
            self.branches.truncate(BRANCHES_KEPT - 1);
            self.branches.insert(0, branch);
        }
        self.switches += usize::from(known != Some(0));
        self.cells.truncate(self.addresses.first_loose());
        memory::reserve(&mut self.cells, loose.len())?;
        self.cells.extend_from_slice(loose);
        self.stale = false;
        Ok(())
    }

    #[inline]
    pub fn residual(&mut self, r: &mut [f64]) -> Result<(), Refusal> {
        let branch = &self.branches[0];
        match branch.residual.run(&mut self.cells, r)? {
            None => Ok(()),
            Some(row) => Err(non_finite(
                &self.cells,
                Callee::RESIDUAL,
                branch.origins[row],
                r[row],
            )),
        }
    }

    pub fn iteration_matrix(&mut self, cj: f64, matrix: &mut Jacobian<'_>) -> Result<(), Refusal> {
        let (places, program) = self.branches[0].iteration_matrix(&self.addresses)?;
        self.cells[Addresses::CJ] = cj;
        memory::refill_with_zeros(&mut self.spare, places.len())?;
        program.run_slopes(&mut self.cells, self.addresses.y(), &mut self.spare)?;
        if let Some(at) = first_non_finite(&self.spare) {
            let row = places.rows()[at] as usize;
            let (row, value) = (self.branches[0].origins[row], self.spare[at]);
            return Err(non_finite(&self.cells, Callee::SENSITIVITY, row, value));
        }
        matrix.set_entries(places, &self.spare);
        Ok(())
    }

    /// On which side of each switch of the current branch the point lies.
    pub fn sides(&mut self) -> Result<Vec<f64>, OutOfMemory> {
        let switches = &self.branches[0].switches;
        let mut sides = memory::filled(0.0, switches.len())?;
        switches.run(&mut self.cells, &mut sides)?;
        Ok(sides)
    }

    /// Whether the equations are the same everywhere, and have no jump.
    pub fn is_unbranched(&self) -> bool {
        self.branches[0].guards.len() + self.branches[0].switches.len() == 0 && !self.is_volatile()
    }

    pub fn jumps_on_untested(&self) -> bool {
        self.branches[0].jumps_on_untested
    }

    pub fn is_volatile(&self) -> bool {
        self.branches[0].transcript.is_volatile()
    }

    /// An output of the user's code that is differentiated and holds one of these loose constants.
    pub fn differentiated_row_with(
        &mut self,
        loose: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>, OutOfMemory> {
        let Equations { graph, outputs, .. } = &mut self.branches[0].equations;
        let counts = self.shape.structure()?.differentiations;
        for (row, &output) in outputs.iter().enumerate() {
            let is_lagrangian = row == 0 && self.shape.form != Form::Residual;
            let chosen = |leaf| matches!(leaf, Leaf::Loose(index) if loose(index as usize));
            if (counts[row] > 0 || is_lagrangian) && graph.leaves(&[output])?.any(chosen) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    pub fn stage(&mut self, levels: Levels) -> Result<Arc<LevelEquations>, Error> {
        self.branches[0].stage(&self.shape, &self.addresses, levels)
    }

    /// The derivatives of a level's rows. Tells whether they are all finite.
    pub fn differentiate(
        &mut self,
        stage: &LevelEquations,
        along: Along,
        out: &mut [f64],
    ) -> Result<bool, Error> {
        let program = self.branches[0].derivatives(&self.addresses, stage, along)?;
        Ok(program.run(&mut self.cells, out)?.is_none())
    }
}

#[cold]
fn non_finite(cells: &[f64], callee: Callee, row: usize, value: f64) -> Refusal {
    Refusal::Retry(Setback::non_finite(
        callee,
        cells[Addresses::TIME],
        row,
        None,
        value,
    ))
}

/// The residual of the current branch, for exact sensitivities and products. Its switches are
/// evaluated too, which lets the run locate them.
impl Model for Follower {
    fn residual<S: Scalar>(
        &self,
        t: S,
        y: &[S],
        yp: &[S],
        p: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let (addresses, branch) = (&self.addresses, &self.branches[0]);
        let mut run = || {
            let mut cells = memory::filled(S::default(), addresses.first_loose())?;
            cells[Addresses::TIME] = t;
            cells[addresses.y()].copy_from_slice(y);
            cells[addresses.yp()].copy_from_slice(yp);
            cells[addresses.p()].copy_from_slice(p);
            let loose = &self.cells[cells.len()..][..branch.transcript.loose().len()];
            memory::reserve(&mut cells, loose.len())?;
            cells.extend(loose.iter().map(|&value| S::from(value)));
            if branch.switches.len() > 0 {
                let mut sides = memory::filled(S::default(), branch.switches.len())?;
                branch.switches.run_on(&mut cells, &mut sides)?;
            }
            branch.residual.run_on(&mut cells, r)
        };
        run().map_err(|refused| OwnFailure(refused.into()).into())
    }
}
