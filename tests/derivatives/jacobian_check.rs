//! `Ida::check_jacobian` finds what is wrong, and nothing else.

use anyhow::{Result, ensure};
use sundials_ida::JacobianPart::{self, Y, Yp};
use sundials_ida::{CancelToken, ErrorKind, Ida, Jacobian, JacobianCheck, LinSolver, Model};

use crate::common::suspects::*;

type Written = fn(&[f64], f64, &mut Jacobian<'_>);

/// The check against differences, and against exact derivatives.
fn checks<M>(model: M, jacobian: Written, y: &[f64], yp: &[f64]) -> [JacobianCheck; 2]
where
    M: Model + Copy + Send + 'static,
{
    both_ways(model).map(|builder| {
        let builder = builder.jacfn(move |_, y, _, _, cj, jac| jacobian(y, cj, jac));
        let mut solver = builder.linsolver(LinSolver::auto()).build().unwrap();
        solver.check_jacobian(0.0, y, yp).unwrap()
    })
}

#[track_caller]
fn assert_wrong(checks: &[JacobianCheck], expected: &[(usize, usize, JacobianPart)]) {
    for check in checks {
        let found: Vec<_> = check
            .wrong
            .iter()
            .map(|e| (e.row, e.column, e.part))
            .collect();
        assert_eq!(found, expected, "{check}");
    }
}

fn random_point(rng: &mut fastrand::Rng, n: usize) -> Vec<f64> {
    (0..n).map(|_| 10.0 * rng.f64() - 5.0).collect()
}

#[test]
fn the_notebook_has_one_wrong_entry_and_the_corrected_jacobian_none() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (y, yp) = (random_point(rng, 10), random_point(rng, 10));
        let faulty = checks(DoublePendulum, notebook_jacobian, &y, &yp);
        assert_wrong(&faulty, &[(9, 3, Y)]);
        assert_eq!(faulty.each_ref().map(|check| check.exact), [false, true]);
        for entry in faulty.iter().map(|check| &check.wrong[0]) {
            let lacking = -y[8] / M1 * y[1];
            assert!((entry.expected - entry.given - lacking).abs() <= entry.uncertainty + 1e-12);
            assert!(entry.uncertainty < 1e-3);
        }
        let corrected = checks(DoublePendulum, pendulum_jacobian, &y, &yp);
        assert_wrong(&corrected, &[]);
        assert!(corrected.iter().all(|check| check.unchecked.is_empty()));
    }
    let (y, yp) = pendulum_start(10);
    assert_wrong(&checks(DoublePendulum, pendulum_jacobian, &y, &yp), &[]);
}

#[test]
fn the_report_has_names_and_values() -> Result<()> {
    let mut solver = Ida::autodiff(DoublePendulum)
        .jacfn(|_, y, _, _, cj, jac| notebook_jacobian(y, cj, jac))
        .names(PENDULUM_NAMES)
        .build()?;
    let check = solver.check_jacobian(0.0, (1..=10).map(f64::from), [0.0; 10])?;
    assert_eq!(
        check.to_string(),
        "the Jacobian disagrees with the model's exact derivatives in 1 entry:\n  \
         jac[[9, 3]] (equation la2, variable y2) has dF/dy = 60, expected 51"
    );
    Ok(())
}

#[test]
fn robertson_is_right_at_every_scale() {
    for y in [
        [1.0, 0.0, 0.0],
        [0.9, 3e-5, 0.1],
        [5e-8, 2e-13, 1.0],
        [1.0, 1e-30, -1e-40],
    ] {
        let yp = [-0.04, 0.04, 0.0];
        assert_wrong(&checks(Robertson, robertson_jacobian, &y, &yp), &[]);
        // The term of 0.04 is dropped next to one of up to 1800.
        let faulty: Written = |y, cj, jac| {
            robertson_jacobian(y, cj, jac);
            jac[[1, 0]] = 0.0;
        };
        assert_wrong(&checks(Robertson, faulty, &y, &yp), &[(1, 0, Y)]);
    }
}

