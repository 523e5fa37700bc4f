//! The three ways to run a solver over output times.

use sundials_ida::{Action, Builder, Error, Flag, Ida};

use crate::common::checks::assert_near;

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Solve,
    SolveEach,
    Stepping,
}

pub const WAYS: [Way; 3] = [Way::Solve, Way::SolveEach, Way::Stepping];

/// y and y' at the first time.
pub type Start<'s> = (&'s [f64], &'s [f64]);

/// The variables at each time. Stepping restarts at stop times, and passes over roots.
pub fn rows<D>(
    solver: &mut Ida<'_, D>,
    way: Way,
    times: &[f64],
    (y0, yp0): Start<'_>,
) -> Result<Vec<Vec<f64>>, Error> {
    let mut rows = Vec::new();
    match way {
        Way::Solve => {
            let solution = solver.solve(times, y0, yp0)?;
            assert_eq!(solution.values.t.to_vec(), times);
            rows.extend(solution.values.y.rows().into_iter().map(|row| row.to_vec()));
        }
        Way::SolveEach => {
            solver.solve_each(times.iter().copied(), y0, yp0, |row| {
                if row.flag == Flag::Success {
                    rows.push(row.y.to_vec());
                }
            })?;
        }
        Way::Stepping => {
            rows.push(solver.init_step(times[0], y0, yp0)?.y.to_vec());
            for &t in &times[1..] {
                rows.push(loop {
                    let step = solver.step(t)?;
                    if step.flag == Flag::TstopReturn {
                        solver.restart()?;
                    }
                    if step.t == t {
                        break step.y.to_vec();
                    }
                });
            }
        }
    }
    assert_eq!(rows.len(), times.len());
    Ok(rows)
}

/// Checks one variable at every time, in every way.
#[track_caller]
pub fn assert_follows<D>(
    builder: Builder<'_, D>,
    (times, start): (&[f64], Start<'_>),
    (variable, exact): (usize, impl Fn(f64) -> f64),
    tolerance: f64,
) {
    let mut solver = builder.build().unwrap();
    for way in WAYS {
        println!("{way:?}");
        let rows = rows(&mut solver, way, times, start);
        (solver.recoveries().iter())
            .take(12)
            .for_each(|recovery| println!("{recovery}"));
        let rows = rows.unwrap_or_else(|error| panic!("{error}"));
        for (&t, row) in times.iter().zip(rows).skip(1) {
            assert_near(row[variable], exact(t), tolerance);
        }
    }
}

pub fn restarting_at<'a>(builder: Builder<'a>, times: &[f64]) -> Builder<'a> {
    builder.stop_times(times).ontstop(|event| {
        event.restart();
        Action::Continue
    })
}

pub fn grid(end: f64, intervals: u32) -> Vec<f64> {
    let time = |k| end * f64::from(k) / f64::from(intervals);
    (0..=intervals).map(time).collect()
}
