//! Random solvers whose callbacks misbehave, for `random_calls`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use sundials_ida::anyhow::{Result, bail};
use sundials_ida::{
    Action, Builder, CancelToken, Constraint, Direction, Event, Ida, InitCond, Kernels, LinSolver,
    Model, Recoverable, Scalar,
};

use crate::common::checks::{KERNELS, direct_solvers, inject_panic, krylov_solvers};

/// A sequence that calls back more often than this counts as a hang.
pub const MAX_CALLS: u64 = 3_000_000;

const HOSTILE: [f64; 16] = [
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::MAX,
    f64::MIN,
    f64::MIN_POSITIVE,
    5e-324,
    0.0,
    -0.0,
    -1.0,
    1e-290,
    1e-160,
    1e-17,
    1e17,
    1e160,
    -1e299,
];

/// Picks values that are mostly sensible.
pub struct Chooser {
    pub rng: Rng,
    /// One value in this many is hostile.
    rarity: u32,
}

impl Chooser {
    pub fn new(mut rng: Rng) -> Self {
        let rarity = [8, 30, 100, u32::MAX][rng.usize(..4)];
        Self { rng, rarity }
    }

    fn fork(&mut self) -> Self {
        Self {
            rng: self.rng.fork(),
            rarity: self.rarity,
        }
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, values: &[T]) -> T {
        values[self.rng.usize(..values.len())].clone()
    }

    pub fn float(&mut self, low: f64, high: f64) -> f64 {
        match self.one_in(self.rarity) {
            true => self.pick(&HOSTILE),
            false => low + (high - low) * self.rng.f64(),
        }
    }

    pub fn tolerance(&mut self) -> f64 {
        self.float(1e-5, 1e-2)
    }

    /// `usual`, or a small number that is wrong.
    pub fn count(&mut self, usual: usize) -> usize {
        if self.one_in(self.rarity) {
            self.rng.usize(..usual + 3)
        } else {
            usual
        }
    }

    fn index(&mut self, below: usize) -> usize {
        match self.one_in(self.rarity) {
            true => self.pick(&[0, below, 1 << 31, 1 << 61, usize::MAX]),
            false => self.rng.usize(..below),
        }
    }

    pub fn floats(&mut self, len: usize, low: f64, high: f64) -> Vec<f64> {
        (0..self.count(len))
            .map(|_| self.float(low, high))
            .collect()
    }

    pub fn spoil(&mut self, values: &mut [f64]) {
        if !values.is_empty() && self.one_in(self.rarity) {
            values[self.rng.usize(..values.len())] = self.pick(&HOSTILE);
        }
    }
}

/// Counts the calls of all callbacks, and makes some of them go wrong.
pub struct Saboteur {
    calls: AtomicU64,
    /// The first call, the number of calls, and what happens in them.
    faults: Vec<(u64, u64, u8)>,
    value: f64,
    pub token: CancelToken,
}

impl Saboteur {
    pub fn new(choose: &mut Chooser) -> Arc<Self> {
        let faults = (0..choose.rng.usize(..4)).map(|_| {
            let reach = choose.pick(&[10, 60, 300]);
            (
                choose.rng.u64(..reach),
                choose.pick(&[1, 1, 1, 3, 30, u64::MAX]),
                choose.rng.u8(..8),
            )
        });
        Arc::new(Self {
            faults: faults.collect(),
            calls: AtomicU64::new(0),
            value: choose.pick(&HOSTILE),
            token: CancelToken::new(),
        })
    }

    /// Ends a callback that has written `output`.
    pub fn strike<S: Scalar>(&self, output: &mut [S]) -> Result<()> {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        assert!(call < MAX_CALLS, "the work is not bounded");
        let mut faults = self.faults.iter();
        let Some(&(_, _, fault)) = faults
            .find(|(first, count, _)| call.checked_sub(*first).is_some_and(|past| past < *count))
        else {
            return Ok(());
        };
        match (fault, output.last_mut()) {
            (0, _) => bail!("a fatal failure"),
            (1, _) => inject_panic(),
            (2, _) => self.token.cancel(),
            (3 | 4, Some(last)) => *last = S::from(f64::NAN),
            (5, Some(last)) => *last = S::from(self.value),
            _ => bail!(Recoverable),
        }
        Ok(())
    }
}

/// A chain of decays, of any length, whose last variable may be algebraic.
pub struct Plant {
    pub saboteur: Arc<Saboteur>,
    pub forcing: f64,
    algebraic: bool,
}

impl Plant {
    fn is_algebraic(&self, index: usize, n: usize) -> bool {
        self.algebraic && index > 0 && index == n - 1
    }

    pub fn consistent_start(&self, n: usize) -> (Vec<f64>, Vec<f64>) {
        let rate = |i| if i == 0 { self.forcing - 1.0 } else { 0.0 };
        (vec![1.0; n], (0..n).map(rate).collect())
    }
}

