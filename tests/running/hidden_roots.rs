//! Roots that the ends of a step do not show: in a jump, in noise, and in pairs.

use std::f64::consts::PI;

use sundials_ida::{Action, Builder, Flag, Ida, InitCond, Model, Scalar, anyhow};

use crate::common::models::on;

/// With `sign` = -1, time runs the other way.
#[derive(Clone, Copy)]
struct Plant {
    law: Law,
    sign: f64,
}

#[derive(Clone, Copy, Debug)]
enum Law {
    /// x' = z, and z is 5 from t = 1 to 2. `closed` means that it switches with `>=`.
    Window { closed: bool },
    /// x = cos(t + phase), v = x', z = exp(x).
    Oscillator,
    /// x' = 1 and z = 2 + cos t.
    Forced,
}

impl Model for Plant {
    fn residual<S: Scalar>(
        &self,
        t: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let (t, rate) = (t * self.sign, |j: usize| yp[j] * self.sign);
        match self.law {
            Law::Window { closed } => {
                let past = |edge: f64| if closed { t >= edge } else { t > edge };
                r[0] = rate(0) - y[1];
                r[1] = y[1] - 5.0 * on::<S>(past(1.0) && !past(2.0));
            }
            Law::Oscillator => {
                r.copy_from_slice(&[rate(0) - y[1], rate(1) + y[0], y[2] - y[0].exp()]);
            }
            Law::Forced => r.copy_from_slice(&[rate(0) - 1.0, y[1] - 2.0 - t.cos()]),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
enum Driver {
    Solve,
    Each,
    Steps,
}

/// A way to run a plant. With `restarts`, it restarts at every event.
#[derive(Clone, Copy, Debug)]
struct Way {
    model: bool,
    sign: f64,
    driver: Driver,
    restarts: bool,
}

fn ways() -> impl Iterator<Item = Way> {
    (0..12).map(|k| Way {
        model: k % 2 == 1,
        restarts: k / 2 % 2 == 1,
        driver: [Driver::Solve, Driver::Each, Driver::Steps][k / 4],
        sign: if k % 3 == 2 { -1.0 } else { 1.0 },
    })
}

type Root = fn(f64, &[f64], &[f64]) -> f64;

impl Way {
    fn builder(self, law: Law, root: Root) -> Builder<'static, Plant> {
        let Self { sign, restarts, .. } = self;
        let builder = match (self.model, Plant { law, sign }) {
            (true, plant) => Ida::autodiff(plant),
            (_, plant) => {
                Ida::builder_with(plant, |plant, t, y, yp, r| plant.residual(t, y, yp, &[], r))
            }
        };
        let handler = move |event: &mut sundials_ida::Event<'_, Plant>| {
            if restarts {
                event.restart();
            }
            Action::Continue
        };
        let builder = builder.rootfn(1, move |t, y, yp, g| {
            let rates: Vec<f64> = yp.iter().map(|rate| sign * rate).collect();
            g[0] = root(sign * t, y, &rates);
        });
        builder.onroot(handler).ontstop(handler)
    }

    fn roots(self, builder: Builder<'static, Plant>, end: f64, start: [&[f64]; 2]) -> Vec<f64> {
        let (mut solver, mut roots) = (builder.build().unwrap(), Vec::new());
        let (times, y0) = ([0.0, self.sign * end], start[0]);
        let yp0: Vec<f64> = start[1].iter().map(|rate| self.sign * rate).collect();
        let mut note = |flag, t| roots.extend((flag == Flag::RootReturn).then_some(self.sign * t));
        let mut run = || -> Result<(), sundials_ida::Error> {
            match self.driver {
                Driver::Solve => (solver.solve(times, y0, &yp0)?.roots.t.iter())
                    .for_each(|&t| note(Flag::RootReturn, t)),
                Driver::Each => {
                    solver.solve_each(times, y0, &yp0, |row| note(row.flag, row.t))?;
                }
                Driver::Steps => {
                    solver.init_step(0.0, y0, &yp0)?;
                    loop {
                        let step = solver.step(times[1])?;
                        note(step.flag, step.t);
                        match step.flag {
                            Flag::Success => break,
                            _ if self.restarts => drop(solver.restart()?),
                            _ => {}
                        }
                    }
                }
            }
            Ok(())
        };
        run().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        roots
    }
}

/// Gathers the cases whose roots are wrong, so that a failure shows them all.
#[derive(Default)]
struct Misses(Vec<String>);

impl Misses {
    fn check(&mut self, got: &[f64], expected: &[f64], tolerance: f64, case: String) {
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance;
        if got.len() != expected.len() || !got.iter().zip(expected).all(is_near) {
            (self.0).push(format!(
                "{case}: {} for {}: {got:.5?}",
                got.len(),
                expected.len()
            ));
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(
            self.0.is_empty(),
            "{} misses\n{}",
            self.0.len(),
            self.0.join("\n")
        );
    }
}

#[test]
fn a_jump_reports_the_roots_that_it_crosses_however_it_is_crossed() {
    let roots: [(Root, &[f64]); 4] = [
        (|_, y, _| y[1] - 1.0, &[1.0, 2.0]),
        (|_, _, yp| yp[0] - 1.0, &[1.0, 2.0]),
        (|t, _, _| t - 1.0, &[1.0]),
        (|_, y, _| y[1] - 6.0, &[]),
    ];
    let mut misses = Misses::default();
    for (way, variant) in ways().flat_map(|way| (0..8).map(move |variant| (way, variant))) {
        for (index, (root, expected)) in roots.into_iter().enumerate() {
            let [closed, stops, corrects] = [1, 2, 4].map(|bit| variant & bit != 0);
            let rtol = [1e-3, 1e-6, 1e-9][(variant + index) % 3];
            let mut builder = way.builder(Law::Window { closed }, root).rtol(rtol);
            if stops {
                builder = builder.stop_times([way.sign, 2.0 * way.sign]);
            } else if !way.model {
                builder = builder.max_step_size(0.3);
            }
            if corrects {
                builder = (builder.algebraic_vars_idx([1])).compute_initcond(InitCond::Yp0);
            }
            let got = way.roots(builder, 3.0, [&[0.0; 2]; 2]);
            let case = format!("{way:?}, variant {variant}, function {index}");
            misses.check(&got, expected, 1e-6, case);
        }
    }
    misses.assert_none();
}

const TOLERANCES: [(f64, f64); 5] = [
    (1e-3, 1e-5),
    (1e-4, 1e-12),
    (1e-6, 1e-12),
    (1e-8, 1e-10),
    (1e-10, 1e-12),
];

#[test]
fn a_root_on_an_algebraic_rate_comes_once() {
    let mut misses = Misses::default();
    for (way, (rtol, atol)) in ways().flat_map(|way| TOLERANCES.map(|pair| (way, pair))) {
        // The guess of z' is right, wrong, and on the wrong side.
        for (phase, guess, marked) in [
            (0.0, 0.0, true),
            (0.0, 0.0, false),
            (2.9, 0.0, true),
            (1.0, 3.0, false),
        ] {
            let mut builder = way.builder(Law::Oscillator, |_, _, yp| yp[2]);
            if marked {
                builder = (builder.algebraic_vars_idx([2])).compute_initcond(InitCond::Yp0);
            }
            let (sin, cos) = f64::sin_cos(phase);
            let start = [&[cos, -sin, cos.exp()][..], &[-sin, -cos, guess]];
            let got = way.roots(builder.rtol(rtol).atol(atol), 30.0 - phase, start);
            let expected: Vec<f64> = (1..10).map(|k| f64::from(k) * PI - phase).collect();
            let case = format!("{way:?}, {rtol:e}, phase {phase}, marked {marked}");
            misses.check(&got, &expected, 10.0 * rtol.sqrt(), case);
        }
    }
    misses.assert_none();
}

#[test]
fn a_restart_elsewhere_gives_an_algebraic_rate_no_root() {
    let mut misses = Misses::default();
    for (way, (rtol, atol)) in ways().flat_map(|way| TOLERANCES.map(|pair| (way, pair))) {
        for marked in [false, true] {
            let stops = [0.4, 3.0, 3.3, 5.0, 6.2, 8.0].map(|t| way.sign * t);
            let mut builder = way.builder(Law::Forced, |_, _, yp| yp[1]).stop_times(stops);
            if marked {
                builder = (builder.algebraic_vars_idx([1])).compute_initcond(InitCond::Yp0);
            }
            let got = way.roots(
                builder.rtol(rtol).atol(atol),
                10.0,
                [&[0.0, 3.0], &[1.0, 0.0]],
            );
            let case = format!("{way:?}, {rtol:e}, marked {marked}");
            misses.check(&got, &[PI, 2.0 * PI, 3.0 * PI], 10.0 * rtol.sqrt(), case);
        }
    }
    misses.assert_none();
}

/// The roots of a function of x = t, along which steps double without end.
fn roots_in_flight(g: impl Fn(f64) -> f64 + Send, end: f64, rtol: f64) -> Vec<f64> {
    let builder = Ida::builder(|_, _, yp, r| r[0] = yp[0] - 1.0).rtol(rtol);
    let builder = builder.rootfn(1, move |_, y, _, out| out[0] = g(y[0] * end.signum()));
    let mut solver = builder.onroot(|_| Action::Continue).build().unwrap();
    let solution = solver.solve([0.0, end], [0.0], [1.0]).unwrap();
    solution.roots.t.iter().map(|t| t.abs()).collect()
}

#[test]
fn a_straight_flight_enters_and_leaves_each_obstacle() {
    let mut misses = Misses::default();
    for k in 0..300 {
        let (centre, radius) = (5.0 + 0.3 * f64::from(k), [3.0, 0.5, 1e-2][k as usize % 3]);
        let end = if k % 2 == 0 { 100.0 } else { -100.0 };
        let distances: [(&(dyn Fn(f64) -> f64 + Sync), f64); 3] = [
            (&|x| (x - centre).hypot(0.6 * radius) - radius, 0.8),
            (&|x| (x - centre).abs() - radius, 1.0),
            (
                &|x| (centre - radius - x).max(30.0 * (x - centre - radius)),
                1.0,
            ),
        ];
        for (index, (g, chord)) in distances.into_iter().enumerate() {
            let expected = [-chord, chord].map(|side| centre + side * radius);
            let case = format!("function {index}, {centre} ± {radius}");
            misses.check(&roots_in_flight(g, end, 1e-6), &expected, 1e-8, case);
        }
    }
    misses.assert_none();
}

#[test]
fn every_crest_of_a_wave_gives_two_roots() {
    let mut misses = Misses::default();
    for k in 0..120 {
        let level: f64 = [0.5, 0.9, 0.99, 0.9999][k % 4];
        let (frequency, rtol) = (0.3 + 0.031 * k as f64, [1e-3, 1e-6, 1e-9][k % 3]);
        let crests = (0..16).map(|crest| PI * (0.5 + 2.0 * f64::from(crest)));
        let expected: Vec<f64> = crests
            .flat_map(|crest| [-1.0, 1.0].map(|side| (crest + side * level.acos()) / frequency))
            .collect();
        let end = if k % 5 == 0 { -100.0 } else { 100.0 } / frequency;
        let got = roots_in_flight(|x| (frequency * x).sin() - level, end, rtol);
        misses.check(&got, &expected, 1e-8, format!("{frequency}, {level}"));
    }
    misses.assert_none();
}