#[test]
fn neither_part_hides_the_other() {
    model!(Stiff, |_, y, yp, r| {
        r[0] = yp[0] * 1e-6 + y[0] * 1e6;
        r[1] = yp[1] * 1e6 + y[1] * 1e-6;
        r[2] = yp[2];
    });
    let faulty: Written = |_, cj, jac| {
        (jac[[0, 0]], jac[[1, 1]], jac[[2, 2]], jac[[2, 0]]) = (1e6, cj * 1e6, 1.0, 0.5);
    };
    let expected = [(0, 0, Yp), (1, 1, Y), (2, 0, Y), (2, 2, Y), (2, 2, Yp)];
    assert_wrong(
        &checks(Stiff, faulty, &[0.0, 1.0, 2.0], &[1.0, 0.0, 3.0]),
        &expected,
    );
}

#[test]
fn bad_scales_and_hidden_cancellation_draw_no_report() {
    model!(Scaled, |_, y, yp, r| {
        r[0] = (y[1] - y[0] * y[0]) * 1e18;
        r[1] = yp[1] * 1e-12 + ((y[1] / 0.026).exp() - 1.0) * 1e-14;
        r[2] = (y[2] + 1e6) - 1e6 + (y[0] * 1e3).sin();
        r[3] = (y[3] * 1e9).tanh() + yp[3] * yp[3] * yp[3];
    });
    let rng = &mut fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let mut draw = || match rng.u8(0..8) {
            0 => 0.0,
            _ => (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-14..=0)),
        };
        let (y, yp) = (
            [draw(), draw(), draw(), draw()],
            [draw(), draw(), draw(), draw()],
        );
        for builder in both_ways(Scaled) {
            let builder = builder.jacfn(|_, y, yp, _, cj, jac| {
                (jac[[0, 0]], jac[[0, 1]]) = (-2e18 * y[0], 1e18);
                jac[[1, 1]] = cj * 1e-12 + 1e-14 / 0.026 * (y[1] / 0.026).exp();
                (jac[[2, 2]], jac[[2, 0]]) = (1.0, 1e3 * (y[0] * 1e3).cos());
                jac[[3, 3]] = 1e9 / (y[3] * 1e9).cosh().powi(2) + cj * 3.0 * yp[3] * yp[3];
            });
            let check = builder.build().unwrap().check_jacobian(0.0, y, yp).unwrap();
            assert!(check.is_ok(), "at {y:?}, {yp:?}: {check}");
        }
    }
}

#[test]
fn either_slope_passes_at_a_kink() {
    model!(Kinked, |_, y, _, r| {
        r[0] = y[0].abs();
        r[1] = y[1].max(y[2]);
        r[2] = y[2] * 3.0;
    });
    let left: Written = |_, _, jac| (jac[[0, 0]], jac[[1, 1]], jac[[2, 2]]) = (-1.0, 1.0, 3.0);
    let right: Written = |_, _, jac| (jac[[0, 0]], jac[[1, 2]], jac[[2, 2]]) = (1.0, 1.0, 3.0);
    for jacobian in [left, right] {
        assert_wrong(&checks(Kinked, jacobian, &[0.0, 2.0, 2.0], &[0.0; 3]), &[]);
    }
    let beside = [1e-3, 2.0, 2.001];
    assert_wrong(&checks(Kinked, right, &beside, &[0.0; 3]), &[]);
    let expected = [(0, 0, Y), (1, 1, Y), (1, 2, Y)];
    assert_wrong(&checks(Kinked, left, &beside, &[0.0; 3]), &expected);
}

#[test]
fn the_edge_of_the_domain_is_checked_from_inside() {
    model!(Edges, |_, y, _, r| {
        ensure!(y[0].value() >= 0.0 && y[1].value() <= 1.0, "off the table");
        r[0] = y[0].powf(1.1) + y[1] * 2.0;
        r[1] = (-y[1] + 1.0).powf(1.5) + y[0] * 3.0;
        r[2] = y[2].sqrt();
    });
    let (y, yp) = ([0.0, 1.0, 0.0], [0.0; 3]);
    let right: Written = |_, _, jac| (jac[[0, 1]], jac[[1, 0]], jac[[2, 2]]) = (2.0, 3.0, 1e8);
    let found = checks(Edges, right, &y, &yp);
    assert_wrong(&found, &[]);
    assert!(
        found.iter().all(|check| check.unchecked == [(2, 2)]),
        "{found:?}"
    );
    let faulty: Written = |_, _, jac| (jac[[0, 1]], jac[[1, 0]]) = (2.0, 3.1);
    assert_wrong(&checks(Edges, faulty, &y, &yp), &[(1, 0, Y)]);
}

