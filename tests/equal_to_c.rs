//! The promise of equal numbers: every output, event and counter is that of the plain C driver, on
//! the tuned, the portable and the stock kernels.
#![cfg(feature = "_c-problems")]

mod common;

use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{
    Action, Builder, Constraint, Direction, Flag, Ida, InitCond, LinSolver, Solution,
};

use crate::common::problems::{Chain, Classic, MeanField, Pendulum, Robertson, even_times};
use crate::common::twins::{equal_to_driver, equal_to_twin};

#[test]
fn robertson() {
    let (times, start) = (Robertson.times(), Robertson.start());
    equal_to_twin(
        CProblem::robertson(),
        || Robertson.closure(),
        &times,
        &start,
    );
    let in_full = || {
        (Robertson.closure().jacfn(Robertson::jacobian))
            .atol_vec([1e-8, 1e-12, 1e-7])
            .rootfn(2, Robertson::roots)
            .onroot(|_| Action::Continue)
    };
    let solution = equal_to_twin(CProblem::robertson(), in_full, &times, &start);
    assert_eq!(solution.roots.t.len(), 1);
}

#[test]
fn double_pendulum() {
    let with_roots =
        |form: Pendulum| (form.closure().rootfn(1, Pendulum::roots)).onroot(|_| Action::Continue);
    let (first, second) = (Pendulum::Index1, Pendulum::Index2);
    let times = first.times();
    let mut guess = first.start();
    guess[0][8] = 1.0;
    guess[1].fill(0.0);
    let corrected = || {
        with_roots(first)
            .jacfn(Pendulum::jacobian)
            .compute_initcond(InitCond::Yp0)
    };
    for solution in [
        equal_to_twin(
            CProblem::pendulum_index1(),
            || with_roots(first),
            &times,
            &first.start(),
        ),
        equal_to_twin(CProblem::pendulum_index1(), corrected, &times, &guess),
        equal_to_twin(
            CProblem::pendulum_index2(),
            || with_roots(second),
            &times,
            &second.start(),
        ),
    ] {
        assert!(solution.roots.t.len() >= 3);
    }
}

#[test]
fn chain_of_twenty_links() {
    let chain = Chain { links: 20 };
    equal_to_twin(
        CProblem::chain(20),
        || chain.closure(),
        &chain.times(),
        &chain.start(),
    );
}

/// The kernels are specialised by length, and the factorisations by size and fill.
#[test]
fn every_small_size_on_every_solver() {
    for n in (1..=20).chain([23, 31, 32, 33, 47, 64, 65, 130]) {
        let problem = MeanField::new(n);
        let (times, start) = (even_times(0.5, 3), problem.start());
        for linsolver in [
            LinSolver::dense(),
            LinSolver::band(n / 2, n),
            LinSolver::spgmr().band_preconditioner(1, 2),
        ] {
            let builder = || problem.closure().rtol(1e-4).linsolver(linsolver.clone());
            equal_to_twin(CProblem::mean_field(n), builder, &times, &start);
        }
    }
}

/// A short basis leaves solves unconverged, and one as long as the system ends in cancellation.
#[test]
fn gmres_with_any_length_of_basis() {
    let (mut iterations, mut failures) = (0, 0);
    for (n, seed) in (1..=7).flat_map(|n| (0..4).map(move |seed| (n, seed))) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let stiffness: Vec<f64> = (0..n).map(|_| 10_f64.powi(rng.i32(0..3))).collect();
        let start = [vec![0.0; n], vec![0.0; n]];
        for maxl in [1, 2, 3, n] {
            let builder = || {
                let stiffness = stiffness.clone();
                let cascade = Ida::builder(move |t, y, yp, r| {
                    for (i, r) in r.iter_mut().enumerate() {
                        let inflow = if i == 0 { t.sin() } else { y[i - 1] };
                        *r = yp[i] + stiffness[i] * (y[i] - inflow);
                    }
                });
                (cascade.rtol(1e-3).atol(1e-6).max_steps(100_000))
                    .linsolver(LinSolver::spgmr().maxl(maxl))
            };
            let stats = equal_to_driver(builder, &[0.0, 1.0, 3.0], &start).stats;
            iterations += stats.lin_iters;
            failures += stats.lin_conv_fails;
        }
    }
    assert!(
        iterations > 10_000 && failures > 1000,
        "{iterations}, {failures}"
    );
}

