//! Bad input gets an error that names the argument, its value and the remedy.

use std::iter::repeat;

use sundials_ida::ErrorKind::{InvalidInput, LimitExceeded, TooMuchAcc};
use sundials_ida::{
    Action, Builder, Constraint, Direction, ErrorKind, Event, Ida, InitCond, Kernels, LinSolver,
};

use crate::common::checks::*;

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// `facts` are the words that the message must hold, separated by bars.
#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, sundials_ida::Error>, facts: &str) {
    failure(result, InvalidInput, &Vec::from_iter(facts.split('|')));
}

#[track_caller]
fn run_refused(builder: Builder<'_>, facts: &str) {
    refused(builder.build().unwrap().solve([0.0, 1.0], Y0, YP0), facts);
}

fn with_roots<'a>(count: usize) -> Builder<'a> {
    decay().rootfn(count, |t, _y, _yp, g| g.fill(t - 0.5))
}

fn parametric<'a>() -> Builder<'a> {
    Ida::parametric(|t, y, yp, _p, r| decay_residual(t, y, yp, r))
}

#[test]
fn numbers_out_of_range() {
    type Setter = fn(Builder<'static>, f64) -> Builder<'static>;
    let setters: [(&str, Setter, &[f64]); 9] = [
        ("rtol", Builder::rtol, &[-1.0]),
        ("atol", Builder::atol, &[-1.0]),
        ("first_step_size", Builder::first_step_size, &[-1.0, 0.0]),
        ("max_step_size", Builder::max_step_size, &[-1.0, 0.0]),
        ("min_step_size", Builder::min_step_size, &[-1.0, 0.0]),
        ("nonlin_conv_coef", Builder::nonlin_conv_coef, &[-1.0, 0.0]),
        ("quadrature_atol", Builder::quadrature_atol, &[-1.0, 0.0]),
        ("compute_initcond_t0", Builder::compute_initcond_t0, &[0.0]),
        ("tstop", Builder::tstop, &[]),
    ];
    for (name, set, values) in setters {
        for &value in values.iter().chain(&[NAN, INF, -INF]) {
            refused(
                set(decay(), value).build(),
                &format!("{name} is {value}; give"),
            );
        }
    }
    for (builder, facts) in [
        (decay().order(0), "order is 0|1 to 5"),
        (decay().order(6), "order is 6|1 to 5"),
        (decay().max_steps(0), "max_steps is 0|usize::MAX"),
        (
            decay().max_nonlin_iters(0),
            "max_nonlin_iters is 0|1 to 1000",
        ),
        (decay().max_conv_fails(0), "max_conv_fails is 0|1 to 1000"),
        (
            decay().max_err_test_fails(1001),
            "max_err_test_fails is 1001|1 to 1000",
        ),
        (
            decay().atol_vec([1.0, NAN]).names(["x", "z"]),
            "atol_vec[1] (z) is NaN|give",
        ),
        (decay().stop_times([1.0, NAN]), "stop_times is NaN|give"),
        (
            decay().linsolver(LinSolver::spgmr().maxl(0)),
            "maxl is 0|give",
        ),
        (
            decay().linsolver(LinSolver::spgmr().max_restarts(1001)),
            "max_restarts is 1001|at most",
        ),
        (with_roots(0), "`rootfn` is given 0|from 1"),
        (with_roots(1 << 30), "`rootfn` is given 1073741824|from 1"),
        (
            decay().quadratures(0, uncoupled),
            "`quadratures` is given 0|from 1",
        ),
        (parametric().params([1.0, INF]), "params[1] is inf|finite"),
        (
            parametric().params([1.0]).param_scales([0.0]),
            "param_scales[0] is 0|positive",
        ),
        (decay().names(["x", "x"]), "0 and 1|\"x\"|its own name"),
        (
            Ida::mass_form(&[("x", 1.0), ("x", 0.0)], |_t, _y, f| f.fill(0.0)),
            "both named \"x\"",
        ),
        (
            Ida::mass_form(&[("x", 1.0), ("z", NAN)], |_t, _y, f| f.fill(0.0)),
            "mass[1] (z) is NaN",
        ),
    ] {
        refused(builder.build(), facts);
    }
}

#[test]
fn options_that_cannot_work_together() {
    let krylov = || decay().linsolver(LinSolver::spgmr());
    let jacobian = |builder: Builder<'static>| builder.jacfn(|_, _, _, _, _, _| ());
    for (builder, facts) in [
        (decay().rtol(0.0).atol(0.0), "both 0|positive"),
        (
            decay().min_step_size(2.0).max_step_size(1.0),
            "min_step_size (2)|max_step_size (1)|lower",
        ),
        (
            decay().min_step_size(2.0).first_step_size(1.0),
            "min_step_size (2)|first_step_size (1)",
        ),
        (
            decay().exclude_algvar_from_error(true),
            "exclude_algvar_from_error|algebraic_vars_idx",
        ),
        (
            decay().constraints([(0, Constraint::Positive), (0, Constraint::Negative)]),
            "y[0]|keep one",
        ),
        (
            decay().prec_solvefn(|_, _, _, _| ()),
            "prec_solvefn|direct|spgmr",
        ),
        (
            decay().jac_times_vecfn(|_, _, _, _| ()),
            "jac_times_vecfn|direct|spgmr",
        ),
        (
            krylov().prec_setupfn(|_, _| ()),
            "prec_setupfn|without `prec_solvefn`",
        ),
        (
            krylov().jac_times_setupfn(|_, _| ()),
            "jac_times_setupfn|without `jac_times_vecfn`",
        ),
        (jacobian(krylov()), "jacfn|Krylov|remove"),
        (krylov().sparsity([(0, 0)]), "sparsity|Krylov|remove"),
        (
            jacobian(decay().linsolver(LinSolver::dense())).sparsity([(0, 0)]),
            "sparsity|no effect|auto",
        ),
        (
            krylov()
                .prec_solvefn(|_, _, _, _| ())
                .linsolver(LinSolver::spgmr().band_preconditioner(1, 1)),
            "keep one",
        ),
        (decay().linsolver(LinSolver::dense().maxl(3)), "maxl|direct"),
        (
            decay().linsolver(LinSolver::auto().band_preconditioner(1, 1)),
            "band_preconditioner|direct",
        ),
        (
            decay().linsolver(LinSolver::spbcgs().max_restarts(1)),
            "max_restarts|spgmr",
        ),
        (
            decay().linsolver(LinSolver::spgmr().difference_band(1, 1)),
            "difference_band|band_preconditioner",
        ),
        (
            decay().linsolver(LinSolver::auto()).kernels(Kernels::Stock),
            "Stock|auto",
        ),
        (decay().onroot(|_| Action::Stop), "onroot|rootfn"),
        (
            decay().root_directions([Some(Direction::Rising)]),
            "root_directions|rootfn",
        ),
        (
            with_roots(2).root_directions([None]),
            "root_directions has 1|rootfn has 2",
        ),
        (decay().params([1.0]), "params|Ida::parametric"),
        (parametric().sensitivities(true), "sensitivities|params"),
        (
            parametric().params([1.0]).param_scales([1.0; 2]),
            "param_scales has 2|params has 1",
        ),
        (
            decay()
                .initial_sensitivities([0])
                .compute_initcond(InitCond::Y0),
            "initial_sensitivities|Yp0",
        ),
    ] {
        refused(builder.build(), facts);
    }
}

#[test]
fn options_that_do_not_fit_the_start() {
    let three = [("a", 1.0), ("b", 1.0), ("c", 0.0)];
    for (builder, facts) in [
        (
            decay().atol_vec([1.0]),
            "atol_vec has 1|y0 has 2|one tolerance per variable",
        ),
        (decay().names(["x"]), "1 variables are named|y0 has 2"),
        (
            Ida::mass_form(&three, |_t, _y, f| f.fill(0.0)),
            "3 variables are named|y0 has 2",
        ),
        (
            Ida::mass_form(&three, |_t, _y, f| f.fill(0.0)).names(["x", "z"]),
            "3 masses|y0 has 2",
        ),
        (
            decay().algebraic_vars_idx([2]),
            "algebraic_vars_idx|index 2|0 to 1",
        ),
        (
            decay().constraints([(7, Constraint::Positive)]),
            "constraints|index 7|0 to 1",
        ),
        (decay().sparsity([(0, 5)]), "sparsity|index 5|0 to 1"),
        (
            decay().initial_sensitivities([2]),
            "initial_sensitivities|index 2",
        ),
        (
            decay()
                .algebraic_vars_idx([0, 1])
                .exclude_algvar_from_error(true),
            "no error control|turn it off",
        ),
        (
            decay()
                .constraints([(1, Constraint::NonPositive)])
                .names(["x", "z"]),
            "y0[1] (z) is 2|NonPositive|start on",
        ),
        (decay().tstop(0.0), "tstop is 0|not ahead"),
        (decay().tstop(-1.0), "tstop is -1|not ahead"),
    ] {
        run_refused(builder, facts);
    }
}

#[test]
fn bad_times_and_starts_leave_a_run_as_it_was() {
    let mut solver = decay().names(["x", "z"]).build().unwrap();
    solver.init_step(0.0, Y0, YP0).unwrap();
    refused(solver.solve([0.0; 0], Y0, YP0), "tspan is empty|give");
    refused(
        solver.solve([0.0, 2.0, 1.0], Y0, YP0),
        "tspan[2] = 1|after 2|sort",
    );
    refused(
        solver.solve([0.0, 1.0], [0.0; 0], [0.0; 0]),
        "y0 is empty|give",
    );
    refused(
        solver.solve([0.0, 1.0], Y0, [0.0]),
        "yp0 has 1|y0 has 2|give",
    );
    refused(solver.solve_from([0.0, 1.0], Y0), "yp0|compute_initcond");
    refused(solver.reinit(0.0, [1.0], [1.0]), "y has 1|init_step");
    refused(solver.set_params([1.0]), "given 1|built with 0");
    refused(solver.set_rootfn(0, uncoupled), "given 0");
    for bad in [NAN, INF, -INF] {
        refused(
            solver.solve([0.0, bad], Y0, YP0),
            &format!("tspan[1] is {bad}|finite"),
        );
        refused(
            solver.solve([0.0, 1.0], [1.0, bad], YP0),
            &format!("y0[1] (z) is {bad}|finite"),
        );
        refused(
            solver.init_step(0.0, Y0, [bad, 0.0]),
            &format!("yp0[0] (x) is {bad}|finite"),
        );
        refused(
            solver.init_step(bad, Y0, YP0),
            &format!("t0 is {bad}|finite"),
        );
        refused(
            solver.reinit(0.0, Y0, [0.0, bad]),
            &format!("yp[1] (z) is {bad}"),
        );
        refused(solver.one_step(bad), &format!("`towards` is {bad}"));
        refused(solver.set_tstop(Some(bad)), &format!("tstop is {bad}"));
        for result in [
            solver.step(bad),
            solver.interpolate(bad),
            solver.reinit(bad, Y0, YP0),
        ] {
            refused(result, &format!("t is {bad}|finite"));
        }
    }
    assert_near(solver.step(1.0).unwrap().y[0], (-1.0_f64).exp(), 1e-6);
    refused(
        solver.solve_each([0.0, 1.0, 0.5], Y0, YP0, |_| ()),
        "tspan[2] = 0.5|sort",
    );
}

#[test]
fn tolerances_that_cannot_be_met() {
    let mut solver = Ida::builder(uncoupled)
        .atol(0.0)
        .names(["x", "z"])
        .build()
        .unwrap();
    refused(
        solver.solve([0.0, 1.0], [1.0, 0.0], [-1.0, 0.0]),
        "y[1] (z)|atol is 0|positive atol",
    );
    let mut solver = decay().rtol(1e-20).atol(1e-20).build().unwrap();
    let error = failure(
        solver.solve([0.0, 1.0], Y0, YP0),
        TooMuchAcc,
        &["raise `rtol`"],
    );
    assert_eq!(error.code(), Some(-2));
}

#[test]
fn endless_lists() {
    let mut solver = decay().build().unwrap();
    let endless = || (0_u64..).map(|k| k as f64);
    failure(
        solver.solve(endless(), Y0, YP0),
        LimitExceeded,
        &["`tspan`", "finite list"],
    );
    failure(
        solver.init_step(0.0, endless(), YP0),
        LimitExceeded,
        &["`y0`"],
    );
    failure(
        solver.init_step(0.0, Y0, endless()),
        LimitExceeded,
        &["`yp0`"],
    );
    failure(
        solver.set_tolerances_vec(1.0, endless()),
        LimitExceeded,
        &["`atol`"],
    );
    for (builder, option) in [
        (decay().atol_vec(endless()), "atol_vec"),
        (decay().stop_times(endless()), "stop_times"),
        (decay().algebraic_vars_idx(0..), "algebraic_vars_idx"),
        (decay().names(repeat("x")), "names"),
        (decay().sparsity(repeat((0, 0))), "sparsity"),
        (
            decay().constraints(repeat((0, Constraint::Positive))),
            "constraints",
        ),
    ] {
        failure(builder.build(), LimitExceeded, &[option]);
    }
}

#[test]
fn what_a_handler_sets_is_checked_too() {
    type Change = fn(&mut Event<'_>);
    let changes: [(Change, &str); 5] = [
        (|event| event.y_mut()[0] = NAN, "y[0] is NaN"),
        (|event| event.ydot_mut()[1] = INF, "ydot[1] is inf"),
        (|event| event.y_mut()[0] = -1.0, "y[0] is -1"),
        (|event| event.set_tstop(0.25), "tstop is 0.25"),
        (|event| event.set_tolerances(-1.0, 1.0), "rtol is -1"),
    ];
    for (change, fact) in changes {
        let builder = with_roots(1)
            .constraints([(0, Constraint::Positive)])
            .onroot(move |event| {
                change(event);
                Action::Continue
            });
        let mut solver = builder.build().unwrap();
        refused(
            solver.solve([0.0, 1.0], Y0, YP0),
            &format!("after `onroot` at t = 0.5|{fact}"),
        );
        failure(solver.step(1.0), ErrorKind::NotInitialized, &[]);
    }
}