#[test]
fn a_large_sparse_jacobian_takes_few_calls() -> Result<()> {
    let (u, up) = heat_start(20_000);
    let faulty: Written = |_, cj, jac| {
        heat_jacobian(cj, jac);
        jac[[12_345, 12_344]] = 0.0;
    };
    assert_wrong(&checks(Heat, faulty, &u, &up), &[(12_345, 12_344, Y)]);
    let mut solver = Ida::builder_with(0, |calls, t, y, yp, r| {
        *calls += 1;
        Heat.residual(t, y, yp, &[], r)
    })
    .jacfn(|_, _, _, _, cj, jac| heat_jacobian(cj, jac))
    .linsolver(LinSolver::band(1, 1))
    .build()?;
    assert!(solver.check_jacobian(0.0, &u, &up)?.is_ok());
    assert!(*solver.data() < 500, "{} calls", solver.data());
    Ok(())
}

#[test]
fn a_product_and_a_dense_view_are_checked_too() -> Result<()> {
    let residual = |_: f64, y: &[f64], yp: &[f64], r: &mut [f64]| {
        (r[0], r[1]) = (yp[0] + y[0] * y[1], yp[1] - y[0]);
    };
    let mut product = Ida::builder(residual)
        .linsolver(LinSolver::spgmr())
        .jac_times_vecfn(|_, at, v, jv| {
            jv[0] = (at.cj + at.y[1]) * v[0];
            jv[1] = at.cj * v[1] - v[0];
        })
        .build()?;
    let mut dense = Ida::builder(residual)
        .jacfn(|_, y, _, _, cj, jac| {
            let entries = sundials_ida::ndarray::array![[cj + y[1], 0.0], [-1.0, cj]];
            jac.as_dense_mut().unwrap().assign(&entries);
        })
        .build()?;
    for solver in [&mut product, &mut dense] {
        assert_wrong(
            &[solver.check_jacobian(0.0, [2.0, 3.0], [0.0; 2])?],
            &[(0, 1, Y)],
        );
    }
    Ok(())
}

#[test]
fn a_run_under_way_is_not_disturbed() -> Result<()> {
    let run = |checking: bool| -> Result<_> {
        let [builder, _] = both_ways(Robertson);
        let mut solver =
            (builder.jacfn(|_, y, _, _, cj, jac| robertson_jacobian(y, cj, jac))).build()?;
        let mut step = solver.init_step(0.0, [1.0, 0.0, 0.0], [-0.04, 0.04, 0.0])?;
        for t in [0.4, 4.0, 40.0] {
            if checking {
                assert!(solver.check_jacobian(step.t, &step.y, &step.ydot)?.is_ok());
            }
            step = solver.step(t)?;
        }
        Ok((step.y, solver.stats()))
    };
    assert_eq!(run(true)?, run(false)?);
    Ok(())
}

#[test]
fn what_cannot_be_checked_is_an_error() -> Result<()> {
    let builder = || Ida::builder(|_, y, yp, r| r[0] = yp[0] + y[0].ln());
    let error = builder()
        .build()?
        .check_jacobian(0.0, [1.0], [0.0])
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("set `jacfn`"), "{error}");

    let mut solver = builder()
        .jacfn(|_, y, _, _, cj, jac| jac[[0, 0]] = cj + 1.0 / y[0])
        .build()?;
    for (t, y, yp, kind) in [
        (f64::NAN, &[1.0][..], &[0.0][..], ErrorKind::InvalidInput),
        (0.0, &[], &[], ErrorKind::InvalidInput),
        (0.0, &[1.0], &[0.0, 0.0], ErrorKind::InvalidInput),
        (0.0, &[f64::INFINITY], &[0.0], ErrorKind::InvalidInput),
        (0.0, &[-1.0], &[0.0], ErrorKind::Callback),
    ] {
        assert_eq!(solver.check_jacobian(t, y, yp).unwrap_err().kind(), kind);
    }
    let token = CancelToken::new();
    token.cancel();
    solver.set_cancel(token);
    let error = solver.check_jacobian(0.0, [1.0], [0.0]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    Ok(())
}
