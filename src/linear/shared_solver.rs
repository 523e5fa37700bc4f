//! Solving with a matrix whose rows are spread over ranks: GMRES, preconditioned by factors of each rank's
//! own block, which reach across the cuts if they are incomplete. The columns after that block belong to
//! its ghosts.

use crate::error::Error;
use crate::kernels::{FactorError, GmresGoal, GmresSeries, Ilu, PatternLu};
use crate::memory;
use crate::problem::Options;
use crate::results::Stats;
use crate::structure::{Pattern, SparseMatrix};
use crate::team::Team;

#[derive(Default)]
pub(super) struct SharedSolver {
    /// With the entries of the pattern that they were made for.
    factors: Option<(RankFactors, usize)>,
    /// Whether all ranks have factors.
    is_sound: bool,
    /// Whether a block was singular, on this rank and then on any.
    is_shifted: bool,
    /// GMRES has failed, so the blocks get complete factors where those fit.
    patient: bool,
    gmres: GmresSeries,
    /// Whether all ranks have room for its guesses.
    may_guess: bool,
    /// The error allowed in each unknown and ghost.
    sizes: Vec<f64>,
}

enum RankFactors {
    Incomplete(Box<Ilu>),
    Complete(Box<Block>),
}

/// Complete factors ignore the cuts. But their rank makes each [`Team::fetch`] that an [`Ilu`] would.
struct Block {
    lu: PatternLu,
    pattern: Pattern,
    ghosts: Vec<f64>,
}

impl SharedSolver {
    /// `size(j)` is the error allowed in unknown `j`. Fails on all ranks if one has no factors.
    pub fn factor(
        &mut self,
        matrix: &SparseMatrix,
        size: &dyn Fn(usize) -> f64,
        options: &Options,
    ) -> Result<(), FactorError> {
        let (pattern, team) = (&matrix.pattern, &options.team);
        let [entries, with_guesses] =
            GmresSeries::VECTORS.map(|vectors| Ilu::entries(pattern) + vectors * pattern.dim());
        if entries > options.limits.matrix_entries() {
            return Err(FactorError::TooLarge { entries });
        }
        self.may_guess = team.all(with_guesses <= options.limits.matrix_entries());
        let sizes = (0..pattern.dim() - team.ghosts()).map(|j| size(j).max(f64::MIN_POSITIVE));
        team.extend(sizes, &mut self.sizes)?;
        self.factor_blocks(matrix, options)
    }

    fn factor_blocks(
        &mut self,
        matrix: &SparseMatrix,
        options: &Options,
    ) -> Result<(), FactorError> {
        (self.is_sound, self.is_shifted) = (false, false);
        self.gmres.begin(self.may_guess);
        self.factors
            .take_if(|(_, len)| *len != matrix.pattern.len());
        let is_complete = matches!(self.factors, Some((RankFactors::Complete(..), _)));
        let is_sound = match self.patient || is_complete {
            true => self.complete(matrix, options)? || self.incomplete(matrix, options)?,
            false => self.incomplete(matrix, options)? || self.complete(matrix, options)?,
        };
        self.is_sound = options.team.all(is_sound);
        self.is_shifted = options.team.any(self.is_shifted);
        match self.factors.as_mut().filter(|_| self.is_sound) {
            Some((RankFactors::Incomplete(ilu), _)) => ilu.join(matrix),
            Some((RankFactors::Complete(block), _)) => {
                let upper_sums = memory::filled(0.0, block.pattern.dim())?;
                options.team.fetch(&upper_sums, &mut block.ghosts);
            }
            None => return Err(FactorError::Singular),
        }
        Ok(())
    }

    fn incomplete(
        &mut self,
        matrix: &SparseMatrix,
        options: &Options,
    ) -> Result<bool, FactorError> {
        let mut ilu = match self.factors.take() {
            Some((RankFactors::Incomplete(ilu), _)) => ilu,
            _ => Box::new(Ilu::new(&matrix.pattern, options.isa, &options.team)?),
        };
        let is_sound = ilu.factor(matrix, |j| self.sizes[j]);
        self.factors = Some((RankFactors::Incomplete(ilu), matrix.pattern.len()));
        Ok(is_sound)
    }

