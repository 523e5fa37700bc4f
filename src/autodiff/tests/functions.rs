//! Every function and operator, in every mode, against num-dual or a closed form.

use num_dual::{Dual64, DualNum};

use super::{UNLIMITED, assert_close, at, model};
use crate::autodiff::frame::Frame;
use crate::autodiff::lanes::Lanes;
use crate::autodiff::{Differentiable, Seed, Tangents, Tape, trace};

const INF: f64 = f64::INFINITY;

/// Checks `r[0]` of a model of two variables: the bits of its value, and its slopes.
#[track_caller]
fn check(model: &dyn Differentiable, y: [f64; 2], expected: [f64; 2]) {
    let mut plain = [0.0; 2];
    model.plain(at(&y), &mut plain).unwrap();
    let mut frame = Frame::default();
    let seed = |_| Lanes([1.0; 4]);
    frame.load(at(&y), seed, seed, seed).unwrap();
    model.evaluate(&mut frame).unwrap();
    assert_eq!(frame.r[0].value.to_bits(), plain[0].to_bits());

    let units = [[1.0, 0.0], [0.0, 1.0]];
    let seed = |k: usize| Seed {
        y: &units[k % 2],
        ..Seed::default()
    };
    for count in [1, 2, 9] {
        let mut slopes = Vec::new();
        Tangents::default()
            .apply(model, at(&y), count, seed, |k, r| slopes.push((k, r[0])))
            .unwrap();
        assert!(slopes.iter().map(|slope| slope.0).eq(0..count));
        for (k, slope) in slopes {
            assert_close(slope, expected[k % 2], 1e-14);
        }
    }

    let (mut tape, mut gradient) = (Tape::default(), [0.0; 2]);
    tape.record(model, at(&y)).unwrap();
    tape.pull_back(&units[0], &mut gradient, &mut [], &mut []);
    let traced = trace(model, at(&y), UNLIMITED).unwrap().y;
    for j in 0..2 {
        assert_close(gradient[j], expected[j], 1e-14);
        assert!(expected[j] == 0.0 || traced.position(0, j).is_some());
    }
}

/// The model whose first residual is this expression.
macro_rules! function {
    (|$a:pat_param, $b:pat_param| $body:expr) => {
        &model!(|_, y, _, _, r| r[0] = {
            let ($a, $b) = (y[0], y[1]);
            $body
        })
    };
}

/// Checks an expression against the same, or a second one, on num-dual's numbers.
macro_rules! agrees {
    ($points:expr, |$a:pat_param, $b:pat_param| $ours:expr) => {
        agrees!($points, |$a, $b| $ours, $ours)
    };
    ($points:expr, |$a:pat_param, $b:pat_param| $ours:expr, $theirs:expr) => {
        for y in $points {
            let oracle = |$a: Dual64, $b: Dual64| -> Dual64 { $theirs };
            let slope = |da, db| oracle(Dual64::new(y[0], da), Dual64::new(y[1], db)).eps;
            check(
                function!(|$a, $b| $ours),
                y,
                [slope(1.0, 0.0), slope(0.0, 1.0)],
            );
        }
    };
}

const POSITIVE: [[f64; 2]; 2] = [[0.3, 1.7], [2.5, -0.6]];
const QUADRANTS: [[f64; 2]; 4] = [[0.3, 1.7], [0.9, -0.6], [-0.4, 0.2], [-0.7, -2.0]];

#[test]
fn functions_of_one_argument_agree_with_num_dual() {
    macro_rules! each {
        ($points:expr, $($name:ident)*) => { $(agrees!($points, |a, _| a.$name());)* };
    }
    each!(QUADRANTS, sin cos tan asin acos atan sinh cosh tanh asinh atanh);
    each!(QUADRANTS, exp exp2 exp_m1 ln_1p cbrt recip);
    each!(POSITIVE, ln log2 log10 sqrt);
    each!([[1.5, 0.0], [40.0, 0.0]], acosh);
    agrees!(QUADRANTS, |a, _| a.sin_cos().0 + a.sin_cos().1 * 3.0);
    agrees!(QUADRANTS, |a, b| a.powi(3) + b.powi(-2));
}

#[test]
fn functions_of_two_arguments_agree_with_num_dual() {
    agrees!(POSITIVE, |a, _| a.powf(1.3));
    agrees!(POSITIVE, |a, b| a.powf(b), a.powd(b));
    agrees!(QUADRANTS, |a, b| a.atan2(b));
    agrees!(QUADRANTS, |a, b| a.hypot(b), (a * a + b * b).sqrt());
    agrees!(QUADRANTS, |a, _| a.hypot(2.0), (a * a + 4.0).sqrt());
}

#[test]
fn operators_agree_with_num_dual() {
    agrees!(QUADRANTS, |a, b| (a + b) * (a - b) / -b);
    agrees!(QUADRANTS, |a, b| (a + 2.0) * 3.0 * (b - 0.5) / 7.0);
    agrees!(
        QUADRANTS,
        |a, b| (2.0 + a) * (3.0 - b) + 4.0 * a + 5.0 / b,
        (a + 2.0) * (-b + 3.0) + a * 4.0 + b.recip() * 5.0
    );
    agrees!(QUADRANTS, |mut a, b| {
        a += b;
        a *= b;
        a -= b;
        a /= b + 5.0;
        a += 1.0;
        a *= 2.0;
        a -= 3.0;
        a /= 4.0;
        a
    });
    agrees!(QUADRANTS, |a, b| [a, b, a].iter().sum(), a + b + a);
    agrees!(QUADRANTS, |a, b| [a, b, a].iter().product(), a * b * a);
    check(function!(|a, _| [a].iter().sum()), [-0.0, 0.0], [1.0, 0.0]);
}

