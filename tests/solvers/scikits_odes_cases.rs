//! The runs of scikits.odes in `tests/cases`: within their tolerances everywhere, and equal to the
//! last bit on the platform that made them.

use sundials_ida::anyhow::ensure;
use sundials_ida::{Action, Builder, Direction, ErrorKind, Flag, Ida, Jacobian, Recoverable, Step};

use super::cases;
use super::cases::{Case, floats, number};
use crate::common::checks::{assert_all_near, assert_near};

const K: [f64; 3] = [0.04, 1e4, 3e7];

fn robertson() -> Builder<'static> {
    let [k1, k2, k3] = K;
    Ida::builder(move |_t, y, yp, r| {
        r[0] = yp[0] + k1 * y[0] - k2 * y[1] * y[2];
        r[1] = yp[1] - k1 * y[0] + k2 * y[1] * y[2] + k3 * y[1] * y[1];
        r[2] = y[0] + y[1] + y[2] - 1.0;
    })
}

fn write_row(jac: &mut Jacobian<'_>, row: usize, columns: &[usize], values: &[f64]) {
    for (&column, &value) in columns.iter().zip(values) {
        jac[[row, column]] = value;
    }
}

fn robertson_with_jacobian() -> Builder<'static> {
    let [k1, k2, k3] = K;
    robertson().jacfn(move |_t, y, _yp, _res, cj, jac| {
        write_row(jac, 0, &[0, 1, 2], &[k1 + cj, -k2 * y[2], -k2 * y[1]]);
        write_row(
            jac,
            1,
            &[0, 1, 2],
            &[-k1, k2 * y[2] + 2.0 * k3 * y[1] + cj, k2 * y[1]],
        );
        write_row(jac, 2, &[0, 1, 2], &[1.0; 3]);
    })
}

#[test]
fn robertson_kinetics() {
    Case::load("01_robertson_no_jacobian").check(robertson());
    Case::load("02_robertson_jacobian").check(robertson_with_jacobian());
    let with_roots = robertson_with_jacobian()
        .rootfn(2, |_t, y, _yp, g| {
            g.copy_from_slice(&[y[0] - 0.0001, y[2] - 0.01])
        })
        .onroot(|_| Action::Continue);
    Case::load("03_robertson_roots").check(with_roots);
}

const M1: f64 = 2.0;
const M2: f64 = 1.0;
const GRAV: f64 = 9.8;
const W: f64 = 1.0 / M1 + 1.0 / M2;

/// The first ten variables of a double pendulum, and the differences between its bobs.
fn bobs(y: &[f64]) -> ([f64; 10], [f64; 4]) {
    (
        *y.first_chunk().unwrap(),
        [0, 1, 4, 5].map(|i| y[i] - y[i + 2]),
    )
}

fn double_pendulum(constraints: fn(&[f64], &mut [f64])) -> Builder<'static> {
    Ida::builder(move |_t, y, yp, r| {
        let ([x1, y1, .., la1, la2], [dx, dy, ..]) = bobs(y);
        r[0] = M1 * yp[4] - la2 * dx - x1 * la1;
        r[1] = M1 * yp[5] + GRAV * M1 - la2 * dy - y1 * la1;
        r[2] = M2 * yp[6] + la2 * dx;
        r[3] = M2 * yp[7] + GRAV * M2 + la2 * dy;
        (0..4).for_each(|i| r[4 + i] = yp[i] - y[4 + i]);
        constraints(y, r);
    })
    .rootfn(1, |_t, y, _yp, g| g[0] = y[2])
    .onroot(|_| Action::Continue)
}

#[test]
fn double_pendulum_of_index_1() {
    let builder = double_pendulum(|y, r| {
        let ([x1, y1, _, _, u1, v1, _, _, la1, la2], [dx, dy, du, dv]) = bobs(y);
        let s = x1 * dx + y1 * dy;
        r[8] = u1 * u1 + v1 * v1 + la1 / M1 * (x1 * x1 + y1 * y1) - GRAV * y1 + la2 / M1 * s;
        r[9] = du * du + dv * dv + la2 * W * (dx * dx + dy * dy) + la1 / M1 * s;
    })
    .jacfn(|_t, y, _yp, _res, cj, jac| {
        let ([x1, y1, x2, y2, u1, v1, _, _, la1, la2], [dx, dy, du, dv]) = bobs(y);
        for (i, (first, second, d, pull)) in [(x1, x2, dx, 0.0), (y1, y2, dy, GRAV)]
            .into_iter()
            .enumerate()
        {
            write_row(
                jac,
                i,
                &[i, 2 + i, 4 + i, 8, 9],
                &[-la2 - la1, la2, cj * M1, -first, -d],
            );
            write_row(jac, 2 + i, &[i, 2 + i, 6 + i, 9], &[la2, -la2, cj * M2, d]);
            jac[[8, i]] = (la1 + la2) / M1 * 2.0 * first - la2 / M1 * second - pull;
            jac[[8, 2 + i]] = -la2 / M1 * first;
            jac[[9, i]] = la2 * W * 2.0 * d + la1 / M1 * (2.0 * first - second);
            jac[[9, 2 + i]] = -la2 * W * 2.0 * d - la1 / M1 * first;
        }
        (0..4).for_each(|i| write_row(jac, 4 + i, &[i, 4 + i], &[cj, -1.0]));
        let s = 1.0 / M1 * (x1 * dx + y1 * dy);
        write_row(
            jac,
            8,
            &[4, 5, 8, 9],
            &[2.0 * u1, 2.0 * v1, 1.0 / M1 * (x1 * x1 + y1 * y1), s],
        );
        write_row(jac, 9, &[4, 5, 6, 7], &[du, dv, -du, -dv].map(|d| 2.0 * d));
        write_row(jac, 9, &[8, 9], &[s, W * (dx * dx + dy * dy)]);
    });
    Case::load("04_double_pendulum_index1").check(builder);
}