#[test]
fn every_short_chain_dense_and_banded() {
    for links in 1..=7 {
        let chain = Chain { links };
        for linsolver in [LinSolver::dense(), LinSolver::band(14, 9)] {
            let builder = || chain.closure().linsolver(linsolver.clone());
            equal_to_twin(
                CProblem::chain(links),
                builder,
                &even_times(1.0, 4),
                &chain.start(),
            );
        }
    }
}

type Setting = fn(Builder<'static>) -> Builder<'static>;

#[test]
fn each_step_and_newton_option() {
    let run = |setting: Setting| {
        equal_to_driver(
            || setting(Robertson.closure().max_steps(100_000)),
            &[0.0, 1.0, 1e4],
            &Robertson.start(),
        )
    };
    let usual = run(|builder| builder);
    let settings: [Setting; 8] = [
        |builder| builder.order(2),
        |builder| builder.first_step_size(1e-7),
        |builder| builder.max_step_size(30.0),
        |builder| builder.min_step_size(1e-6).first_step_size(1e-6).atol(1e-6),
        |builder| builder.max_nonlin_iters(2),
        |builder| builder.nonlin_conv_coef(0.01),
        |builder| builder.atol_vec([1e-4, 1e-12, 1e-5]),
        |builder| {
            builder
                .algebraic_vars_idx([2])
                .exclude_algvar_from_error(true)
        },
    ];
    for (index, setting) in settings.into_iter().enumerate() {
        assert_ne!(
            run(setting).values,
            usual.values,
            "setting {index} had no effect"
        );
    }
}

/// x' = v, v' = -x, 0 = z - x².
fn oscillator() -> Builder<'static> {
    Ida::builder(|_t, y, yp, r| {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] + y[0];
        r[2] = y[2] - y[0] * y[0];
    })
    .atol(1e-8)
    .algebraic_vars_idx([2])
}

/// Runs from x = 1 at rest, once forward and once backward. `builder` gets the sign of time.
#[track_caller]
fn both_ways(builder: impl Fn(f64) -> Builder<'static>, times: &[f64]) -> [Solution; 2] {
    let start = [vec![1.0, 0.0, 1.0], vec![0.0, -1.0, 0.0]];
    [1.0, -1.0].map(|sign| {
        let times: Vec<f64> = times.iter().map(|t| sign * t).collect();
        equal_to_driver(|| builder(sign), &times, &start)
    })
}

#[test]
fn first_steps_and_corrections_follow_the_direction() {
    let builder = |_| {
        oscillator()
            .first_step_size(1e-5)
            .compute_initcond(InitCond::Yp0)
            .compute_initcond_t0(0.3)
    };
    let [forward, backward] = both_ways(builder, &[0.0, 1.0, 2.0]);
    assert_eq!(
        [forward.stats.initial_step, backward.stats.initial_step],
        [1e-5, -1e-5]
    );
}

#[test]
fn repeated_and_indistinguishable_times() {
    let times = [1.0, 1.0, 1.0 + f64::EPSILON, 2.0, 2.0, 3.0, 3.0];
    for solution in both_ways(|_| oscillator(), &times) {
        assert_eq!(solution.values.t.len(), times.len());
    }
}

#[test]
fn sign_constraints() {
    let start = [vec![1.0], vec![-20.0]];
    let decay = || {
        Ida::builder(|_t, y, yp, r| r[0] = yp[0] + 20.0 * y[0])
            .rtol(1e-2)
            .atol(1e-2)
    };
    let times = even_times(5.0, 10);
    let free = equal_to_driver(decay, &times, &start);
    for constraint in [Constraint::NonNegative, Constraint::Positive] {
        let held = equal_to_driver(|| decay().constraints([(0, constraint)]), &times, &start);
        assert_ne!(held.values, free.values);
    }
}

