//! Trouble that only some ranks can see, and that all must repair together.

use std::f64::consts::{PI, TAU};

use sundials_ida::{Cause, ErrorKind, LinSolver};

use crate::stabilised::{self, energy};
use crate::whole::{Whole, assert_near};

const REST: [&[f64]; 2] = [&[0.0], &[0.0]];

fn pulse(t: f64, _y: &[f64], yp: &[f64], r: &mut [f64]) {
    r[0] = yp[0] - f64::from((50.0..51.0).contains(&t));
}

test_on_ranks! {[2, 3], fn what_a_step_has_skipped_takes_all_back(world) {
    let [whole, _] = Whole::layouts(world, 1);
    let times = Vec::from_iter((0..=40).map(|k| 2.525 * f64::from(k)));
    let found = whole.last_row(whole.builder(pulse), &times, REST, "skipped");
    assert_near(&found, &[1.0], 1e-5);

    // This one is too short for the probes of a long step.
    let spike = whole.builder(|t, _, yp, r| r[0] = yp[0] - f64::from((50.499..50.501).contains(&t)));
    let mut solver = spike.build().unwrap();
    solver.init_step(0.0, whole.share(&[0.0]), whole.share(&[0.0])).unwrap();
    solver.step(52.0).unwrap();
    let error = solver.interpolate(50.5).unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::Unreliable, Some(whole.owner(0))));
    assert!(error.to_string().contains(&format!("variable 0 of rank {}", whole.owner(0))));
}}

test_on_ranks! {[2], fn a_stale_matrix_is_renewed(world) {
    for whole in Whole::layouts(world, 2) {
        let builder = || whole.builder(|t, y, yp, r| {
            r[0] = yp[0] - (1e9 * (1.0 - t).max(0.0) * (1.0 - y[0]) + 2.0 - y[0]);
            r[1] = yp[1] + y[1];
        });
        let exact = 2.0 - (1.0 - (PI / 2e9).sqrt()) * (-1.0_f64).exp();
        for builder in [builder(), builder().linsolver(LinSolver::spgmr().ilu_preconditioner())] {
            let found = whole.last_row(builder.rtol(1e-3), &[0.0, 2.0], [&[1.0, 1.0], &[1.0, -1.0]], "");
            assert_near(&found, &[exact], 0.02);
        }
    }
}}

test_on_ranks! {[2], fn an_excluded_variable_of_index_1_is_tested_again(world) {
    for whole in Whole::layouts(world, 2) {
        let builder = whole.builder(|t, y, yp, r| r.copy_from_slice(&[yp[0], y[1] - t.sin()]));
        let builder = builder.algebraic_vars_idx(whole.local(&[1])).exclude_algvar_from_error(true);
        let mut solver = builder.build().unwrap();
        // Only the rank with the variable has changed its set-up, and the next run must cope.
        for _ in 0..2 {
            let run = solver.solve([0.0, 10.0], whole.share(&[0.0; 2]), whole.share(&[0.0, 1.0])).unwrap();
            assert_near(&whole.joined(run.values.y.row(1)), &[0.0, 10.0_f64.sin()], 1e-4);
            assert!(run.recoveries[0].to_string().contains("left it out"));
        }
    }
}}

test_on_ranks! {[2], fn minute_values_get_their_own_atol(world) {
    for (whole, other) in Whole::layouts(world, 2).iter().flat_map(|whole| [(whole, 0.0), (whole, 1.0)]) {
        let builder = whole.builder(|_, y, yp, r| r.copy_from_slice(&[yp[0] - y[0], yp[1]]));
        let builder = builder.quadratures(1, |_, _, _, q| q[0] = 1.0);
        let found = whole.last_row(builder, &[0.0, 30.0], [&[1e-15, other], &[1e-15, 0.0]], "default `atol`");
        assert_near(&found, &[1e-15 * 30.0_f64.exp()], 1e-5);
    }
}}

test_on_ranks! {[2], fn jumps_and_wrong_rates_are_overcome(world) {
    for whole in Whole::layouts(world, 2) {
        let builder = whole.builder(|t, y, yp, r| {
            r.copy_from_slice(&[yp[0] - y[1], 2.0 * y[1] + y[0] - if t > 1.0 { -1.0 } else { 1.0 }]);
        });
        let found = whole.last_row(builder.rtol(1e-8), &[0.0, 2.0], [&[0.0, 0.5], &[0.5, -0.25]], "jumped");
        assert_near(&found[1..], &[-0.422_590_9], 1e-6);

        let builder = whole.builder(|_, y, yp, r| r.copy_from_slice(&[yp[0] + y[0] - 1e3, yp[1]]));
        let found = whole.last_row(builder, &[0.0, 1.0], [&[0.0; 2]; 2], "derivatives that satisfy");
        assert_near(&found, &[-1e3 * (-1.0_f64).exp_m1()], 1e-2);
    }
}}

test_on_ranks! {[2], fn index_2_needs_no_diagonal(world) {
    for (whole, k) in Whole::layouts(world, 6).iter().flat_map(|whole| (0..3).map(move |k| (whole, k))) {
        let builder = whole.builder(stabilised::residual).exclude_algvar_from_error(true);
        let builder = builder.algebraic_vars_idx(whole.local(&stabilised::MULTIPLIERS));
        let [y0, yp0] = stabilised::start(TAU * f64::from(k) / 7.0, 2.0);
        let found = whole.last_row(builder, &[0.0, 0.3], [&y0, &yp0], "");
        assert_near(&[energy(&found)], &[energy(&y0)], 1e-3);
    }
}}

test_on_ranks! {[2], fn a_hopeless_run_ends_alike_on_all(world) {
    let [whole, _] = Whole::layouts(world, 1);
    let builder = whole.builder(|t, y, _, r| r[0] = y[0] * (1.0 - t) - 1.0).rtol(1e-3);
    let error = whole.solve(builder, &[0.0, 0.5, 2.0], [&[1.0], &[1.0]]).unwrap_err();
    assert_near(&[error.t().unwrap()], &[1.0], 1e-3);
    assert_near(&whole.joined(error.partial().unwrap().values.y.row(1)), &[2.0], 1e-2);

    let builder = whole.builder(|_, y, _, r| r[0] = y[0] - 1.0);
    let error = whole.solve(builder, &[0.0, 1.0], [&[3.0], &[0.0]]).unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::ErrFail, Some(1)), "{error}");
    let is_dominant = |cause: &Cause| matches!(cause, Cause::DominantError { variable: 0, .. });
    assert_eq!(error.findings().iter().any(|finding| is_dominant(&finding.cause)), !whole.local(&[0]).is_empty());
}}
