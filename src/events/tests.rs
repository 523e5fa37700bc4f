//! The tracker on functions of time alone, with no integrator.

use super::{Junction, Path, Span, Tracker, Version};
use crate::error::{Error, ErrorKind};
use crate::results::Direction::{self, Falling, Rising};

const NOISE: f64 = 1e-3;

struct Curve<G>(G);

impl<G: Fn(f64) -> f64> Path for Curve<G> {
    fn values(&mut self, t: f64, g: &mut [f64]) -> Result<(), Error> {
        g[0] = self.0(t);
        Ok(())
    }

    fn noise(&mut self, _: f64, _: f64, _: &[f64], noise: &mut [f64]) -> Result<(), Error> {
        noise[0] = NOISE;
        Ok(())
    }

    fn response(&mut self, _: f64, _: &[f64], _: &mut [f64]) -> Result<bool, Error> {
        Ok(false)
    }
}

/// The value and the slope, before and after a restart.
struct Meeting([(f64, f64); 2]);

impl Meeting {
    fn of(&self, version: Version) -> (f64, f64) {
        self.0[usize::from(version == Version::Restarted)]
    }
}

impl Junction for Meeting {
    fn values(&mut self, version: Version, g: &mut [f64]) -> Result<(), Error> {
        g[0] = self.of(version).0;
        Ok(())
    }

    fn noise(&mut self, _: f64, _: &[f64], noise: &mut [f64]) -> Result<(), Error> {
        noise[0] = NOISE;
        Ok(())
    }

    fn exact_values(&mut self, _: &mut [f64]) -> Result<bool, Error> {
        Ok(false)
    }

    fn trend(&mut self, version: Version, duration: f64, change: &mut [f64]) -> Result<(), Error> {
        change[0] = self.of(version).1 * duration;
        Ok(())
    }
}

const STEP: f64 = 0.013;

fn span(end: f64) -> Span {
    Span {
        end,
        size: STEP,
        next: STEP,
        count: 10,
    }
}

fn started(g: f64, wanted: Option<Direction>) -> Tracker {
    let mut tracker = Tracker::default();
    tracker.reset(1, Some(&[wanted]), true).unwrap();
    tracker
        .start(&mut Meeting([(g, 0.0); 2]), 0.0, false)
        .unwrap();
    tracker
}

/// The next event up to `end`.
fn next(
    tracker: &mut Tracker,
    g: impl Fn(f64) -> f64,
    end: f64,
) -> Result<Option<(f64, Direction)>, Error> {
    let path = &mut Curve(g);
    tracker.resume(path, span(tracker.searched() + STEP))?;
    while tracker.searched() < end {
        let to = tracker.searched() + STEP;
        if let Some(t) = tracker.search(path, to, span(to))? {
            return Ok(Some((
                (t * 1e6).round() / 1e6,
                tracker.crossings()[0].direction,
            )));
        }
    }
    Ok(None)
}

fn all(tracker: &mut Tracker, g: impl Fn(f64) -> f64, end: f64) -> Vec<(f64, Direction)> {
    std::iter::from_fn(|| next(tracker, &g, end).unwrap()).collect()
}

/// A tracker at the root of 1 - t, restarted to this value and slope.
fn restarted(value: f64, slope: f64, written: bool) -> Tracker {
    let mut tracker = started(1.0, None);
    assert_eq!(
        next(&mut tracker, |t| 1.0 - t, 2.0).unwrap(),
        Some((1.0, Falling))
    );
    let t = tracker.searched();
    let meeting = &mut Meeting([(1.0 - t, -1.0), (value, slope)]);
    assert!(!tracker.restart(meeting, t, span(t), written).unwrap());
    tracker
}

#[test]
fn each_change_of_side_comes_once_and_can_be_filtered() {
    let g = |t: f64| (t - 1.0) * (t - 2.0) * (t - 3.0);
    let expected = [(1.0, Rising), (2.0, Falling), (3.0, Rising)];
    assert_eq!(all(&mut started(-6.0, None), g, 4.0), expected);
    assert_eq!(
        all(&mut started(-6.0, Some(Falling)), g, 4.0),
        [expected[1]]
    );
}