#[test]
fn stop_times_listed_single_and_from_handlers() {
    let builder = |sign: f64| {
        let listed = [-1.0, 0.0, 0.3, 1.0, 1.0, 2.5, 4.0, 9.0].map(|t| sign * t);
        oscillator()
            .stop_times(listed)
            .tstop(sign * 0.7)
            .ontstop(move |event| {
                match event.t() * sign {
                    0.7 => event.set_tstop(sign * 1.5),
                    1.5 => event.set_tstop(sign * 3.0),
                    2.5 => event.set_tstop(None),
                    1.0 => event.restart(),
                    _ => {}
                }
                Action::Continue
            })
    };
    for solution in both_ways(builder, &[0.0, 1.0, 1.0, 2.0, 4.0]) {
        assert_eq!(
            solution.tstop.t.abs().to_vec(),
            [0.3, 0.7, 1.0, 1.5, 2.5, 4.0]
        );
        assert_eq!(solution.flag, Flag::TstopReturn);
    }
}

#[test]
fn an_event_without_a_handler_ends_the_run() {
    let [at_stop, _] = both_ways(|sign| oscillator().tstop(sign * 1.5), &[0.0, 1.0, 2.0]);
    assert_eq!(
        (at_stop.flag, at_stop.values.t.len()),
        (Flag::TstopReturn, 2)
    );
    let [at_root, _] = both_ways(
        |_| oscillator().rootfn(1, |_, y, _, g| g[0] = y[0]),
        &[0.0, 1.0, 2.0],
    );
    assert_eq!(
        (at_root.flag, at_root.values.t.len()),
        (Flag::RootReturn, 2)
    );
}

#[test]
fn roots_on_output_times_and_stop_times() {
    for restart in [false, true] {
        let go_on = move |event: &mut sundials_ida::Event<'_>| {
            if restart {
                event.restart();
            }
            Action::Continue
        };
        let builder = |sign: f64| {
            oscillator()
                .rootfn(3, move |t, _, _, g| {
                    (0..3).for_each(|i| g[i] = sign * t - (i + 1) as f64)
                })
                .stop_times([sign * 2.0, sign * 3.0])
                .onroot(go_on)
                .ontstop(go_on)
        };
        for solution in both_ways(builder, &[0.0, 1.0, 3.0]) {
            assert_eq!([solution.roots.t.len(), solution.tstop.t.len()], [3, 2]);
        }
    }
}

#[test]
fn a_handler_changes_the_tolerances_and_stops_within_the_step() {
    let builder = |sign: f64| {
        oscillator()
            .rootfn(1, |_, y, _, g| g[0] = y[0])
            .root_directions([Some(Direction::Falling)])
            .onroot(move |event| {
                event.set_tolerances(1e-5, 1e-6);
                event.set_tstop(event.t() + sign * 1e-6);
                Action::Continue
            })
            .ontstop(|_| Action::Continue)
    };
    for solution in both_ways(builder, &[0.0, 4.0, 9.0]) {
        assert_eq!([solution.roots.t.len(), solution.tstop.t.len()], [2, 2]);
        assert!(solution.stats.restarts > 0);
    }
}

#[test]
fn bounces_restart_on_every_linear_solver() {
    let solvers = [
        LinSolver::dense(),
        LinSolver::band(2, 1),
        LinSolver::spgmr().band_preconditioner(2, 1),
    ];
    for linsolver in solvers {
        let builder = |_| {
            oscillator()
                .linsolver(linsolver.clone())
                .compute_initcond(InitCond::Yp0)
                .rootfn(1, |_, y, _, g| g[0] = y[0])
                .root_directions([Some(Direction::Falling)])
                .onroot(|bounce| {
                    bounce.y_mut()[1] *= -0.9;
                    Action::Continue
                })
        };
        for solution in both_ways(builder, &even_times(16.0, 8)) {
            assert_eq!((solution.roots.t.len(), solution.stats.restarts), (5, 5));
        }
    }
}

#[test]
fn a_restart_after_a_steady_start_keeps_the_state_and_takes_new_parameters() {
    let builder = || {
        Ida::parametric(|_t, y, yp, p, r| r[0] = yp[0] + y[0] - p[0])
            .params([2.0])
            .compute_initcond(InitCond::Y0)
            .tstop(1.0)
            .ontstop(|event| {
                event.params_mut()[0] += 1.0;
                Action::Continue
            })
    };
    let solution = equal_to_driver(builder, &[0.0, 2.0], &[vec![1.0], vec![0.0]]);
    assert!((solution.values.y[[1, 0]] - (3.0 - f64::exp(-1.0))).abs() < 1e-4);
}
