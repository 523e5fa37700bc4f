//! Recorded expressions and their derivatives, against `f64` and against num-dual.

use num_dual::{Dual3_64, DualNum};

use super::{Derivation, Graph, Leaf, Program, RESERVED_CELLS, Term};
use crate::autodiff::{Point, Scalar};
use crate::names::Names;
use crate::transform::recording::{Form, Symbol, Transcript};

const MAX_BYTES: usize = 1 << 24;

/// The value and the first three derivatives in t of a function that is recorded at `recorded_at`,
/// and whether its guards hold at `t`.
fn derivatives(function: impl Fn(Symbol) -> Symbol, recorded_at: f64, t: f64) -> ([f64; 4], bool) {
    let code = |t, _: &[Symbol], _: &[Symbol], _: &[Symbol], out: &mut [Symbol]| {
        out[0] = function(t);
        Ok(())
    };
    let (y, yp, p) = (&[0.0], &[0.0], &[]);
    let (mut transcript, mut graph) = (Transcript::default(), Graph::new(MAX_BYTES));
    let at = Point {
        t: recorded_at,
        y,
        yp,
        p,
    };
    assert!((transcript.record(&code, at, Form::Residual, &Names::default(), MAX_BYTES)).is_ok());
    let inputs = [graph.leaf(Leaf::Time), Term::ZERO, Term::ZERO];
    let imported = transcript.import(&mut graph, &inputs).unwrap();
    let (mut terms, mut derivation) = (imported.outputs, Derivation::default());
    for order in 0..3 {
        terms.push(derivation.in_time(&mut graph, terms[order]).unwrap());
    }
    terms.extend(imported.guards);
    let program = Program::new(&mut graph, &terms, RESERVED_CELLS + 1, |_| RESERVED_CELLS).unwrap();
    let mut out = vec![0.0; terms.len()];
    program
        .run(&mut vec![t; RESERVED_CELLS + 1], &mut out)
        .unwrap();
    (
        out[..4].try_into().unwrap(),
        out[4..].iter().all(|&change| change == 0.0),
    )
}

#[track_caller]
fn assert_close(name: &str, found: [f64; 4], expected: [f64; 4]) {
    for (found, expected) in found.into_iter().zip(expected) {
        let close = (found - expected).abs() <= 1e-11 * (1.0 + expected.abs());
        assert!(close, "{name}: {found} is not {expected}");
    }
}

macro_rules! check {
    ($($t:literal: |$x:ident| $ours:expr $(=> $theirs:expr)?;)*) => {$({
        // The argument is not t itself, so that the chain rule is tested too.
        let function = |t: Symbol| { let $x = t * t - 0.1; $ours };
        let t = Dual3_64::new($t, 1.0, 0.0, 0.0);
        let $x = t * t - 0.1;
        let dual: Dual3_64 = check!(@last $ours $(, $theirs)?);
        let (found, _) = derivatives(function, $t + 0.01, $t);
        assert_close(stringify!($ours), found, [dual.re, dual.v1, dual.v2, dual.v3]);
    })*};
    (@last $only:expr) => { $only };
    (@last $first:expr, $second:expr) => { $second };
}

