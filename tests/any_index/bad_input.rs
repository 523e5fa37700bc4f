//! What cannot be solved, or is not supported, is refused by name.

use sundials_ida::ErrorKind::{ConvFail, InitCond, InvalidInput, LimitExceeded, Unsupported};
use sundials_ida::{Ida, Lagrangian, Model, Objective, Scalar, anyhow::Result};

use super::models::*;

const ROUGH: [f64; 5] = [0.6, -0.5, 1.0, 0.0, 0.0];

fn run<D: Model>(model: D, y0: &[f64]) -> Result<sundials_ida::Solution, sundials_ida::Error> {
    Ida::any_index(model).build()?.solve_from([0.0, 2.0], y0)
}

#[test]
fn too_few_or_too_many_equations() {
    let short = model!(|t, y, yp, p| [yp[0] - y[1], yp[1] + y[2]]);
    failure(run(short, &[0.0; 3]), InvalidInput, &["too few", "r[2]"]);
    let uneven = model!(|t, y, yp, p| [yp[0] - y[0], y[0] - t, y[1] + y[2]]);
    let words = ["equation 0 and equation 1", "y[1] and y[2]"];
    failure(run(uneven, &[0.0; 3]), InvalidInput, &words);
}

/// A point in the plane, under the constraint that `self.0` picks and the unit circle.
struct Tied(u8);

impl Lagrangian for Tied {
    fn coordinates(&self) -> Vec<String> {
        names(["x", "y"])
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        Ok(0.5 * (v[0] * v[0] + v[1] * v[1]) - q[1])
    }

    fn holonomic_names(&self) -> Vec<String> {
        names(["rod", "other"])
    }

    fn holonomic<S: Scalar>(&self, t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = q[0] * q[0] + q[1] * q[1] - 1.0;
        g[1] = match self.0 {
            0 => 3.0 * g[0],
            1 => q[0].hypot(q[1]) - 1.0,
            2 => q[0] - 1.0,
            3 => q[0] - 2.0,
            4 => q[0] - t,
            _ => return Ok(()),
        };
        Ok(())
    }
}

fn tied(which: u8) -> Result<sundials_ida::Solution, sundials_ida::Error> {
    let mut solver = Ida::lagrangian(Tied(which)).build()?;
    solver.solve_from(times(2.0, 7), [0.6, -0.5, 0.0, 0.0, 0.0, 0.0])
}

const BOTH: &str = "equation 4 (rod) and equation 5 (other)";

#[test]
fn redundant_or_missing_constraints() {
    failure(tied(0), InvalidInput, &[BOTH, "redundant"]);
    failure(tied(1), InvalidInput, &[BOTH, "redundant"]);
    failure(tied(5), InvalidInput, &["g[1] (other) is never written"]);
}

#[test]
fn a_mechanism_that_is_locked_or_cannot_close() {
    failure(tied(2), InitCond, &[BOTH, "locked"]);
    failure(tied(3), InitCond, &[BOTH, "unable to close"]);
}

#[test]
fn a_mechanism_that_locks_on_the_way_keeps_its_rows() {
    let error = failure(tied(4), ConvFail, &[BOTH, "locks"]);
    assert!((error.t().unwrap() - 1.0).abs() < 1e-4, "{error}");
    assert_eq!(error.partial().unwrap().values.y.dim(), (4, 6));
    assert_eq!(error.state().unwrap().y.len(), 6);
}

#[test]
fn held_values_that_contradict_a_constraint_or_leave_a_choice() {
    let start =
        |held: &[&str], y0: [f64; 5]| textbook().hold(held).build()?.solve_from([0.0, 1.0], y0);
    let words = ["equation 4 (rod)", "y[0] (x) = 0.6", "y[1] (y) = -0.5"];
    failure(start(&["x", "y"], ROUGH), InitCond, &words);
    let words = ["equation 4 (rod)", "y[0] (x) = 2"];
    failure(start(&["x"], [2.0, -0.5, 0.0, 0.0, 0.0]), InitCond, &words);
    let words = ["equation 4 (rod)", "y[2] (u) = 1"];
    failure(start(&["x", "u", "v"], ROUGH), InitCond, &words);
    let words = ["y0[1] (y)", "sign"];
    failure(start(&["x"], [0.6, 0.0, 0.0, 0.0, 0.0]), InitCond, &words);
    failure(start(&["z"], ROUGH), InvalidInput, &["`hold`", "\"z\""]);
    let beyond = textbook()
        .hold_idx([5])
        .build()
        .unwrap()
        .solve_from([0.0, 1.0], ROUGH);
    failure(beyond, InvalidInput, &["hold", "5"]);
}