    /// Gives `false` if the block has no factors that fit.
    fn complete(&mut self, matrix: &SparseMatrix, options: &Options) -> Result<bool, FactorError> {
        /// A block can be singular where the whole is not. Its diagonal then gets this share of each row.
        const SHIFT: f64 = 1e-6;
        let n = matrix.pattern.dim() - options.team.ghosts();
        let (mut lu, pattern) = match self.factors.take() {
            Some((RankFactors::Complete(block), _)) => (block.lu, block.pattern),
            _ => {
                let own = matrix.pattern.entries().filter(|&(i, j)| i < n && j < n);
                let lu = PatternLu::new(false, options.isa, options.limits.matrix_entries());
                (
                    lu,
                    Pattern::from_entries(n, own.chain((0..n).map(|i| (i, i))))?,
                )
            }
        };
        let mut block = SparseMatrix::from_fn(pattern, |i, j| matrix.get(i, j))?;
        let mut factored = lu.factor(&block);
        if let Err(FactorError::Singular) = factored {
            self.is_shifted = true;
            let mut rows = Vec::new();
            matrix.multiply(|j| self.sizes[j], &mut rows)?;
            for (i, [_, size]) in rows[..n].iter().enumerate() {
                let diagonal = block.pattern.position(i, i).expect("it has been added");
                block.values[diagonal] += SHIFT * size / self.sizes[i];
            }
            factored = lu.factor(&block);
        }
        match factored {
            Ok(()) => {
                let (pattern, ghosts) =
                    (block.pattern, memory::filled(0.0, options.team.ghosts())?);
                let block = Box::new(Block {
                    lu,
                    pattern,
                    ghosts,
                });
                self.factors = Some((RankFactors::Complete(block), matrix.pattern.len()));
            }
            Err(FactorError::Singular | FactorError::TooLarge { .. }) => return Ok(false),
            Err(refused) => return Err(refused),
        }
        Ok(true)
    }

    /// Solves with the `matrix` last factored. Gives `false` if it cannot.
    pub fn solve(
        &mut self,
        matrix: &SparseMatrix,
        (b, x): (&[f64], &mut [f64]),
        goal: GmresGoal,
        options: &Options,
        stats: &mut Stats,
    ) -> Result<bool, Error> {
        let Some((factors, _)) = self.factors.as_mut().filter(|_| self.is_sound) else {
            return Ok(false);
        };
        let (team, sizes) = (&options.team, &self.sizes);
        // Through a block that is almost singular, a residual says little until it is minute.
        let relative = if self.is_shifted {
            1e-12
        } else {
            goal.relative
        };
        let aim = GmresGoal { relative, ..goal };
        factors.enter(team, b, sizes, x);
        let reached = (self.gmres).solve::<Error>(options.isa, team, x, aim, |v, product| {
            options.interrupt.check()?;
            factors.apply(team, matrix, sizes, v, product)
        })?;
        team.check()?;
        x.iter_mut().zip(sizes).for_each(|(x, size)| *x *= size);
        stats.lin_iters += reached.iterations as u64;
        stats.prec_solves += reached.iterations as u64 + 1;
        if reached.error <= goal.relative * reached.solution_norm {
            return Ok(true);
        }
        stats.lin_conv_fails += 1;
        if std::mem::replace(&mut self.patient, true) {
            return Ok(false);
        }
        match self.factor_blocks(matrix, options) {
            Err(FactorError::OutOfMemory(refused)) => Err(refused.into()),
            _ => self.solve(matrix, (b, x), goal, options, stats),
        }
    }
}

/// GMRES sees the unknowns in units of their `sizes`, and the equations through the factors.
impl RankFactors {
    fn enter(&mut self, team: &Team, b: &[f64], sizes: &[f64], x: &mut [f64]) {
        match self {
            Self::Incomplete(ilu) => ilu.enter(b, x),
            Self::Complete(block) => {
                block.lu.solve(b, x);
                x.iter_mut().zip(sizes).for_each(|(x, size)| *x /= size);
                (0..2).for_each(|_| team.fetch(x, &mut block.ghosts));
            }
        }
    }

    fn apply(
        &mut self,
        team: &Team,
        matrix: &SparseMatrix,
        sizes: &[f64],
        v: &[f64],
        product: &mut [f64],
    ) -> Result<(), Error> {
        let ghosts = match self {
            Self::Incomplete(ilu) => {
                ilu.apply(v, product);
                return Ok(());
            }
            Self::Complete(block) => &mut block.ghosts,
        };
        team.fetch(v, ghosts);
        let mut b = memory::filled(0.0, sizes.len())?;
        for (j, (v, size)) in v.iter().chain(&*ghosts).zip(sizes).enumerate() {
            matrix
                .column(j)
                .for_each(|(i, value)| b[i] += value * size * v);
        }
        self.enter(team, &b[..v.len()], sizes, product);
        Ok(())
    }
}
