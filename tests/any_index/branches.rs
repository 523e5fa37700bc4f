//! Comparisons, `value()` and user data, none of which the recorded graph may outlive.

use sundials_ida::{Action, ErrorKind, Ida, Model, Scalar, anyhow::Result};

use super::models::*;

#[test]
fn a_constraint_follows_its_branches() {
    // A unit mass is led along a path that is smooth in its speed, but not in its acceleration.
    let led = model!(|t, y, yp, p| [
        yp[0] - y[1],
        yp[1] - y[2],
        y[0] - if t < 1.0 {
            t * t
        } else {
            2.0 * t - 1.0 + (t - 1.0).powi(3)
        },
    ]);
    let mut solver = Ida::any_index(led).build().unwrap();
    let run = solver.solve_from([0.0, 0.5, 2.0], [0.0; 3]).unwrap();
    assert_near(
        &run.values.y,
        &[0.0, 0.0, 2.0, 0.25, 1.0, 2.0, 4.0, 5.0, 6.0],
        1e-12,
    );
}

/// Two unit masses are tied together. A spring acts on the first, four times as stiff for x < 0.
fn uneven_spring_at(t: f64) -> f64 {
    let phase = t.rem_euclid(1.5 * std::f64::consts::PI);
    match phase - std::f64::consts::PI {
        ..0.0 => phase.sin(),
        beyond => -0.5 * (2.0 * beyond).sin(),
    }
}

fn check_uneven_spring(model: impl Model) {
    let mut solver = Ida::any_index(model)
        .rtol(1e-10)
        .atol(1e-10)
        .build()
        .unwrap();
    let run = solver
        .solve_from(times(12.0, 24), [0.0, 0.0, 1.0, 1.0, 0.0])
        .unwrap();
    let exact: Vec<_> = run.values.t.iter().map(|&t| uneven_spring_at(t)).collect();
    assert_near(run.values.y.column(0), &exact, 1e-6);
}

macro_rules! tied_masses {
    (|$x:ident| $force:expr) => {
        model!(|t, y, yp, p| {
            let $x = y[0];
            [
                yp[0] - y[2],
                yp[1] - y[3],
                yp[2] + $force + y[4],
                yp[3] - y[4],
                y[0] - y[1],
            ]
        })
    };
}

#[test]
fn every_way_to_write_a_kink_gives_the_same_motion() {
    check_uneven_spring(tied_masses!(|x| if x < 0.0 { 8.0 * x } else { 2.0 * x }));
    check_uneven_spring(tied_masses!(|x| (8.0 * x).min(2.0 * x)));
    check_uneven_spring(tied_masses!(|x| 5.0 * x - 3.0 * x.abs()));
    check_uneven_spring(tied_masses!(
        |x| [2.0, 8.0][usize::from(x.value() < 0.0)] * x
    ));
    check_uneven_spring(tied_masses!(|x| S::from(x.value().min(0.0)) * 6.0 + 2.0 * x));
}

#[test]
fn a_table_may_shape_a_constraint_but_plain_arithmetic_may_not() {
    // The pieces of t², each expanded about its own row.
    let table = model!(|t, y, yp, p| {
        let row = (4.0 * t.value()).floor() / 4.0;
        [
            yp[0] - y[1],
            y[0] - (row * row + 2.0 * row * (t - row) + (t - row).powi(2)),
        ]
    });
    let run = Ida::any_index(table)
        .build()
        .unwrap()
        .solve_from([0.0, 2.9], [0.0; 2])
        .unwrap();
    assert_near(run.values.y.row(1), &[8.41, 5.8], 1e-13);

    let plain = model!(|t, y, yp, p| [yp[0] - y[1], y[0] - t.value().exp()]);
    let result = Ida::any_index(plain)
        .build()
        .unwrap()
        .solve_from([0.0, 1.0], [0.0; 2]);
    failure(result, ErrorKind::Unsupported, &["r[1]", "`value()`"]);
}

#[test]
fn a_branch_that_changes_the_index_is_refused() {
    let clutch =
        model!(|t, y, yp, p| [yp[0] - y[1] - 1.0, if t < 1.0 { y[1] } else { y[0] - 1.0 }]);
    let result = Ida::any_index(clutch)
        .build()
        .unwrap()
        .solve_from([0.0, 0.5, 2.0], [0.0; 2]);
    let error = failure(result, ErrorKind::Unsupported, &["a branch in equation 1"]);
    assert_eq!(error.partial().unwrap().values.t.len(), 2);
}

/// x follows a ramp of this slope, and y[1] is its rate.
struct Ramp(f64);

impl Model for Ramp {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        r.copy_from_slice(&[yp[0] - y[1], y[0] - self.0 * t, yp[2] - self.0]);
        Ok(())
    }
}

#[test]
fn changed_data_is_seen() {
    let builder = Ida::any_index(Ramp(1.0))
        .stop_times([1.0])
        .ontstop(|event| {
            event.data_mut().0 *= 2.0;
            event.restart();
            Action::Continue
        });
    let mut solver = builder.build().unwrap();
    let run = solver.solve_from([0.0, 2.0], [0.0; 3]).unwrap();
    assert_near(run.values.y.row(1), &[4.0, 2.0, 3.0], 1e-9);

    solver.data_mut().0 = 5.0;
    assert_near(
        &solver.init_step(2.0, [0.0; 3], [0.0; 3]).unwrap().y,
        &[10.0, 5.0, 0.0],
        1e-14,
    );
    solver.step(3.0).unwrap();
    solver.data_mut().0 = -1.0;
    solver.restart().unwrap();
    assert_near(&solver.step(4.0).unwrap().y, &[-4.0, -1.0, 4.0], 1e-9);
}