impl Model for Plant {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + p.iter().product::<S>() * y[0] - self.forcing;
        for i in 1..y.len() {
            r[i] = y[i] - y[i - 1] * y[i - 1];
            if !self.is_algebraic(i, y.len()) {
                r[i] += yp[i];
            }
        }
        self.saboteur.strike(r)
    }
}

pub fn roots(
    saboteur: &Arc<Saboteur>,
    choose: &mut Chooser,
) -> impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> Result<()> + Send + use<> {
    let (saboteur, shape, scale) = (
        Arc::clone(saboteur),
        choose.rng.usize(..8),
        choose.float(1.0, 1.0),
    );
    move |t, y, _yp, g| {
        for (k, g) in g.iter_mut().enumerate() {
            *g = scale
                * match (shape + k) % 8 {
                    0 => t.abs() - 0.125,
                    1 => f64::from(t.abs() <= 0.125),
                    2 => (40.0 * t).sin(),
                    3 => (y[0] - 0.9).max(0.0),
                    4 => 0.0,
                    _ => (y[0] - 1.0).abs() - 0.05,
                };
        }
        saboteur.strike(g)
    }
}

fn handler(
    direction: f64,
    choose: &mut Chooser,
) -> impl FnMut(&mut Event<'_, Plant>) -> Result<Action> + Send + use<> {
    let mut choose = choose.fork();
    move |event| {
        match choose.rng.u8(..12) {
            0 => event.y_mut()[0] = choose.float(0.5, 1.5),
            1 => event.y_mut().iter_mut().for_each(|y| *y *= 1.0),
            2 => event.ydot_mut()[0] *= choose.float(-1.0, 1.0),
            3 => event.params_mut().fill(choose.float(-1.0, 2.0)),
            4 => event.restart(),
            5 => event.set_tstop(event.t() + direction * choose.float(0.0, 0.1)),
            6 => event.set_tstop(None),
            7 => event.set_tolerances(choose.tolerance(), choose.tolerance()),
            8 => event.data_mut().forcing = choose.float(0.0, 3.0),
            _ => {}
        }
        event.data().saboteur.strike::<f64>(&mut [])?;
        Ok(if choose.one_in(8) {
            Action::Stop
        } else {
            Action::Continue
        })
    }
}

type Draft = Builder<'static, Plant>;

pub fn builder(n: usize, direction: f64, saboteur: &Arc<Saboteur>, choose: &mut Chooser) -> Draft {
    let plant = Plant {
        saboteur: Arc::clone(saboteur),
        forcing: 0.0,
        algebraic: choose.rng.bool(),
    };
    let algebraic = plant.is_algebraic(n - 1, n).then_some(n - 1);
    let mut draft = match choose.rng.u8(..5) {
        0 | 1 => Ida::autodiff(plant)
            .params(choose.floats(2, 1.0, 1.0))
            .sensitivities(choose.one_in(3)),
        2 => {
            let masses: Vec<_> = (0..n)
                .map(|i| {
                    (
                        format!("x{i}"),
                        if algebraic == Some(i) {
                            0.0
                        } else {
                            choose.float(1.0, 1.0)
                        },
                    )
                })
                .collect();
            Ida::mass_form_with(plant, &masses, |plant, t, y, f| {
                plant.residual(t, y, &[0.0; 32], &[], f)?;
                f.iter_mut().for_each(|f| *f = -*f);
                Ok(())
            })
        }
        _ => Ida::builder_with(plant, |plant, t, y, yp, r| plant.residual(t, y, yp, &[], r)),
    };
    draft = draft
        .algebraic_vars_idx(algebraic)
        .rtol(choose.tolerance())
        .atol(choose.tolerance())
        .max_steps(choose.count(40))
        .max_events(30);
    draft = linear_algebra(draft, n, choose);
    if choose.rng.bool() {
        draft = draft
            .rootfn(choose.count(2), roots(saboteur, choose))
            .onroot(handler(direction, choose));
        if choose.one_in(4) {
            let directions = [None, Some(Direction::Rising), Some(Direction::Falling)];
            draft = draft.root_directions([choose.pick(&directions), choose.pick(&directions)]);
        }
    }
    for _ in 0..choose.rng.usize(..7) {
        draft = option(draft, n, direction, choose);
    }
    draft
}

