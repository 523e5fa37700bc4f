//! Random sequences of calls, with random options, hostile numbers and callbacks that misbehave.
//!
//! Nothing may crash, hang, panic by itself, or succeed with a number that is not finite.
//! `RANDOM_CALLS` sets the number of sequences, and `RANDOM_SEED` the seed of the first.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use sundials_ida::{Error, Flag, Ida, Objective, Scalar, Solution, Step};

use super::unruly;
use super::unruly::{Chooser, Plant, Saboteur};
use crate::common::checks::survive;

#[derive(Debug, Default)]
struct Tally {
    successes: u64,
    errors: u64,
    panics: u64,
}

struct Energy;

impl Objective for Energy {
    fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
        y[0] * y[0]
    }

    fn at_output<S: Scalar>(&self, _index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
        y[y.len() - 1]
    }
}

fn assert_finite<'v>(values: impl IntoIterator<Item = &'v f64>) {
    assert!(
        values.into_iter().all(|value| value.is_finite()),
        "a result is not finite"
    );
}

fn check_step(step: &Step) {
    assert_finite([&step.t].into_iter().chain(&step.y).chain(&step.ydot));
    assert_finite(step.quadratures.iter().flatten());
    assert_finite(
        step.sensitivities
            .iter()
            .chain(&step.initial_sensitivities)
            .flatten(),
    );
    assert_eq!(step.flag == Flag::RootReturn, !step.crossings.is_empty());
}

fn check_solution(solution: &Solution, choose: &mut Chooser) {
    for rows in [&solution.values, &solution.roots, &solution.tstop] {
        assert_finite(rows.t.iter().chain(&rows.y).chain(&rows.ydot));
        assert_eq!(rows.y.nrows(), rows.t.len());
    }
    assert_finite(solution.quadratures.iter().flatten());
    assert_finite(
        solution
            .sensitivities
            .iter()
            .chain(&solution.initial_sensitivities)
            .flatten(),
    );
    assert_eq!(solution.crossings.len(), solution.roots.t.len());
    if let Ok(step) = solution.at(choose.float(-0.5, 0.5)) {
        check_step(&step);
    }
}

/// One solver, and where its run is thought to be.
struct Sequence {
    solver: Ida<'static, Plant>,
    saboteur: Arc<Saboteur>,
    choose: Chooser,
    n: usize,
    t: f64,
    direction: f64,
}

impl Sequence {
    fn next_time(&mut self) -> f64 {
        match self.choose.rng.u8(..12) {
            0 => self.t,
            1 => self.t.next_up(),
            2 => self.t - self.direction * 1e-3,
            // Stop times and roots lie on this grid too.
            3..7 => (8.0 * self.t).round() / 8.0 + self.direction / 8.0,
            _ => self.t + self.direction * self.choose.float(0.0, 0.3),
        }
    }

    fn start(&mut self) -> (Vec<f64>, Vec<f64>) {
        let n = self.choose.count(self.n);
        let (mut y, mut yp) = self.solver.data().consistent_start(n);
        for values in [&mut y, &mut yp] {
            self.choose.spoil(values);
        }
        (y, yp)
    }

    fn span(&mut self) -> Vec<f64> {
        self.t = self.choose.float(0.0, 0.0);
        let mut times = vec![self.t];
        for _ in 0..self.choose.rng.usize(..4) {
            self.t += self.direction * (self.next_time() - self.t).abs();
            times.push(self.t);
        }
        self.choose.spoil(&mut times);
        times
    }

    fn begin(&mut self) -> Result<Option<Step>, Error> {
        let (times, (y, yp)) = (self.span(), self.start());
        let solution = match self.choose.rng.u8(..9) {
            0 => self.solver.solve_from(times, y)?,
            1 => {
                let saboteur = &self.saboteur;
                self.solver.solve_each(times, y, yp, |row| {
                    assert_finite(
                        row.y
                            .iter()
                            .chain(row.ydot)
                            .chain(row.quadratures.unwrap_or_default()),
                    );
                    saboteur.strike::<f64>(&mut [])
                })?;
                return Ok(None);
            }
            8 => {
                let gradient = self.solver.gradient(&Energy, times, y, yp)?;
                assert_finite(
                    gradient
                        .params
                        .iter()
                        .chain(&gradient.y0)
                        .chain([&gradient.value]),
                );
                gradient.solution
            }
            2..5 => self.solver.solve(times, y, yp)?,
            _ => {
                return self
                    .solver
                    .init_step(self.choose.float(0.0, 0.0), y, yp)
                    .map(Some);
            }
        };
        check_solution(&solution, &mut self.choose);
        Ok(None)
    }