#[test]
fn options_that_do_not_apply() {
    for (name, builder) in [
        ("`jacfn`", textbook().jacfn(|_, _, _, _, _, _| ())),
        ("`sparsity`", textbook().sparsity([(0, 0)])),
        ("`algebraic_vars_idx`", textbook().algebraic_vars_idx([4])),
        (
            "`compute_initcond`",
            textbook().compute_initcond(sundials_ida::InitCond::Yp0),
        ),
        (
            "`linsolver`",
            textbook().linsolver(sundials_ida::LinSolver::spgmr()),
        ),
        ("`prec_solvefn`", textbook().prec_solvefn(|_, _, _, _| ())),
    ] {
        failure(builder.build(), InvalidInput, &[name, "`Ida::any_index`"]);
    }
    let plain = Ida::builder(|_, _, _, _| ()).hold_idx([0]).build();
    failure(plain, InvalidInput, &["`hold`", "`Ida::any_index`"]);

    struct Nothing;
    impl Objective for Nothing {}
    let mut solver = Ida::any_index(model!(|t, y, yp, p| [yp[0]]))
        .build()
        .unwrap();
    let gradient = solver.gradient(&Nothing, [0.0, 1.0], [0.0], [0.0]);
    failure(gradient, Unsupported, &["`gradient`"]);
    failure(
        solver.check_jacobian(0.0, [0.0], [0.0]),
        Unsupported,
        &["`check_jacobian`"],
    );
}

#[test]
fn a_graph_beyond_its_limit() {
    let chain = Rods {
        links: 100,
        length: 1.0,
    };
    let mut solver = Ida::lagrangian(chain)
        .max_matrix_bytes(1 << 19)
        .build()
        .unwrap();
    let result = solver.solve_from([0.0, 1.0], (0..500).map(f64::from));
    failure(
        result,
        LimitExceeded,
        &["2048 operations", "`max_matrix_bytes`"],
    );
}

#[test]
fn failures_of_the_model_are_in_its_own_terms() {
    let logarithm = model!(|t, y, yp, p| [
        yp[0] - y[1],
        yp[1] - y[2],
        y[0] - (1.0 - t).sqrt().sqrt().min(0.5).ln()
    ]);
    let error = run(logarithm, &[0.0; 3]).unwrap_err();
    assert!(
        !error.to_string().contains("[3]") && error.state().unwrap().y.len() == 3,
        "{error}"
    );
    let undefined = model!(|t, y, yp, p| [yp[0] - y[1], (y[1] - 1.0).ln()]);
    failure(
        run(undefined, &[0.0; 2]),
        sundials_ida::ErrorKind::Callback,
        &["r[1] = NaN"],
    );

    struct Threaded;
    impl Model for Threaded {
        fn residual<S: Scalar>(&self, _: S, y: &[S], yp: &[S], _: &[S], r: &mut [S]) -> Result<()> {
            r[0] = std::thread::scope(|scope| scope.spawn(|| yp[0] + y[0]).join().unwrap());
            Ok(())
        }
    }
    failure(
        run(Threaded, &[1.0]),
        Unsupported,
        &["r[0]", "another thread"],
    );
}

#[test]
fn derivatives_that_cancel_with_weights_that_vary() {
    let turned = model!(|t, y, yp, p| {
        let (moving, fixed) = (yp[0] + yp[1] + y[0], y[1] - y[0]);
        [
            t.cos() * moving - t.sin() * fixed,
            t.sin() * moving + t.cos() * fixed,
        ]
    });
    let words = ["equation 0 and equation 1", "weights that vary"];
    failure(run(turned, &[1.0; 2]), InvalidInput, &words);
}