#[test]
fn every_function_has_three_right_derivatives() {
    check! {
        0.7: |x| x.sin(); 0.7: |x| x.cos(); 0.7: |x| x.tan();
        0.7: |x| x.asin(); 0.7: |x| x.acos(); 0.7: |x| x.atan();
        0.7: |x| x.sinh(); 0.7: |x| x.cosh(); 0.7: |x| x.tanh();
        0.7: |x| x.asinh(); 1.7: |x| x.acosh(); 0.7: |x| x.atanh();
        0.7: |x| x.exp(); 0.7: |x| x.exp2(); 0.7: |x| x.exp_m1();
        0.7: |x| x.ln(); 0.7: |x| x.ln_1p(); 0.7: |x| x.log2(); 0.7: |x| x.log10();
        0.7: |x| x.sqrt(); 0.7: |x| x.cbrt(); 0.7: |x| x.recip();
        0.7: |x| x.powi(5); 0.7: |x| x.powi(-3); 0.7: |x| x.powi(0) * x;
        0.7: |x| x.powf(2.5); 0.7: |x| x.powf(-2.0); 0.7: |x| x.powf(x) => x.powd(x);
        0.7: |x| x.sin_cos().0 / x.sin_cos().1;
        0.7: |x| x.atan2(-x * x);
        0.7: |x| x.hypot(x * x) => (x * x + x.powi(4)).sqrt();
        0.7: |x| x.abs() => x; 0.2: |x| x.abs() => -x;
        0.2: |x| x.signum() * x => -x;
        1.7: |x| x.floor() * x => x * 2.0; 1.7: |x| x.ceil() * x => x * 3.0;
        1.7: |x| x.round() * x => x * 3.0; 1.7: |x| (-x).trunc() * x => x * -2.0;
        0.7: |x| x.min(x * x) => x * x; 0.7: |x| x.max(x * x) => x;
        1.7: |x| x.min(x * x) => x; 1.7: |x| x.max(x * x) => x * x;
        0.7: |x| x.clamp(0.0, 1.0) => x; 1.7: |x| x.clamp(0.0, x.ln()) => x.ln();
        0.7: |x| x.clamp(x + 1.0, -x) => x + 1.0; 0.7: |x| x.clamp(x - 1.0, -x * 9.0) => -x * 9.0;
        0.7: |x| x.clamp(f64::NEG_INFINITY, f64::INFINITY) => x;
        0.7: |x| 2.0 / (3.0 - x) - [x, x * x].iter().product::<Symbol>() + [x; 3].iter().sum::<Symbol>()
            => (-x + 3.0).recip() * 2.0 - x.powi(3) + x * 3.0;
        0.7: |x| (x * 1e-200 * 1e-200 * x + x * 1e150 * 1e150) * 1e-300 => x;
    }
}

#[test]
fn zero_times_an_infinite_slope_is_zero() {
    let (found, _) = derivatives(|t| t * t.sqrt(), 1.0, 0.0);
    assert_eq!(found[..2], [0.0, 0.0]);
}

#[test]
fn guards_hold_on_the_recorded_side_only() {
    let ramp = |t: Symbol| if t > 1.0 { t * t } else { t };
    assert_eq!(derivatives(ramp, 2.0, 3.0), ([9.0, 6.0, 2.0, 0.0], true));
    assert!(!derivatives(ramp, 2.0, 1.0).1);
    assert!(derivatives(ramp, 0.0, 1.0).1);
    let finite = |t: Symbol| if t.ln().is_finite() { t } else { -t };
    assert!(derivatives(finite, 2.0, 3.0).1 && !derivatives(finite, 2.0, -1.0).1);
}

#[test]
fn multiples_share_a_node_and_cancel() {
    let mut graph = Graph::new(MAX_BYTES);
    let [x, y] = [0, 1].map(|index| graph.leaf(Leaf::Param(index)));
    let [twice_x, twice_y] = [x, y].map(|term| graph.times(2.0, term));
    let (a, b) = (graph.sub(x, y), graph.sub(twice_y, twice_x));
    let twice_a = graph.times(2.0, a);
    assert!(graph.add(twice_a, b).is_zero());
    let sum = graph.add(a, y);
    assert_eq!(graph.gathered(sum).unwrap(), x);
}

#[test]
fn a_full_graph_says_so() {
    let mut graph = Graph::new(1 << 14);
    let mut term = graph.leaf(Leaf::Time);
    for _ in 0..100 {
        term = graph.unary(super::Function::Sin, term);
    }
    assert_eq!(
        graph.check().unwrap_err().kind(),
        crate::ErrorKind::LimitExceeded
    );
}
