//! Faults that users have reported in other interfaces to IDA, each on a small model of our own.

use std::f64::consts::{E, LN_2, PI};

use sundials_ida::Direction::{Falling, Rising};
use sundials_ida::anyhow::ensure;
use sundials_ida::{Action, Builder, Constraint, ErrorKind, Ida, InitCond, LinSolver};

use crate::common::checks::*;

/// x' = -x, and 0 = `constraint(x, z)`.
fn tied<'a>(mut constraint: impl FnMut(f64, f64) -> f64 + Send + 'a) -> Builder<'a> {
    Ida::builder(move |_t, y, yp, r| r.copy_from_slice(&[yp[0] + y[0], constraint(y[0], y[1])]))
        .algebraic_vars_idx([1])
        .rtol(1e-8)
        .atol(1e-10)
}

/// <https://github.com/SciML/Sundials.jl/issues/278>
#[test]
fn the_first_row_holds_the_corrected_start() {
    let mut solver = tied(|x, z| z - x * x)
        .compute_initcond(InitCond::Yp0)
        .build()
        .unwrap();
    let rows = solver
        .solve([0.0, 1.0], [3.0, 1.0], [0.0, 0.0])
        .unwrap()
        .values;
    assert_all_near(&rows.y, &[3.0, 9.0, 3.0 / E, 9.0 / (E * E)], 1e-6);
    assert_all_near(rows.ydot.row(0), &[-3.0, 0.0], 1e-6);
    assert_eq!(
        solver.init_step(0.0, [3.0, 1.0], [0.0, 0.0]).unwrap().y,
        rows.y.row(0)
    );
}

/// <https://github.com/SciML/Sundials.jl/issues/292>
#[test]
fn simultaneous_events_are_all_reported() {
    for restart in [false, true] {
        let builder = tied(|x, z| z - x * x)
            .rootfn(4, |t, y, _yp, g| {
                g[..2].copy_from_slice(&[y[0] - 0.5, 3.0 * y[0] - 1.5]);
                g[2..].copy_from_slice(if t < 2.0 { &[-1.0, 4.0] } else { &[1.0, -7.0] });
            })
            .onroot(|event| {
                restart.then(|| event.restart());
                Action::Continue
            });
        let solution = builder
            .build()
            .unwrap()
            .solve([0.0, 3.0], [1.0, 1.0], [-1.0, -2.0])
            .unwrap();
        assert_all_near(&solution.roots.t, &[LN_2, 2.0], 1e-6);
        let found: Vec<Vec<_>> = (solution.crossings.iter())
            .map(|row| row.iter().map(|c| (c.index, c.direction)).collect())
            .collect();
        assert_eq!(
            found,
            [[(0, Falling), (1, Falling)], [(2, Rising), (3, Falling)]]
        );
    }
}

/// <https://github.com/SciML/DifferentialEquations.jl/issues/549>
#[test]
fn a_badly_scaled_equation_is_no_reason_to_refuse_a_start() {
    let mut solver = tied(|x, z| 1e18 * (z - x * x)).build().unwrap();
    let solution = solver
        .solve([0.0, 1.0], [0.1, 0.01], [-0.1, -0.02])
        .unwrap();
    assert_all_near(solution.values.y.row(1), &[0.1 / E, 0.01 / (E * E)], 1e-8);
}