#[test]
fn double_pendulum_of_index_2() {
    Case::load("05_double_pendulum_index2").check(double_pendulum(|y, r| {
        let ([x1, y1, _, _, u1, v1, ..], [dx, dy, du, dv]) = bobs(y);
        let (mu1, mu2) = (y[10], y[11]);
        r[4] = r[4] + mu1 * x1 + mu2 * dx;
        r[5] = r[5] + mu1 * y1 + mu2 * dy;
        r[6] -= mu2 * dx;
        r[7] -= mu2 * dy;
        r[8] = x1 * x1 + y1 * y1 - 25.0;
        r[9] = dx * dx + dy * dy - 4.0;
        r[10] = x1 * u1 + y1 * v1;
        r[11] = dx * du + dy * dv;
    }));
}

#[test]
fn both_corrections_of_the_start() {
    let rows = Case::load("06_planar_pendulum_initcond_yp0")
        .check(Ida::builder(|_t, y, yp, r| {
            r[0] = yp[0] - y[2];
            r[1] = yp[1] - y[3];
            r[2] = yp[2] - y[4] * y[0];
            r[3] = yp[3] - y[4] * y[1] + 1.0;
            r[4] = y[2] * y[2] + y[3] * y[3] + y[4] * (y[0] * y[0] + y[1] * y[1]) - y[1];
        }))
        .values;
    assert_eq!(rows.ydot[[0, 4]], -1.0);
    for (t, published) in [(1.0, 0.592664), (2.0, -0.304225)] {
        let row = rows.t.iter().position(|&time| time == t).unwrap();
        assert_near(rows.y[[row, 0]], published, 1e-3);
    }

    Case::load("07_initcond_y0").check(Ida::builder(|t, y, yp, r| {
        r[0] = yp[0] - (4.0 + t.sin()) + y[1];
        r[1] = y[1] - y[0] * y[0];
    }));
}

fn spring(_t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
    r.copy_from_slice(&[yp[0] - y[1], yp[1] - y[2], y[2] + 4.0 * y[0]]);
}

