//! Random problems with closed forms, in random units, on every linear solver.
//!
//! `DRAWS` sets how many there are. With `--nocapture`, the counts are printed beside plain IDA's.

use std::f64::consts::TAU;

use fastrand::Rng;
use rayon::prelude::*;
use sundials_ida::{Action, Ida};

use super::ways::*;
use super::wrong_steps::response;
use crate::common::checks::all_solvers;

/// A result is wrong if it is off by more than this many tolerances of the solution's peak.
const SLACK: f64 = 300.0;

/// v' = f(t, v), beside x' = −x, which holds the steps down. All is in natural units.
struct Family {
    name: &'static str,
    rate: Box<dyn Fn(f64, f64) -> f64 + Send + Sync>,
    exact: Box<dyn Fn(f64) -> f64>,
    times: Vec<f64>,
    peak: f64,
}

fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}

fn draw_family(rng: &mut Rng) -> Family {
    let end = [1.0, 2.0, 4.0, 5.0][rng.usize(..4)];
    let times = grid(end, [1, 2, 5, 20, 100][rng.usize(..5)]);
    let family = |name, peak, rate, exact| Family {
        name,
        rate,
        exact,
        times: times.clone(),
        peak,
    };
    match rng.u8(..5) {
        0 => {
            // Each of the first steps of a long interval is a whole number of half periods.
            let omega = TAU * [500.0 / end, 3.0, 10.0, 50.0][rng.usize(..4).max(rng.usize(..2))];
            let rate = move |t: f64, v| (omega * t).sin() - v;
            // Errors of phase add up over the periods within the time of decay.
            family(
                "forcing",
                0.1,
                Box::new(rate),
                Box::new(move |t| response(omega, t)),
            )
        }
        1 => {
            let (middle, width) = (
                times[rng.usize(1..times.len())],
                log_uniform(rng, 1e-6, 0.1),
            );
            let on = middle - width * rng.f64();
            let rate = move |t, v| f64::from((on..on + width).contains(&t)) / width - v;
            let exact =
                move |t: f64| (on - t).min(0.0).exp() * (t - on).clamp(0.0, width).exp_m1() / width;
            family("pulse", 1.0, Box::new(rate), Box::new(exact))
        }
        2 => {
            let (gain, off) = (log_uniform(rng, 1e3, 1e12), end * (0.1 + 0.8 * rng.f64()));
            let rate = move |t, v| gain * f64::from(t < off) * (1.0 - v) + 2.0 - v;
            let held = (gain + 2.0) / (gain + 1.0);
            let exact = move |t: f64| 2.0 - (2.0 - held) * (off - t).min(0.0).exp();
            family("clamp", 2.0, Box::new(rate), Box::new(exact))
        }
        3 => {
            let growth = log_uniform(rng, 0.1, 5.0) / end;
            let exact = move |t: f64| (growth * t).exp();
            family(
                "growth",
                exact(end),
                Box::new(move |_, v| growth * v),
                Box::new(exact),
            )
        }
        _ => {
            let top = end * (0.1 + 0.8 * rng.f64());
            let exact = move |t: f64| 1.0 - (t / top - 1.0).powi(2);
            let peak = 1.0_f64.max(-exact(end));
            family(
                "threshold",
                peak,
                Box::new(move |t, _| 2.0 * (1.0 - t / top) / top),
                Box::new(exact),
            )
        }
    }
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Right,
    Refused(String),
    Wrong(String),
}

