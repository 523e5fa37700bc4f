//! Making a Krylov method answer for the error in y.
//!
//! SUNDIALS' methods stop when the residual is small, which says as much about the scale of the
//! equations, of time and of the preconditioner as about the error. So now and then the guard measures
//! the error that a solve has left. If that is large, or many have added up, it takes over until the next
//! restart, with a GMRES whose equations are divided by their measured gains. Until then it changes nothing.

use crate::autodiff::signed_scatter;
use crate::kernels::{Gmres, GmresGoal, Isa, Reached, norm};
use crate::memory::{self, OutOfMemory};
use crate::team::Team;

/// The error that a solve may leave, as a multiple of what IDA asks. That is two tolerances of y.
const SLACK: f64 = 120.0;
/// Errors beyond this multiple tend to have one sign, and so add up.
const NOTABLE: f64 = 2.0;
/// The most that they may add up to. That is forty tolerances of y.
const MAX_DEBT: f64 = 2400.0;
/// A measurement is trusted for this many solves, and until the falls of `cj` come to this factor.
/// Rises do not make up for them: steps collapse where the equations change.
const TRUSTED_SOLVES: u32 = 200;
const TRUSTED_FALL: f64 = 100.0;
/// This many failed solves in one step show a test that cannot be met. IDA gives up after ten.
const HOPELESS: u64 = 8;
/// So do failures over many steps, once their number times the factor by which the test is too strict
/// reaches this, and they near the limit on steps. Short of that, C IDA is slow but gets there.
const CRAWL: f64 = 2e7;

/// IDA's product and preconditioner.
pub(crate) trait KrylovOperators {
    /// `v` has a weighted length of 1, as a difference quotient needs.
    fn multiply(&mut self, v: &mut [f64]) -> Result<(), Interrupted>;
    fn precondition(&mut self, v: &mut [f64]) -> Result<(), Interrupted>;
}

/// A callback failed, or memory ran out.
pub(crate) struct Interrupted(pub Option<OutOfMemory>);

impl From<OutOfMemory> for Interrupted {
    fn from(refused: OutOfMemory) -> Self {
        Self(Some(refused))
    }
}

/// One linear system of Newton's method.
pub(crate) struct NewtonSystem<'s> {
    pub operators: &'s mut dyn KrylovOperators,
    pub b: &'s [f64],
    pub weights: &'s [f64],
    /// For the weighted length of the error.
    pub tolerance: f64,
    pub cj: f64,
    /// Whether to see it through the preconditioner.
    pub preconditioned: bool,
}

impl NewtonSystem<'_> {
    /// The product with `v`, where both are weighted and `v` has length 1.
    fn apply(&mut self, v: &[f64], product: &mut [f64]) -> Result<(), Interrupted> {
        combine(product, v.iter().zip(self.weights), |_, (v, weight)| {
            v / weight
        });
        self.operators.multiply(product)?;
        self.weigh(product)
    }

    fn weigh(&mut self, residual: &mut [f64]) -> Result<(), Interrupted> {
        if self.preconditioned {
            self.operators.precondition(residual)?;
        }
        combine(residual, self.weights, |r, weight| r * weight);
        Ok(())
    }
}

/// When the gains were measured, and what has happened since.
#[derive(Clone, Copy)]
struct Measurement {
    cj: f64,
    solves: u32,
    last_cj: f64,
    /// The product of the falls from each solve to the next.
    falls: f64,
}

impl Measurement {
    fn note_solve(&mut self, cj: f64) {
        self.solves = self.solves.saturating_add(1);
        self.falls *= fall(std::mem::replace(&mut self.last_cj, cj), cj);
    }

    fn is_recent(&self) -> bool {
        self.solves < TRUSTED_SOLVES && self.falls < TRUSTED_FALL
    }
}