#[test]
fn a_zero_at_the_start_is_no_event() {
    assert_eq!(
        all(&mut started(0.0, None), |t| t * (1.0 - t), 2.0),
        [(1.0, Falling)]
    );
}

#[test]
fn a_wobble_within_the_noise_is_one_event() {
    let g = |t: f64| 0.01 * (1.0 - t) + 0.4 * NOISE * (200.0 * t).sin();
    assert_eq!(all(&mut started(g(0.0), None), g, 2.0).len(), 1);
}

#[test]
fn a_correction_that_sets_it_back_does_not_repeat_the_event() {
    let tracker = &mut restarted(2.0 * NOISE, -1.0, false);
    assert_eq!(all(tracker, |t| 1.0 + 2.0 * NOISE - t, 2.0), []);
}

#[test]
fn a_reset_far_back_is_followed_by_a_new_event() {
    assert_eq!(
        all(&mut restarted(1.0, -1.0, true), |t| 2.0 - t, 3.0),
        [(2.0, Falling)]
    );
}

#[test]
fn a_bounce_is_silent_and_a_switch_that_turns_it_round_is_not() {
    let g = |t: f64| (t - 1.0) * (2.0 - t) - 1e-15;
    assert_eq!(
        all(&mut restarted(-1e-15, 1.0, true), g, 3.0),
        [(2.0, Falling)]
    );
    assert_eq!(
        all(&mut restarted(-1e-15, 1.0, false), g, 3.0),
        [(1.0, Rising), (2.0, Falling)]
    );
}

#[test]
fn a_bounce_too_low_to_be_seen_and_a_rest_at_zero_are_errors() {
    let sunk = next(&mut restarted(-1e-15, 1.0, true), |t| 1.0 - t, 2.0);
    assert_eq!(sunk.unwrap_err().kind(), ErrorKind::EventPileUp);

    let (tracker, g) = (&mut started(1.0, None), |t: f64| (1.0 - t).max(0.0));
    assert!(next(tracker, g, 2.0).unwrap().is_some());
    assert!(
        next(tracker, g, 2.0)
            .unwrap_err()
            .to_string()
            .contains("stayed there")
    );
}

#[test]
fn crossings_within_one_step_all_come() {
    let g = |t: f64| (t - 1.002) * (t - 1.004) * 1e4;
    assert_eq!(
        all(&mut started(g(0.0), None), g, 2.0),
        [(1.002, Falling), (1.004, Rising)]
    );
    assert_eq!(
        all(&mut started(g(0.0), Some(Rising)), g, 2.0),
        [(1.004, Rising)]
    );

    let (tracker, g) = (&mut started(1.0, None), |t: f64| (1000.0 * t).cos());
    tracker.lead_in(span(STEP));
    for zero in (0..40).map(|k| (f64::from(k) + 0.5) * std::f64::consts::PI / 1000.0) {
        assert!((next(tracker, g, 1.0).unwrap().unwrap().0 - zero).abs() < 1e-6);
    }
}

#[test]
fn a_jump_across_zero_is_an_event_and_a_change_of_meaning_is_none() {
    for (before, after, jumps) in [
        (1.0, -1.0, true),
        (1.0, 2.0, false),
        (-1.0, -2.0, false),
        (-1.0, 1.0, true),
    ] {
        let (mut tracker, meeting) = (
            started(1.0, None),
            &mut Meeting([(before, 0.0), (after, 0.0)]),
        );
        assert_eq!(
            tracker.restart(meeting, 0.0, span(0.0), false).unwrap(),
            jumps
        );
        assert!(tracker.crossings().iter().all(|crossing| crossing.jumped));
        assert_eq!(all(&mut tracker, |_| after, 1.0), []);
    }
}
