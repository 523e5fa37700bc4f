//! Models that fail, panic, nest, keep scalars or use threads.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Rod, UNLIMITED, at, band, model, pattern};
use crate::autodiff::{Differentiable, Failure, Seed, Tangents, Tape, trace};

fn first_row(tape: &mut Tape, model: &dyn Differentiable) -> Result<[f64; 2], Failure> {
    let mut row = [0.0; 2];
    tape.record(model, at(&[3.0, 5.0]))?;
    tape.pull_back(&[1.0, 0.0], &mut row, &mut [], &mut []);
    Ok(row)
}

fn assert_all_is_well(tape: &mut Tape) {
    assert_eq!(first_row(tape, &Rod).unwrap(), [8.0, -1.0]);
    assert_eq!(trace(&Rod, at(&[0.0; 5]), UNLIMITED).unwrap().y, band(5, 1));
}

fn message<T>(result: Result<T, Failure>) -> String {
    match result {
        Err(Failure::User(error)) => error.to_string(),
        _ => panic!("expected the user's error"),
    }
}

#[test]
fn an_error_is_passed_up() {
    let failing = model!(|_, y, _, _, _| anyhow::ensure!(y[0] * y[1] < 0.0, "at {}", y[0]));
    let (mut tape, point) = (Tape::default(), at(&[3.0, 5.0]));
    let tangent = Tangents::default().apply(&failing, point, 1, |_| Seed::default(), |_, _| ());
    assert_eq!(message(tangent), "at 3");
    assert_eq!(message(trace(&failing, point, UNLIMITED)), "at 3");
    assert_eq!(message(first_row(&mut tape, &failing)), "at 3");
    assert_all_is_well(&mut tape);
}

#[test]
fn an_inner_recording_leaves_the_outer_one_intact_even_if_it_panics() {
    let nesting = model!(|_, y, _, _, r| {
        let product = y[0] * y[1];
        let panicking = model!(|_, y, _, _, _| assert!(y[0] * y[1] < 0.0));
        let mut inner = Tape::default();
        assert!(catch_unwind(AssertUnwindSafe(|| first_row(&mut inner, &panicking))).is_err());
        assert!(catch_unwind(|| trace(&panicking, at(&[1.0; 2]), UNLIMITED)).is_err());
        assert_all_is_well(&mut inner);
        r[0] = product * y[0];
    });
    assert_eq!(
        first_row(&mut Tape::default(), &nesting).unwrap(),
        [30.0, 9.0]
    );
    let traced = trace(&nesting, at(&[0.0; 2]), UNLIMITED).unwrap();
    assert_eq!(traced.y, pattern(2, &[(0, 0), (0, 1)]));
}

#[test]
fn a_scalar_kept_from_another_call_is_refused() {
    thread_local!(static KEPT: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });
    let keeping = model!(|_, y, _, _, r| {
        let kept = KEPT.replace(Some(Box::new(y[0] * y[1])));
        r[0] = kept
            .and_then(|kept| kept.downcast::<S>().ok())
            .map_or(y[0], |kept| *kept + y[0]);
    });
    let mut tape = Tape::default();
    assert_eq!(first_row(&mut tape, &keeping).unwrap(), [1.0, 0.0]);
    assert!(message(first_row(&mut tape, &keeping)).contains("kept from another call"));
    assert_all_is_well(&mut tape);
}

#[test]
fn a_model_that_uses_threads_has_a_pattern_but_no_adjoint() {
    let threaded = model!(|_, y, yp, _, r| std::thread::scope(|scope| {
        scope.spawn(|| r[0] = y[0] * y[1] + yp[1]);
    }));
    let traced = trace(&threaded, at(&[3.0, 5.0]), UNLIMITED).unwrap();
    assert_eq!(traced.y, pattern(2, &[(0, 0), (0, 1)]));
    assert_eq!(traced.yp, pattern(2, &[(0, 1)]));
    assert!(message(first_row(&mut Tape::default(), &threaded)).contains("another thread"));
}

#[test]
fn workspaces_can_move_between_threads() {
    let mut all = (
        Tape::default(),
        Tangents::default(),
        crate::derivatives::SparseJacobian::new(band(2, 0), 2),
    );
    assert_all_is_well(&mut all.0);
    let moved = std::thread::spawn(move || {
        let mut all = all;
        assert_all_is_well(&mut all.0);
    });
    moved.join().unwrap();
}