fn with_zero_crossings(builder: Builder<'_>) -> Builder<'_> {
    builder.rootfn(1, |_t, y, _yp, g| g[0] = y[0])
}

fn assert_on_the_spring(state: &Step) {
    let (sin, cos) = (2.0 * state.t).sin_cos();
    assert_all_near(&state.y, &[cos, -2.0 * sin, -4.0 * cos], 1e-4);
}

fn stop_at_the_third(calls: &mut u32) -> Action {
    *calls += 1;
    if *calls == 3 {
        Action::Stop
    } else {
        Action::Continue
    }
}

#[test]
fn handlers_continue_and_stop() {
    let mut calls = 0;
    Case::load("08_tstop_ontstop").check(Ida::builder(spring).ontstop(|stop| {
        stop.set_tstop(stop.t() + 1.25);
        stop_at_the_third(&mut calls)
    }));

    let (case, mut calls) = (Case::load("09_onroot_continue_then_stop"), 0);
    let builder = || with_zero_crossings(Ida::builder(spring));
    case.check(builder().onroot(|_| stop_at_the_third(&mut calls)));
    let unhandled = case.solve(case.configure(builder())).unwrap();
    assert_eq!(
        (unhandled.flag, unhandled.values.t.to_vec()),
        (Flag::RootReturn, vec![0.0, 0.5])
    );
}

const C: f64 = 400.0;

fn heat_rows(out: &mut [f64], y: &[f64], rate: impl Fn(usize) -> f64) {
    (out[0], out[20]) = (y[0], y[20]);
    (1..20).for_each(|i| out[i] = rate(i) - C * (y[i - 1] - 2.0 * y[i] + y[i + 1]));
}

#[test]
fn heat_on_the_band_and_krylov_solvers() {
    let heat = || Ida::builder_with(0.0, |_, _t, y, yp, r| heat_rows(r, y, |i| yp[i]));
    Case::load("10_heat_band").check(heat());
    let preconditioned = heat()
        .prec_setupfn(|inverse, at| *inverse = 1.0 / (at.cj + 2.0 * C))
        .prec_solvefn(|inverse, _at, r, z| {
            z.copy_from_slice(r);
            z[1..20].iter_mut().for_each(|z| *z *= *inverse);
        });
    Case::load("11_heat_spgmr_preconditioner").check(preconditioned);
    let with_products = heat().jac_times_vecfn(|_, at, v, jv| heat_rows(jv, v, |i| at.cj * v[i]));
    Case::load("12_heat_spgmr_jac_times").check(with_products);
}

#[test]
fn a_constraint_keeps_the_substrate_from_turning_negative() {
    let substrate = || {
        Ida::builder(|_t, y, yp, r| {
            r.copy_from_slice(&[yp[0] + y[1], y[1] - y[0] / (0.0078125 + y[0])])
        })
    };
    let case = Case::load("13_constraints");
    assert!(
        case.check(substrate())
            .values
            .y
            .column(0)
            .iter()
            .all(|&y| y >= -1e-6)
    );
    let free = case
        .solve(
            case.configure(substrate())
                .constraints(Vec::<(_, _)>::new()),
        )
        .unwrap();
    assert!(free.values.y.column(0).iter().any(|&y| y < -1.0));
}

#[test]
fn limits_on_the_order_and_the_step() {
    let stats = Case::load("14_order_and_max_step")
        .check(Ida::builder(spring))
        .stats;
    assert!(stats.steps >= 256 && stats.last_order <= 2 && stats.last_step <= 1.0 / 64.0);
    assert_eq!(stats.initial_step, 1.0 / 4096.0);
}

#[test]
fn failures_keep_the_rows_and_the_last_state() {
    let error = Case::load("15_too_much_work").check_failure(Ida::builder(spring));
    assert_eq!(error.kind(), ErrorKind::TooMuchWork);
    assert_on_the_spring(error.state().unwrap());

    let failing = Ida::builder(|t, y, yp, r| {
        ensure!(t <= 2.25, "too late");
        spring(t, y, yp, r);
        Ok(())
    });
    let failing = with_zero_crossings(failing).onroot(|_| Action::Continue);
    let error = Case::load("17_fatal_residual").check_failure(failing);
    assert_eq!(error.callback_error().unwrap().to_string(), "too late");
    assert_on_the_spring(error.state().unwrap());
}

#[test]
fn a_recoverable_failure_shortens_the_step() {
    let (case, mut retries) = (Case::load("16_recoverable_residual"), 0);
    case.check(Ida::builder(|_t, y, yp, r| {
        retries += u64::from(y[0] < 0.0);
        ensure!(y[0] >= 0.0, Recoverable);
        r.copy_from_slice(&[yp[0] + 8.0 * y[0], y[1] - y[0].sqrt()]);
        Ok(())
    }));
    assert_eq!(case.0["expected"]["recoverable_returns"], retries);
}

#[test]
fn manual_stepping() {
    let case = Case::load("18_init_step_and_step");
    let (calls, expected) = (case.0["calls"].as_array().unwrap(), &case.0["expected"]);
    let mut solver = case
        .configure(with_zero_crossings(Ida::builder(spring)))
        .build()
        .unwrap();
    let (mut before_restart, mut directions, mut last_t) = (solver.stats(), Vec::new(), 0.0);
    for (call, expected) in calls.iter().zip(expected["returns"].as_array().unwrap()) {
        let (options, t) = (&call["options"], call["t"].as_f64());
        let step = match (call["call"].as_str().unwrap(), t) {
            ("init_step", Some(t)) => {
                solver.init_step(t, floats(&case.0["y0"]), floats(&case.0["yp0"]))
            }
            ("step", Some(t)) if call["step_dependent"] == true => {
                let step = solver.one_step(t).unwrap();
                assert!(step.flag == Flag::Success && last_t < step.t && step.t < 3.9);
                assert_on_the_spring(&step);
                last_t = step.t;
                cases::assert_same_bits(&step, &expected["values"]);
                continue;
            }
            ("step", Some(t)) => solver.step(t),
            ("reinit_IC", Some(t)) => {
                before_restart = solver.stats();
                solver
                    .reinit(t, floats(&call["y"]), floats(&call["ydot"]))
                    .unwrap();
                continue;
            }
            _ => {
                if let Some(tstop) = options["tstop"].as_f64() {
                    solver.set_tstop(Some(tstop)).unwrap();
                } else if let Some(rtol) = options["rtol"].as_f64() {
                    solver
                        .set_tolerances(rtol, number(&options["atol"]))
                        .unwrap();
                }
                continue;
            }
        }
        .unwrap();
        case.check_step(&step, expected);
        directions.extend(step.crossings.iter().map(|crossing| crossing.direction));
        last_t = step.t;
    }
    assert_eq!(directions, [Direction::Falling, Direction::Rising]);
    // Unlike those of scikits.odes, our counters go on across the restart.
    case.check_counters(&solver.stats(), &before_restart);
}

#[test]
fn backward_in_time() {
    let builder = with_zero_crossings(Ida::builder(spring)).onroot(|_| Action::Continue);
    Case::load("19_backward").check(builder);
}