#[derive(Default)]
pub(crate) struct KrylovGuard {
    pub in_charge: bool,
    /// The time at which it took over, until the run has taken note.
    pub news: Option<f64>,
    /// How far each equation moves when every variable moves by its tolerance.
    gains: Vec<f64>,
    measured: Option<Measurement>,
    /// The error for each unit of residual, at that measurement.
    amplification: f64,
    /// The sum of the notable errors since the restart, as multiples of what IDA asked.
    debt: f64,
    /// The solves that have failed: in all, and at one count of IDA's steps.
    failures: u64,
    failures_in_step: u64,
    failed_step: u64,
    /// The failures that a crawl may take.
    patience: u64,
    team: Team,
    gmres: Gmres,
    work: Vec<f64>,
}

impl KrylovGuard {
    pub fn new(step_limit: usize, team: Team) -> Self {
        let patience = (step_limit as u64 / 4).max(HOPELESS);
        Self {
            patience,
            team,
            ..Self::default()
        }
    }

    pub fn restart(&mut self) {
        (self.in_charge, self.measured, self.debt) = (false, None, 0.0);
        (self.failures, self.failures_in_step) = (0, 0);
    }

    /// Notes a solve that failed after so many steps, and tells whether its test cannot be met.
    pub fn is_hopeless(&mut self, steps: u64, cj: f64) -> bool {
        if std::mem::replace(&mut self.failed_step, steps) != steps {
            self.failures_in_step = 0;
        }
        self.failures_in_step += 1;
        self.failures += 1;
        // IDA will cut its step to a quarter, and that is no sign of other equations.
        (self.measured.iter_mut()).for_each(|then| then.falls = (0.25 * then.falls).max(0.25));
        let strictness = self
            .measured
            .map_or(0.0, |then| (self.amplification * fall(then.cj, cj)).recip());
        let crawls = self.failures >= self.patience && self.failures as f64 * strictness >= CRAWL;
        self.failures_in_step >= HOPELESS || crawls
    }

    /// Whether the last measurement shows that a solve which left this residual is good enough.
    pub fn vouches_for(&mut self, residual: f64, tolerance: f64, cj: f64) -> bool {
        // Amid failures, a residual of zero may be a breakdown.
        let is_exact = residual == 0.0 && self.failures == 0;
        let Some(then) = &mut self.measured else {
            return is_exact;
        };
        then.note_solve(cj);
        let excess = residual * self.amplification * fall(then.cj, cj) / tolerance;
        let debt = self.debt + if excess > NOTABLE { excess } else { 0.0 };
        let vouches = then.is_recent() && excess <= SLACK && debt <= MAX_DEBT;
        if vouches {
            self.debt = debt;
        }
        vouches || is_exact
    }

    /// Measures the error of the solution `x`, in a handful of products.
    pub fn accepts(
        &mut self,
        system: &mut NewtonSystem,
        x: &[f64],
        isa: Isa,
    ) -> Result<bool, Interrupted> {
        self.refresh_gains(system, 2, isa)?;
        let error = &mut self.work;
        memory::refill(error, x.iter().zip(system.weights).map(|(x, w)| x * w))?;
        let size = norm(isa, &self.team, error);
        if size.is_normal() {
            combine(error, x, |_, x| x / size);
            system.operators.multiply(error)?;
        } else {
            error.fill(0.0);
        }
        combine(error, system.b, |product, b| b - size * product);
        system.weigh(error)?;
        let residual = norm(isa, &self.team, error);
        combine(error, &self.gains, |r, gain| r / gain);
        let by_equation = norm(isa, &self.team, error);
        // The gains overlook a smooth error, which a few iterations bring out.
        let goal = GmresGoal {
            absolute: f64::INFINITY,
            relative: 1.0,
            iterations: 3,
        };
        let reached = solve_scaled(
            (&mut self.gmres, &self.team),
            system,
            &self.gains,
            error,
            goal,
            isa,
        )?;
        let error = by_equation.max(reached.solution_norm);
        // An equation that is at rest now may carry the next residual.
        let inverse_squares = self.gains.iter().map(|gain| gain.powi(-2));
        let weakness =
            (self.team.sum(inverse_squares.sum()) / self.team.global_len(x.len()) as f64).sqrt();
        self.amplification = weakness.max(error / residual);
        let excess = error / system.tolerance;
        // The debt is made of bounds, which a small error shows to be too high.
        self.debt = match excess > NOTABLE {
            true => self.debt + excess,
            false => 0.9 * self.debt,
        };
        Ok(excess <= SLACK && self.debt <= MAX_DEBT)
    }

