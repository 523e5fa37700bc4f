//! The metrics and the baselines, against values worked out on paper.

use crate::frame::{Features, Frame};
use crate::score::{Clip, Score, keep_turning};

const DOWN: [f64; 6] = [0.0, 0.0, 30.0, 0.0, 70.0, 0.0];
/// The upper arm down and the lower to the right.
const BENT: [f64; 6] = [0.0, 0.0, 30.0, 0.0, 30.0, 40.0];
const UP: [f64; 6] = [0.0, 0.0, -30.0, 0.0, -70.0, 0.0];

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-9),
        "{found:?} {expected:?}"
    );
}

#[test]
fn features_are_of_the_upper_arm_and_of_the_angle_between() {
    let right_then_down = Frame::from_row([1.0, 1.0, 1.0, 4.0, 5.0, 4.0]);
    assert!((right_then_down.features() - Features::new(1.0, 0.0, -1.0, 0.0)).amax() < 1e-15);
}

#[test]
fn metrics_match_a_worked_example() {
    // Against DOWN, the squared errors of the features sum to 2 for BENT and to 4 for UP, and the
    // tip is off by 40·√2 and 140 units.
    let clip = |truth: [[f64; 6]; 2]| Clip {
        name: String::new(),
        seen: Vec::new(),
        truth: truth.map(Frame::from_row).into(),
    };
    let clips = [[DOWN, DOWN], [DOWN, BENT], [BENT, UP], [UP, UP]].map(clip);
    let score = Score::new(&vec![vec![Frame::from_row(DOWN).into(); 2]; 4], &clips);

    let median = (0.25_f64.sqrt() + 0.75_f64.sqrt()) / 2.0;
    assert_close(&[score.rmse, score.median], &[0.5_f64.sqrt(), median]);
    assert_close(
        &score.rmse_by_frame,
        &[6.0 / 16.0, 10.0 / 16.0].map(f64::sqrt),
    );
    let bent = 8.0 * 2.0_f64.sqrt();
    assert_close(
        &score.tip_by_frame,
        &[(bent + 28.0) / 4.0, (bent + 56.0) / 4.0],
    );
}

#[test]
fn steady_turning_is_continued_across_the_top() {
    let at = |n: u32| {
        let (upper, lower) = (3.1 + 0.03 * f64::from(n), -3.0 - 0.1 * f64::from(n));
        let (x, y) = (7.0 + 30.0 * upper.cos(), 9.0 + 30.0 * upper.sin());
        Frame::from_row([
            7.0,
            9.0,
            x,
            y,
            x + 40.0 * lower.cos(),
            y + 40.0 * lower.sin(),
        ])
    };
    let forecast = keep_turning(&[0, 1, 2, 3].map(at));
    assert_close(&forecast[0].frame.row(), &at(4).row());
    assert_close(&forecast[199].frame.row(), &at(203).row());
}