    fn adjust(&mut self) -> Result<(), Error> {
        let t = self.next_time();
        let (solver, choose) = (&mut self.solver, &mut self.choose);
        match choose.rng.u8(..10) {
            0 | 1 => solver.set_tstop(choose.rng.bool().then_some(t))?,
            2 => solver.set_tolerances(choose.tolerance(), choose.tolerance())?,
            3 => {
                solver.set_tolerances_vec(choose.tolerance(), choose.floats(self.n, 1e-5, 1e-3))?
            }
            4 => solver.set_rootfn(choose.count(2), unruly::roots(&self.saboteur, choose))?,
            5 => solver.remove_rootfn()?,
            6 => solver.set_params(choose.floats(solver.params().len(), 0.5, 2.0))?,
            7 => solver.data_mut().forcing = choose.float(-1.0, 1.0),
            8 => solver
                .set_deadline(Instant::now() + Duration::from_secs(86_400 * choose.rng.u64(..4))),
            _ => {
                solver.set_deadline(None);
                solver.set_cancel(None);
            }
        }
        Ok(())
    }

    fn call(&mut self, first: bool) -> Result<(), Error> {
        let t = self.next_time();
        let step = match self.choose.rng.u8(if first { 0..3 } else { 0..21 }) {
            0..3 => self.begin()?,
            3..9 => Some(self.solver.step(t)?),
            9..12 => Some(self.solver.one_step(t)?),
            12 => Some(self.solver.interpolate(t)?),
            13 | 14 => {
                let (y, yp) = self.start();
                Some(self.solver.reinit(t, y, yp)?)
            }
            15 => Some(self.solver.restart()?),
            16 => {
                let rest = self.solver.resume(&self.solver.checkpoint()?, [t])?;
                check_solution(&rest, &mut self.choose);
                self.t = t;
                None
            }
            _ => self.adjust().map(|()| None)?,
        };
        if let Some(step) = step {
            check_step(&step);
            self.t = step.t;
        }
        Ok(())
    }
}

fn check_error(error: &Error, choose: &mut Chooser) {
    let message = error.to_string();
    assert!(
        message.len() > 20 && !message.ends_with(' '),
        "a poor message: {message:?}"
    );
    if let Some(partial) = error.partial() {
        check_solution(partial, choose);
    }
}

fn run(seed: u64, tally: &mut Tally) {
    let mut choose = Chooser::new(Rng::with_seed(seed));
    let n = if choose.one_in(20) {
        choose.rng.usize(5..24)
    } else {
        choose.rng.usize(1..5)
    };
    let direction = if choose.one_in(4) { -1.0 } else { 1.0 };
    let saboteur = Saboteur::new(&mut choose);
    let mut solver = match unruly::builder(n, direction, &saboteur, &mut choose).build() {
        Ok(solver) => solver,
        Err(error) => return check_error(&error, &mut choose),
    };
    solver.set_cancel(saboteur.token.clone());
    let calls = choose.rng.usize(1..10);
    let mut sequence = Sequence {
        solver,
        saboteur,
        choose,
        n,
        t: 0.0,
        direction,
    };
    let mut restart = !sequence.choose.one_in(20);
    for _ in 0..calls {
        let outcome = survive(|| sequence.call(restart));
        restart = !matches!(outcome, Some(Ok(()))) && sequence.choose.one_in(3);
        match outcome {
            Some(Ok(())) => tally.successes += 1,
            Some(Err(error)) => {
                check_error(&error, &mut sequence.choose);
                tally.errors += 1;
            }
            None => tally.panics += 1,
        }
        assert!(
            sequence
                .solver
                .stats()
                .counters()
                .all(|(_, count)| count < unruly::MAX_CALLS * 10)
        );
    }
    assert_eq!(
        Arc::strong_count(&sequence.solver.into_data().saboteur),
        2,
        "a callback has leaked"
    );
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

#[test]
fn no_sequence_of_calls_does_harm() {
    let (first, count) = (setting("RANDOM_SEED", 0), setting("RANDOM_CALLS", 5000));
    let mut total = Tally::default();
    for seed in first..first + count {
        let tally = catch_unwind(|| {
            let mut tally = Tally::default();
            run(seed, &mut tally);
            tally
        })
        .unwrap_or_else(|_| panic!("repeat with RANDOM_SEED={seed} RANDOM_CALLS=1"));
        total.successes += tally.successes;
        total.errors += tally.errors;
        total.panics += tally.panics;
    }
    // The sequences prove little unless they get past the validation.
    let varied = total.successes > count && total.errors > count / 4 && total.panics > count / 100;
    assert!(varied || count < 1000, "{total:?}");
}