fn option(draft: Draft, n: usize, direction: f64, choose: &mut Chooser) -> Draft {
    let saboteur = Arc::clone(&draft.data().saboteur);
    match choose.rng.u8(..32) {
        0 => draft.atol_vec(choose.floats(n, 1e-5, 1e-3)),
        1 => draft.order(choose.index(5).saturating_add(1)),
        2 => draft.first_step_size(choose.float(1e-4, 0.5)),
        3 => draft.max_step_size(choose.float(0.02, 1.0)),
        4 => draft.min_step_size(choose.float(1e-9, 1e-4)),
        5 => draft.max_nonlin_iters(choose.index(8)),
        6 => draft.max_conv_fails(choose.index(20)),
        7 => draft.max_err_test_fails(choose.index(20)),
        8 => draft.nonlin_conv_coef(choose.float(0.01, 1.0)),
        9 => draft.names((0..choose.count(n)).map(|i| i.to_string())),
        10 => draft
            .algebraic_vars_idx([choose.index(n)])
            .exclude_algvar_from_error(choose.rng.bool()),
        11..14 => {
            draft.compute_initcond(choose.pick(&[InitCond::Yp0, InitCond::Yp0, InitCond::Y0]))
        }
        14 => draft.compute_initcond_t0(choose.float(-1.0, 1.0)),
        15 => draft.constraints([(
            choose.index(n),
            choose.pick(&[Constraint::NonNegative, Constraint::Positive]),
        )]),
        16 => draft.tstop(direction * choose.float(0.125, 0.125)),
        17..20 => draft
            .stop_times([0.125, 0.25, choose.float(0.0, 0.5)].map(|t| direction * t))
            .ontstop(handler(direction, choose)),
        20 | 21 => draft.initial_sensitivities([choose.index(n)]),
        22 | 23 => draft.quadratures_with(choose.count(2), |plant, _t, y, _yp, q| {
            q.fill(y[0]);
            plant.saboteur.strike(q)
        }),
        24 => draft
            .quadrature_atol(choose.tolerance())
            .checkpoint_steps(choose.index(10)),
        25 | 26 => draft.dense_output(true),
        27 => draft.diagnose(false),
        28 => draft
            .max_matrix_bytes(choose.index(5000))
            .max_output_bytes(choose.index(2000)),
        29 => draft.progress(move |_| saboteur.strike::<f64>(&mut [])),
        30 => draft.err_handler(move |_| saboteur.strike::<f64>(&mut [])),
        _ if choose.one_in(4) => draft.param_scales(choose.floats(2, 0.1, 10.0)),
        _ => draft,
    }
}

fn linear_algebra(draft: Draft, n: usize, choose: &mut Chooser) -> Draft {
    let kernels = choose.pick(&KERNELS);
    if choose.one_in(3) {
        return krylov(draft.kernels(kernels), choose);
    }
    let mut solvers = direct_solvers();
    solvers.truncate(if kernels == Kernels::Stock { 2 } else { 4 });
    solvers.push(LinSolver::band(choose.index(3), choose.index(3)));
    let draft = draft.kernels(kernels).linsolver(choose.pick(&solvers));
    let stray = choose
        .one_in(20)
        .then(|| [choose.index(n), choose.index(n)]);
    match choose.rng.u8(..5) {
        0 => draft.sparsity((0..n).map(|i| (i, choose.index(n)))),
        1 | 2 => draft.jacfn_with(move |plant, _t, y, _yp, _res, cj, jac| {
            for i in 0..y.len() {
                jac[[i, i]] = 1.0
                    + if plant.is_algebraic(i, y.len()) {
                        0.0
                    } else {
                        cj
                    };
                if i > 0 {
                    jac[[i, i - 1]] = -2.0 * y[i - 1];
                }
            }
            stray.into_iter().for_each(|entry| jac[entry] += 1e-3);
            plant
                .saboteur
                .strike(std::slice::from_mut(&mut jac[[0, 0]]))
        }),
        _ => draft,
    }
}

fn krylov(mut draft: Draft, choose: &mut Chooser) -> Draft {
    let mut solver = choose.pick(&krylov_solvers());
    if choose.one_in(3) {
        solver = solver.maxl(choose.index(8));
    }
    if choose.one_in(10) {
        solver = solver.max_restarts(choose.index(3));
    }
    match choose.rng.u8(..4) {
        0 => {
            solver = solver
                .band_preconditioner(choose.index(3), choose.index(3))
                .difference_band(choose.index(3), choose.index(3))
        }
        1 | 2 => {
            draft = draft
                .prec_setupfn(|plant, _at| plant.saboteur.strike::<f64>(&mut []))
                .prec_solvefn(|plant, at, r, z| {
                    z.iter_mut()
                        .zip(r)
                        .for_each(|(z, r)| *z = r / (1.0 + at.cj));
                    plant.saboteur.strike(z)
                });
        }
        _ => {}
    }
    if choose.one_in(3) {
        draft = draft
            .jac_times_setupfn(|plant, _at| plant.saboteur.strike::<f64>(&mut []))
            .jac_times_vecfn(|plant, at, v, jv| {
                for i in 0..v.len() {
                    let own = 1.0
                        + if plant.is_algebraic(i, v.len()) {
                            0.0
                        } else {
                            at.cj
                        };
                    jv[i] = own * v[i] - i.checked_sub(1).map_or(0.0, |j| 2.0 * at.y[j] * v[j]);
                }
                plant.saboteur.strike(jv)
            });
    }
    draft.linsolver(solver)
}