/// <https://github.com/pybamm-team/PyBaMM/issues/2789>
#[test]
fn a_short_pulse_is_caught_by_a_largest_step_or_by_stop_times() {
    let charge = |configure: fn(Builder<'static>) -> Builder<'static>| {
        let builder = Ida::builder(|t, y, yp, r| {
            let current = f64::from((50.0..=51.0).contains(&t)) * (PI * (t - 50.0)).sin().powi(2);
            r.copy_from_slice(&[yp[0] - y[1], y[1] - current]);
        });
        let mut solver = configure(builder.rtol(1e-8).atol(1e-10).max_steps(100_000))
            .build()
            .unwrap();
        solver
            .solve([0.0, 100.0], [0.0; 2], [0.0; 2])
            .unwrap()
            .values
            .y[[1, 0]]
    };
    assert_near(charge(|builder| builder.max_step_size(0.25)), 0.5, 1e-6);
    let with_restarts = charge(|builder| {
        builder.stop_times([50.0, 51.0]).ontstop(|stop| {
            stop.restart();
            Action::Continue
        })
    });
    assert_near(with_restarts, 0.5, 1e-6);
}

/// <https://github.com/NatLabRockies/scikit-sundae/issues/46>
#[test]
fn a_given_jacobian_is_used_whatever_the_order_of_the_options() {
    for (linsolver, pattern) in [(LinSolver::band(1, 0), false), (LinSolver::auto(), true)] {
        for order in [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ] {
            let mut builder = Ida::builder_with(0, |_, _t, y, yp, r| {
                r.copy_from_slice(&[yp[0] + y[0], y[1] - y[0] * y[0]])
            });
            for option in order {
                builder = match option {
                    0 => builder.linsolver(linsolver.clone()),
                    1 => builder.jacfn_with(|calls, _t, y, _yp, _res, cj, jac| {
                        *calls += 1;
                        (jac[[0, 0]], jac[[1, 0]], jac[[1, 1]]) = (cj + 1.0, -2.0 * y[0], 1.0);
                    }),
                    _ if pattern => builder.sparsity([(0, 0), (1, 0), (1, 1)]),
                    _ => builder,
                };
            }
            let mut solver = builder.rtol(1e-8).atol(1e-10).build().unwrap();
            let solution = solver.solve([0.0, 1.0], [1.0, 1.0], [-1.0, -2.0]).unwrap();
            assert_all_near(solution.values.y.row(1), &[1.0 / E, 1.0 / (E * E)], 1e-6);
            assert!(*solver.data() > 0);
            assert_eq!(
                (solution.stats.jac_evals, solution.stats.lin_res_evals),
                (*solver.data(), 0)
            );
        }
    }
}

/// <https://github.com/NatLabRockies/scikit-sundae/issues/49>
#[test]
fn failed_runs_leave_no_memory_behind() {
    #[derive(Clone, Copy, PartialEq)]
    enum Mode {
        Clean,
        Fail,
        Panic,
    }
    let new_solver = || {
        let builder = Ida::builder_with(Mode::Clean, |mode, t, y, yp, r| {
            if t > 0.5 && *mode == Mode::Panic {
                inject_panic();
            }
            ensure!(t <= 0.5 || *mode == Mode::Clean, std::fmt::Error);
            uncoupled(t, y, yp, r);
            Ok(())
        });
        builder
            .linsolver(LinSolver::band(0, 0))
            .rtol(1e-8)
            .build()
            .unwrap()
    };
    let run = |solver: &mut Ida<'_, Mode>, mode| {
        *solver.data_mut() = mode;
        survive(|| solver.solve([0.0, 1.0], [1.0; 200], [-1.0; 200]))
    };
    let mut kept = new_solver();
    run(&mut kept, Mode::Clean);
    let memory = allocation_counter::measure(|| {
        for _ in 0..250 {
            for solver in [&mut kept, &mut new_solver()] {
                let error = failure(run(solver, Mode::Fail).unwrap(), ErrorKind::Callback, &[]);
                assert!(error.callback_error().unwrap().is::<std::fmt::Error>());
                assert!(run(solver, Mode::Panic).is_none());
            }
        }
        assert_near(
            run(&mut kept, Mode::Clean).unwrap().unwrap().values.y[[1, 199]],
            1.0 / E,
            1e-6,
        );
    });
    assert_eq!(memory.bytes_current, 0);
}

/// <https://github.com/SciML/Sundials.jl/issues/268>
#[test]
fn a_constraint_keeps_the_run_inside_the_domain() {
    let run = |builder: Builder<'_>| {
        builder
            .max_steps(5000)
            .build()?
            .solve([0.0, 60.0], [1.0, 1.0], [-1.0, -1.5])
    };
    assert!(run(tied(|x, z| z - x.powf(1.5))).is_err());

    let mut outside = 0;
    let builder = tied(|x, z| {
        outside += u32::from(x < 0.0);
        z - x.powf(1.5)
    });
    let solution = run(builder.constraints([(0, Constraint::NonNegative)])).unwrap();
    assert_near(solution.values.y[[1, 0]], 0.0, 1e-10);
    assert!(outside > 0, "a NaN at a trial point must not end the run");
}
