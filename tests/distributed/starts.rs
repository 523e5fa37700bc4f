//! Starts that `IDACalcIC` gives up on or gets wrong.

use sundials_ida::distributed::OnRank;
use sundials_ida::{Builder, ErrorKind, InitCond};

use crate::whole::{Whole, assert_near};

/// y and y' as they are corrected from `guess` and y' = 0.
#[track_caller]
fn corrected(
    whole: &Whole<'_>,
    builder: Builder<'_, OnRank>,
    mode: InitCond,
    guess: &[f64],
) -> [Vec<f64>; 2] {
    let start = [guess, &vec![0.0; guess.len()]];
    let run = whole.solve(builder.compute_initcond(mode), &[0.0], start);
    let rows = run
        .unwrap_or_else(|error| panic!("from {guess:?}: {error}"))
        .values;
    [whole.joined(&rows.y), whole.joined(&rows.ydot)]
}

test_on_ranks! {[2], fn awkward_laws_are_solved(world) {
    type Law = fn(f64) -> f64;
    let cases: [(Law, f64, f64); 7] = [
        (|p| p - 101_325.0, 0.0, 101_325.0),
        (|v| 1e-14 * (v / 0.025).exp_m1() - 1e-3, 0.0, 0.025 * 1e11_f64.ln_1p()),
        (|h| h - 1e-14 / h + 1e-3, 1.0, 1e-11),
        (|c| c.ln() + 20.0, 0.0, (-20.0_f64).exp()),
        (|z| z * z - 4.0, 0.0, 2.0),
        (|z| z * z * z - 3.0 * z + 18.0, 2.0, -3.0),
        (|z| z.atan() - 1.0, 30.0, 1.0_f64.tan()),
    ];
    for whole in Whole::layouts(world, 2) {
        for (law, guess, root) in cases {
            let builder = whole.builder(move |_, y, yp, r| (r[0], r[1]) = (yp[0] + y[0], law(y[1])));
            let builder = builder.algebraic_vars_idx(whole.local(&[1]));
            let [y, yp] = corrected(&whole, builder, InitCond::Yp0, &[1.0, guess]);
            assert_near(&y, &[1.0, root], 1e-5 * root.abs() + 1e-13);
            assert_near(&yp, &[-1.0], 1e-3);
        }
    }
}}

test_on_ranks! {[2, 3], fn a_steady_state_stays_on_its_branch(world) {
    for (whole, side) in Whole::layouts(world, 2).iter().zip([1.0, -1.0]) {
        let builder = whole.builder(|_, y, yp, r| {
            r.copy_from_slice(&[yp[0] - 1.0 + y[0] / 2.0, 2.0 * y[1] * y[1] - y[0] - 16.0]);
        });
        let [y, _] = corrected(whole, builder, InitCond::Y0, &[0.1, side]);
        assert_near(&y, &[2.0, 3.0 * side], 1e-5);
    }
}}

test_on_ranks! {[2], fn rates_may_be_shared_between_ranks(world) {
    for whole in Whole::layouts(world, 2) {
        // A capacitor between two nodes keeps its charge, and the resistors fix the rest.
        let builder = whole.builder(|_, y, yp, r| {
            r.copy_from_slice(&[yp[0] - yp[1] + y[0] - 5.0, yp[1] - yp[0] + y[1]]);
        });
        let [y, _] = corrected(&whole, builder, InitCond::Yp0, &[1.0, 0.0]);
        assert_near(&y, &[3.0, 2.0], 1e-5);

        // Each rate is used only by the other's equation.
        let builder = whole.builder(|_, y, yp, r| r.copy_from_slice(&[yp[1] - 1e9 * y[0], yp[0] + 1e9 * y[1]]));
        let [y, yp] = corrected(&whole, builder, InitCond::Yp0, &[1.0, 2.0]);
        assert_eq!(y, [1.0, 2.0]);
        assert_near(&yp, &[-2e9, 1e9], 1e6);
    }
}}

test_on_ranks! {[2], fn a_hidden_constraint_is_met(world) {
    for whole in Whole::layouts(world, 2) {
        let builder = whole.builder(|t, y, yp, r| r.copy_from_slice(&[yp[0] - y[1] - 1.0, y[0].exp() - 1.0 - 3.0 * t]));
        let builder = builder.algebraic_vars_idx(whole.local(&[1])).exclude_algvar_from_error(true);
        let [y, yp] = corrected(&whole, builder, InitCond::Yp0, &[0.0, 7.0]);
        assert_near(&[y[0], y[1], yp[0]], &[0.0, 2.0, 3.0], 1e-3);
    }
}}

test_on_ranks! {[2], fn equations_without_a_solution_fail_on_all(world) {
    let [_, whole] = Whole::layouts(world, 2);
    let builder = whole.builder(|_, y, yp, r| (r[0], r[1]) = (yp[0] + y[0], y[1] * y[1] + 1.0));
    let builder = builder.algebraic_vars_idx(whole.local(&[1])).compute_initcond(InitCond::Yp0);
    let error = whole.solve(builder, &[0.0, 1.0], [&[1.0, 2.0], &[0.0; 2]]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InitCond, "{error}");
}}