#[test]
fn piecewise_functions_follow_the_branch_taken() {
    check(
        function!(|a, b| a.abs() + b.abs()),
        [-2.0, 0.0],
        [-1.0, 1.0],
    );
    for (y, first_is_less) in [([1.0, 2.0], 1.0), ([2.0, 1.0], 0.0)] {
        let (less, more) = (first_is_less, 1.0 - first_is_less);
        check(function!(|a, b| a.min(b)), y, [less, more]);
        check(function!(|a, b| a.max(b)), y, [more, less]);
        check(function!(|a, b| if a < b { a } else { b }), y, [less, more]);
        check(
            function!(|a, b| if 1.5 > a && b >= 1.5 { a } else { b }),
            y,
            [less, more],
        );
        check(function!(|a, _| a.min(1.5)), y, [less, 0.0]);
        check(function!(|a, b| a.clamp(0.0, b)), y, [less, more]);
        check(function!(|a, b| a.clamp(b, 5.0)), y, [more, less]);
    }
    check(function!(|a, b| a.max(b)), [1.0, 1.0], [1.0, 0.0]);
    check(function!(|a, b| a.max(b)), [f64::NAN, 1.0], [0.0, 1.0]);
    check(function!(|a, b| a.clamp(b, -5.0)), [0.0, 1.0], [0.0, 1.0]);
    let steps = function!(|a, b| b * (a.floor() + a.ceil() + a.round() + a.trunc() + a.signum()));
    check(steps, [-2.5, 1.0], [0.0, -3.0 - 2.0 - 3.0 - 2.0 - 1.0]);
}

#[test]
fn an_infinite_slope_spoils_no_other() {
    check(function!(|a, b| a.sqrt() + 2.0 * b), [0.0, 1.0], [INF, 2.0]);
    check(function!(|a, b| (a.cbrt() + b) * b), [0.0, 1.0], [INF, 2.0]);
    check(
        function!(|a, b| a.asin() * b),
        [1.0, 1.0],
        [INF, 1f64.asin()],
    );
    check(function!(|a, b| a * a.sqrt() + b), [0.0, 1.0], [0.0, 1.0]);
    check(
        function!(|a, b| a.max(0.0).sqrt() + b),
        [-1.0, 1.0],
        [0.0, 1.0],
    );
    check(
        function!(|a, b| (a * a + b * b).sqrt() * a),
        [0.0; 2],
        [0.0; 2],
    );
    check(
        function!(|a, b| (-1.0 / a).exp() + b),
        [0.0, 1.0],
        [0.0, 1.0],
    );
}

#[test]
fn corners_have_their_limiting_slopes() {
    check(
        function!(|a, b| a.powi(0) + b.powi(1)),
        [0.0; 2],
        [0.0, 1.0],
    );
    check(
        function!(|a, b| a.powf(0.0) + b.powf(1.0)),
        [0.0; 2],
        [0.0, 1.0],
    );
    check(
        function!(|a, b| a.powi(2) + b.powf(1.5)),
        [0.0; 2],
        [0.0; 2],
    );
    check(function!(|a, _| a.powf(0.5)), [0.0; 2], [INF, 0.0]);
    check(function!(|a, b| a.powf(b)), [0.0, 2.0], [0.0; 2]);
    check(function!(|a, _| a.powf(3.0)), [-2.0, 0.0], [12.0, 0.0]);
    check(function!(|a, _| a.powf(2.0)), [1e-200, 0.0], [2e-200, 0.0]);
    check(
        function!(|a, _| a.powi(i32::MIN)),
        [1.0, 0.0],
        [i32::MIN.into(), 0.0],
    );
    check(
        function!(|a, b| a.hypot(b) + a.atan2(b)),
        [0.0; 2],
        [0.0; 2],
    );
    check(
        function!(|a, b| a.atan2(b)),
        [3e200, 4e200],
        [1.6e-201, -1.2e-201],
    );
    check(function!(|a, _| a.tanh()), [1e3, 0.0], [0.0; 2]);
    check(
        function!(|a, _| a.tanh()),
        [30.0, 0.0],
        [4.0 * (-60f64).exp(), 0.0],
    );
}

/// The bounds that put `f64` on the left must not get in the way of plain arithmetic.
#[test]
fn plain_numbers_mix_freely_in_generic_code() {
    let mixed = function!(|a, b| {
        let gains = [1.0, 2.0];
        let total: f64 = gains.iter().map(|gain| 2.0 * gain).sum();
        let half = 1.0 / 2.0;
        let root = (total * total - 11.0).sqrt();
        assert!(root > half && a.is_finite() && !a.is_nan() && !b.is_infinite());
        assert_eq!(format!("{a:.2} {b:?}"), "1.00 2.0");
        -root * a + half * total * b + gains[0] * gains[1] * S::from(1.0)
    });
    check(mixed, [1.0, 2.0], [-5.0, 3.0]);
}
