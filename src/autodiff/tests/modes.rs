//! Directions, pull-backs and objectives against derivatives worked out by hand.

use super::model;
use crate::autodiff::{Differentiable, ObjectiveTerm, Point, Seed, Tangents, Tape};
use crate::{Objective, Scalar};

const AT: Point = Point {
    t: 2.0,
    y: &[3.0, 5.0],
    yp: &[7.0, 11.0],
    p: &[13.0, 17.0],
};
const F_Y: [[f64; 2]; 2] = [[65.0, 39.0], [0.0, 11.0]];
const F_YP: [[f64; 2]; 2] = [[2.0, 0.0], [0.0, 5.0]];
const F_P: [[f64; 2]; 2] = [[15.0, 0.0], [1.0, -34.0]];

fn polynomial() -> impl Differentiable {
    model!(|t, y, yp, p, r| {
        r[0] = t * yp[0] + p[0] * y[0] * y[1];
        r[1] += y[1] * yp[1] + p[0] - p[1] * p[1];
    })
}

#[test]
fn directions_combine_states_rates_and_parameters() {
    let vectors: Vec<_> = (0..14).map(|k| [f64::from(k), 1.0]).collect();
    let seed = |k: usize| Seed {
        t: 0.0,
        y: &vectors[k],
        yp: &vectors[k + 1],
        yp_scale: 0.5,
        param: (k % 3 < 2).then_some(k % 3),
    };
    let mut tangents = Tangents::default();
    for count in 0..13 {
        let mut found = Vec::new();
        tangents
            .apply(&polynomial(), AT, count, seed, |_, r| {
                found.extend_from_slice(r)
            })
            .unwrap();
        let dot = |a: [f64; 2], b: &[f64]| a[0] * b[0] + a[1] * b[1];
        let expected = (0..count).map(seed).flat_map(|d| {
            [0, 1].map(|i| {
                dot(F_Y[i], d.y) + 0.5 * dot(F_YP[i], d.yp) + d.param.map_or(0.0, |k| F_P[i][k])
            })
        });
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

struct Cost;

impl Objective for Cost {
    fn at_output<S: Scalar>(&self, index: usize, t: f64, y: &[S], p: &[S]) -> S {
        t * y[index] * y[index] * p[0]
    }
}

#[test]
fn one_recording_serves_many_pull_backs_with_objectives_between() {
    let mut tape = Tape::default();
    tape.record(&polynomial(), AT).unwrap();
    for w in [[1.0, 0.0], [2.0, -3.0], [0.0, 0.0]] {
        let [mut y, mut yp, mut p] = [[f64::NAN; 2]; 3];
        tape.pull_back(&w, &mut y, &mut yp, &mut p);
        let expected = [F_Y, F_YP, F_P].map(|f| [0, 1].map(|j| w[0] * f[0][j] + w[1] * f[1][j]));
        assert_eq!([y, yp, p], expected);

        let mut term = |term| {
            let value = tape.objective(&Cost, term, AT.t, AT.y, AT.p, &mut y, &mut p);
            (value.unwrap(), y, p)
        };
        assert_eq!(
            term(ObjectiveTerm::AtOutput(1)),
            (650.0, [0.0, 260.0], [50.0, 0.0])
        );
        assert_eq!(term(ObjectiveTerm::Integrand), (0.0, [0.0; 2], [0.0; 2]));
    }
}
