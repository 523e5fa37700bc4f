//! The hand-written equations against those that the solver derives from the Lagrangian.

use sundials_ida::{Ida, Lagrangian, Scalar, anyhow::Result};

use crate::model::Pendulum;

struct Arms;

impl Lagrangian for Arms {
    fn coordinates(&self) -> Vec<String> {
        vec!["t1".into(), "t2".into()]
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], p: &[S]) -> Result<S> {
        let ([t1, t2], [w1, w2], [a, b, c1, c2]) =
            (q.try_into()?, v.try_into()?, p[..4].try_into()?);
        let kinetic = 0.5 * (a * w1 * w1 + w2 * w2) + b * w1 * w2 * (t1 - t2).cos();
        Ok(kinetic + c1 * t1.cos() + c2 * t2.cos())
    }

    fn forces<S: Scalar>(&self, _t: S, _q: &[S], v: &[S], p: &[S], f: &mut [S]) -> Result<()> {
        let ([w1, w2], [k1, k2, q1, q2, n2]) = (v.try_into()?, p[4..].try_into()?);
        let elbow = (k2 + n2 * w1 * w1) * (w2 - w1) / (w2 - w1).hypot(0.1);
        f[0] = elbow - k1 * w1 / w1.hypot(0.1) - q1 * w1 * w1.abs();
        f[1] = -elbow - q2 * w2 * w2.abs();
        Ok(())
    }
}

#[test]
fn the_equations_are_those_of_the_lagrangian() {
    let constants = [
        13.136, 1.354, 911.55, 93.152, 2.23, 1.35, 0.00754, 0.00186, 0.00633,
    ];
    let times = || (0..=50).map(|k| f64::from(k) / 100.0);
    let by_hand = Ida::any_index(Pendulum).params(constants).rtol(1e-11);
    let derived = Ida::lagrangian(Arms).params(constants).rtol(1e-11);
    let (mut by_hand, mut derived) = (by_hand.build().unwrap(), derived.build().unwrap());
    for start in [[1.0, 2.0, 3.0, -4.0], [3.0, -1.0, -0.05, 30.0]] {
        let expected = by_hand.solve_from(times(), start).unwrap().values;
        let found = derived.solve_from(times(), start).unwrap().values;
        for (found, expected) in found.ydot.row(0).iter().zip(expected.ydot.row(0)) {
            assert!(
                (found / expected - 1.0).abs() < 1e-13,
                "{found} for {expected}"
            );
        }
        for (found, expected) in found.y.iter().zip(&expected.y) {
            assert!((found - expected).abs() < 1e-6, "{found} for {expected}");
        }
    }
}
