//! The double pendulum of the examples over 300 s. It is chaotic, so only its start and its
//! invariants can be pinned down.

use sundials_ida::Flag;

use crate::{lagrangian, model};

/// From the equations in two angles, solved at a tolerance of 1e-13.
const FIRST_CROSSINGS: [f64; 4] = [
    1.410802729927,
    4.238945151488,
    7.123407436164,
    9.959915986657,
];

fn check<D>(
    pendulum: model::Pendulum<D>,
    energy_bound: f64,
    rod_bound: f64,
) -> sundials_ida::Stats {
    let times = (0..=30_000).map(|k| f64::from(k) / 100.0);
    let mut solver = pendulum.builder.build().unwrap();
    let run = solver.solve(times, pendulum.y0, pendulum.yp0).unwrap();

    assert_eq!((run.flag, run.values.t.len()), (Flag::Success, 30_001));
    assert!((100..=130).contains(&run.roots.t.len()), "{}", run.roots.t);
    for (found, expected) in run.roots.t.iter().zip(FIRST_CROSSINGS) {
        assert!((found - expected).abs() < 5e-6, "{found} for {expected}");
    }
    for (y, yp) in run.values.y.rows().into_iter().zip(run.values.ydot.rows()) {
        assert!(model::energy(y).abs() < energy_bound, "{y}");
        assert!(model::rod_error(y) < rod_bound, "{y}");
        // The same with the positions' own derivatives for velocities.
        assert!(
            model::energy(y.iter().take(4).chain(yp)).abs() < energy_bound,
            "{yp}"
        );
    }
    run.stats
}

#[test]
fn index1_reaches_300_seconds() {
    let stats = check(model::index1(), 1.0, 2e-2);
    // About 100 are normal. One term missing from the Jacobian causes thousands.
    assert!(stats.nonlin_conv_fails < 500, "{stats:?}");
}

#[test]
fn index2_reaches_300_seconds_with_far_less_drift() {
    check(model::index2(), 1e-2, 1e-6);
}

#[test]
fn the_lagrangian_reaches_300_seconds_with_exact_rods() {
    check(lagrangian::pendulum(), 1e-2, 1e-12);
}