fn run(seed: u64, safeguards: bool) -> Outcome {
    let rng = &mut Rng::with_seed(seed);
    let Family {
        name,
        rate,
        exact,
        times,
        peak,
    } = draw_family(rng);
    let [size, weight] = [(); 2].map(|()| log_uniform(rng, 1e-12, 1e12));
    let (clock, rtol) = (2_f64.powi(rng.i32(-30..30)), log_uniform(rng, 1e-8, 1e-4));
    let (x0, v0) = (f64::from(rng.bool()), exact(0.0));
    let (solvers, way) = (all_solvers(), WAYS[rng.usize(..3)]);
    let linsolver = solvers.get(rng.usize(..solvers.len() + 3)).cloned();
    let leaves_atol = rng.bool() && size < 1.0 && x0 != 0.0;
    let depth = log_uniform(rng, 0.05, 0.5);
    let case =
        format!("seed {seed}: {name}, {way:?}, {linsolver:?}, rtol {rtol:.0e}, size {size:.0e}");

    let yp0 = [rate(0.0, v0), -x0].map(|rate| rate * size / clock);
    let mut roots = Vec::new();
    let mut builder = Ida::builder(|t, y, yp, r| {
        r[0] = weight * (clock * yp[0] - size * rate(t / clock, y[0] / size));
        r[1] = clock * yp[1] + y[1];
    });
    builder = builder.rtol(rtol).safeguards(safeguards);
    builder = linsolver
        .into_iter()
        .fold(builder, |builder, solver| builder.linsolver(solver));
    if !leaves_atol {
        builder = builder.atol(1e-3 * rtol * size);
    }
    let counts_roots = name == "threshold" && !matches!(way, Way::Stepping);
    if name == "threshold" {
        builder = (builder.rootfn(1, |_t, y, _yp, g| {
            g[0] = y[0] / size - (1.0 - depth * depth)
        }))
        .onroot(|event| {
            roots.push(event.t() / clock);
            Action::Continue
        });
    }
    let scaled: Vec<f64> = times.iter().map(|t| t * clock).collect();
    let mut solver = builder.build().unwrap();
    let rows = match rows(&mut solver, way, &scaled, (&[v0 * size, x0 * size], &yp0)) {
        Ok(rows) => rows,
        Err(error) => return Outcome::Refused(format!("{case}: {error}")),
    };
    let was_refined =
        (solver.recoveries().iter()).any(|done| done.to_string().contains("`atol` down"));
    drop(solver);
    // Where the default `atol` is not far below the values, it is what the user has asked for.
    let floor = if leaves_atol && size > 1e-10 && !was_refined {
        1e-12 / size
    } else {
        0.0
    };
    let error = |(&t, row): (&f64, &Vec<f64>)| (row[0] / size - exact(t)).abs();
    let error = times.iter().zip(&rows).map(error).fold(0.0, f64::max) / (rtol * peak + floor);
    let returns = exact(times[times.len() - 1]) < 1.0 - depth * depth
        && exact(times[times.len() - 1] - 1e-9) > exact(times[times.len() - 1]);
    let is_clear = (exact(times[times.len() - 1]) - (1.0 - depth * depth)).abs() > SLACK * rtol;
    match error <= SLACK {
        false => Outcome::Wrong(format!("{case}: {error:.1e} tolerances off")),
        true if counts_roots && is_clear && roots.len() != 1 + usize::from(returns) => {
            Outcome::Wrong(format!("{case}: roots at {roots:?}"))
        }
        true => Outcome::Right,
    }
}

/// Each has an output time within the step in which the clamp lets go.
#[test]
fn a_row_does_not_hide_the_end_of_its_step() {
    assert_right(&[14422, 17923, 21535, 22191, 25239]);
}

fn assert_right(seeds: &[u64]) {
    for &seed in seeds {
        assert_eq!(run(seed, true), Outcome::Right);
    }
}

/// Each solve leaves a fraction of a tolerance, always on the same side.
#[test]
fn the_errors_of_krylov_solves_do_not_add_up() {
    assert_right(&[10016, 14863, 20288, 20459, 39146, 51651, 61242, 92943]);
}

#[test]
fn a_krylov_solver_is_measured_anew_when_a_clamp_lets_go() {
    assert_right(&[20124, 23780, 30566, 46584, 50003, 51916]);
    // GMRES broke down under a test that rounding cannot meet, and reported a residual of 0.
    assert_right(&[48110, 90720, 165_955, 293_942]);
    // These crawled until they were refused.
    assert_right(&[10679, 33873, 60354, 69440, 77576]);
}

#[test]
fn a_step_that_collapses_at_a_jump_is_not_taken_on_trust() {
    assert_right(&[23405, 61270]);
}

/// The predictor happens to have the right slope when the matrix is at last renewed.
#[test]
fn a_stale_matrix_is_found_after_its_error_has_faded() {
    assert_right(&[44975]);
}

#[test]
fn the_default_atol_leaves_a_small_solution_its_digits() {
    assert_right(&[90040, 245_162]);
}

#[test]
fn every_draw_is_right_or_refused() {
    let given = std::env::var("DRAWS")
        .ok()
        .map(|draws| draws.parse().unwrap());
    let draws: u64 = given.unwrap_or(400);
    for safeguards in [false, true]
        .into_iter()
        .filter(|&on| on || given.is_some())
    {
        let (mut refused, mut wrong) = (Vec::new(), Vec::new());
        let outcomes = (0..draws).into_par_iter().map(|seed| run(seed, safeguards));
        for outcome in outcomes.collect::<Vec<_>>() {
            match outcome {
                Outcome::Right => {}
                Outcome::Refused(why) => refused.push(why),
                Outcome::Wrong(how) => wrong.push(how),
            }
        }
        let right = draws as usize - refused.len() - wrong.len();
        println!(
            "safeguards {safeguards}: {right} right, {} refused, {} wrong",
            refused.len(),
            wrong.len()
        );
        if safeguards {
            wrong
                .iter()
                .take(12)
                .chain(refused.iter().take(6))
                .for_each(|case| println!("{case}"));
            assert!(wrong.is_empty() && refused.len() as u64 <= draws / 50);
        }
    }
}