    /// Solves in the place of SUNDIALS' method. Gives the iterations, and whether they converged.
    pub fn solve(
        &mut self,
        system: &mut NewtonSystem,
        x: &mut [f64],
        isa: Isa,
    ) -> Result<(usize, bool), Interrupted> {
        // Gains that serve as a preconditioner have to be steadier.
        self.refresh_gains(system, 6, isa)?;
        x.copy_from_slice(system.b);
        system.weigh(x)?;
        combine(x, &self.gains, |r, gain| r / gain);
        let goal = GmresGoal {
            absolute: system.tolerance,
            relative: 0.1,
            iterations: 100,
        };
        let reached = solve_scaled(
            (&mut self.gmres, &self.team),
            system,
            &self.gains,
            x,
            goal,
            isa,
        )?;
        combine(x, system.weights, |x, weight| x / weight);
        (self.measured.iter_mut()).for_each(|then| then.note_solve(system.cj));
        Ok((reached.iterations, reached.error <= system.tolerance))
    }

    /// A single process can go on without the guard's memory, but one rank of several cannot.
    pub fn excuse(&self, Interrupted(refused): Interrupted) {
        if let Some(refused) = refused {
            self.team.give_up(Some(&refused.into()));
        }
    }

    pub fn take_over(&mut self, t: f64) {
        (self.in_charge, self.news, self.measured) = (true, Some(t), None);
    }

    /// Measures the gains along `draws` random directions, unless they are fresh.
    fn refresh_gains(
        &mut self,
        system: &mut NewtonSystem,
        draws: u32,
        isa: Isa,
    ) -> Result<(), Interrupted> {
        let is_fresh = |then: Measurement| {
            then.is_recent()
                && (then.cj == system.cj || (0.25..4.0).contains(&(then.cj / system.cj)))
        };
        if self.measured.is_some_and(is_fresh) {
            return Ok(());
        }
        self.measured = None;
        let (n, first, product) = (system.b.len(), self.team.first(), &mut self.work);
        memory::refill_with_zeros(&mut self.gains, n)?;
        memory::refill_with_zeros(product, n)?;
        for draw in 0..draws {
            let shares = product.iter_mut().enumerate();
            isa.run(
                #[inline(always)]
                || {
                    for (j, share) in shares {
                        *share = signed_scatter(first + j, draw);
                    }
                },
            );
            let size = norm(isa, &self.team, product);
            combine(product, system.weights, |share, weight| {
                share / (size * weight)
            });
            system.operators.multiply(product)?;
            system.weigh(product)?;
            combine(&mut self.gains, &*product, |gain, moved| {
                gain.max(size * moved.abs())
            });
        }
        // An equation that nothing moves is left as it is.
        (self.gains.iter_mut().filter(|gain| !gain.is_normal())).for_each(|gain| *gain = 1.0);
        self.measured = Some(Measurement {
            cj: system.cj,
            solves: 0,
            last_cj: system.cj,
            falls: 1.0,
        });
        Ok(())
    }
}

/// The most by which a gain can have fallen since `cj` was `then`.
fn fall(then: f64, cj: f64) -> f64 {
    (then / cj).abs().max(1.0)
}

fn solve_scaled(
    (gmres, team): (&mut Gmres, &Team),
    system: &mut NewtonSystem,
    gains: &[f64],
    x: &mut [f64],
    goal: GmresGoal,
    isa: Isa,
) -> Result<Reached, Interrupted> {
    gmres.solve(isa, team, x, goal, |v, product| {
        system.apply(v, product)?;
        combine(product, gains, |product, gain| product / gain);
        Ok(())
    })
}

#[inline]
fn combine<T>(
    values: &mut [f64],
    others: impl IntoIterator<Item = T>,
    new: impl Fn(f64, T) -> f64,
) {
    for (value, other) in values.iter_mut().zip(others) {
        *value = new(*value, other);
    }
}
