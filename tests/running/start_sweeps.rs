//! Seeded sweeps over guesses. The right values come from bisection on a reduced equation.

use fastrand::Rng;
use sundials_ida::{InitCond, Model, Scalar, anyhow};

use crate::common::suspects::{both_ways, model};

const DRAWS: usize = 1000;

/// Every guess must lead to `expected`, as a closure and as a `Model`.
fn sweep<M: Model + Copy + Send + 'static>(
    model: M,
    (mode, marks): (InitCond, &[usize]),
    guess: impl Fn(&mut Rng) -> Vec<f64>,
    expected: impl Fn(&[f64]) -> Vec<f64>,
) {
    for (way, builder) in both_ways(model).into_iter().enumerate() {
        let mut solver = builder
            .algebraic_vars_idx(marks)
            .compute_initcond(mode)
            .build()
            .unwrap();
        let (mut random, mut faults) = (Rng::with_seed(1), Vec::new());
        for _ in 0..DRAWS {
            let guess = guess(&mut random);
            let is_near =
                |(got, right): (&f64, f64)| (got - right).abs() <= 1e-4 * right.abs() + 1e-11;
            match solver.init_step(0.0, &guess, vec![0.0; guess.len()]) {
                Ok(start) if start.y.iter().zip(expected(&guess)).all(is_near) => {}
                other => faults.push((
                    guess,
                    other
                        .map(|start| start.y.to_vec())
                        .map_err(|error| error.kind()),
                )),
            }
        }
        let first = &faults[..faults.len().min(4)];
        assert!(
            faults.is_empty(),
            "way {way}: {} faults, such as {first:?}",
            faults.len()
        );
    }
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * random.f64()
}

fn bisect(f: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    assert!(f(low) * f(high) < 0.0);
    for _ in 0..200 {
        let middle = low.midpoint(high);
        *(if f(middle) * f(low) > 0.0 {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    low
}

model!(TwoBranches, |_, y, yp, r| {
    r[0] = yp[0] - 1.0 + y[0] / 2.0;
    r[1] = 2.0 * y[1] * y[1] - y[0] - 16.0;
});

#[test]
fn a_parabola_keeps_its_side() {
    let guess = |random: &mut Rng| {
        let side = if random.bool() { 1.0 } else { -1.0 };
        vec![
            between(random, -30.0, 100.0),
            side * 10.0_f64.powf(between(random, -3.0, 2.0)),
        ]
    };
    sweep(TwoBranches, (InitCond::Y0, &[]), guess, |guess| {
        vec![2.0, 3.0_f64.copysign(guess[1])]
    });
}

fn diode<S: Scalar>(voltage: S) -> S {
    (voltage / 0.02585).exp_m1() * 1e-14
}

model!(
    /// 5 V charge a capacitor through 1 kΩ and a diode: its voltage, the anode's, and the current.
    Rectifier,
    |_, y, yp, r| {
        r[0] = 1e-6 * yp[0] + y[0] / 1e4 - y[2];
        r[1] = (5.0 - y[1]) / 1e3 - y[2];
        r[2] = y[2] - diode(y[1] - y[0]);
    }
);

#[test]
fn a_diode_circuit() {
    let guess = |random: &mut Rng| {
        let current = if random.bool() {
            0.0
        } else {
            between(random, -0.01, 0.01)
        };
        vec![
            between(random, 0.0, 6.0),
            between(random, -10.0, 10.0),
            current,
        ]
    };
    sweep(Rectifier, (InitCond::Yp0, &[1, 2]), guess, |guess| {
        let anode = bisect(|v| (5.0 - v) / 1e3 - diode(v - guess[0]), -1.0, 7.0);
        vec![guess[0], anode, (5.0 - anode) / 1e3]
    });
    let current = bisect(|i| i - diode(5.0 - 11e3 * i), 0.0, 1e-3);
    sweep(Rectifier, (InitCond::Y0, &[]), guess, |_| {
        vec![1e4 * current, 5.0 - 1e3 * current, current]
    });
}

model!(
    /// 10 V drive three diodes in series through 100 Ω. A guess can swamp that resistor in rounding.
    DiodeString,
    |_, y, _, r| {
        r[0] = (10.0 - y[0]) / 100.0 - diode(y[0] - y[1]);
        r[1] = diode(y[0] - y[1]) - diode(y[1] - y[2]);
        r[2] = diode(y[1] - y[2]) - diode(y[2]);
    }
);

#[test]
fn diodes_in_series() {
    let each = bisect(|v| (10.0 - 3.0 * v) / 100.0 - diode(v), 0.0, 1.0);
    let guess = |random: &mut Rng| (0..3).map(|_| between(random, 0.0, 5.0)).collect();
    sweep(DiodeString, (InitCond::Yp0, &[0, 1, 2]), guess, |_| {
        vec![3.0 * each, 2.0 * each, each]
    });
}

model!(
    /// 0.1 M acetic acid is titrated: Na⁺, H⁺, OH⁻, the acid's anion, and the acid.
    Titration,
    |_, y, yp, r| {
        r[0] = yp[0] - 1e-3;
        r[1] = y[1] + y[0] - y[2] - y[3];
        r[2] = y[1] * y[2] - 1e-14;
        r[3] = y[1] * y[3] - 1.8e-5 * y[4];
        r[4] = y[3] + y[4] - 0.1;
    }
);

model!(
    /// The same in H⁺ alone, with a pole at zero and another just below.
    ChargeBalance,
    |_, y, yp, r| {
        r[0] = yp[0] - 1e-3;
        r[1] = y[1] + y[0] - 1e-14 / y[1] - 1.8e-6 / (1.8e-5 + y[1]);
    }
);

fn equilibrium(sodium: f64) -> Vec<f64> {
    let anion = |h: f64| 1.8e-6 / (1.8e-5 + h);
    let h = bisect(|h| h + sodium - 1e-14 / h - anion(h), 1e-15, 1.0);
    vec![sodium, h, 1e-14 / h, anion(h), anion(h) * h / 1.8e-5]
}

#[test]
fn a_chemical_equilibrium() {
    let guess = |random: &mut Rng, n: usize| {
        let mut guess = vec![between(random, 0.0, 0.12)];
        guess.resize_with(n, || 10.0_f64.powf(between(random, -12.0, 0.0)));
        guess
    };
    let expected = |guess: &[f64]| equilibrium(guess[0]);
    sweep(
        ChargeBalance,
        (InitCond::Yp0, &[1]),
        |random| guess(random, 2),
        expected,
    );
    sweep(
        Titration,
        (InitCond::Yp0, &[1, 2, 3, 4]),
        |random| guess(random, 5),
        expected,
    );
}

/// A cooled, stirred tank with an exothermic reaction, in the concentration and the temperature. With
/// coolant at 300 K it has three steady states, and at 310 K only the ignited one.
#[derive(Clone, Copy)]
struct Reactor {
    coolant: f64,
}

impl Reactor {
    fn rate<S: Scalar>(temperature: S) -> S {
        (-8750.0 / temperature).exp() * 7.2e10
    }

    fn heating<S: Scalar>(self, c: S, temperature: S) -> S {
        350.0 - temperature
            + 209.2 * Self::rate(temperature) * c
            + 2.092 * (self.coolant - temperature)
    }

    fn steady_state(self, low: f64, high: f64) -> Vec<f64> {
        let c = |temperature: f64| 1.0 / (1.0 + Self::rate(temperature));
        let temperature = bisect(|t| self.heating(c(t), t), low, high);
        vec![c(temperature), temperature]
    }
}

impl Model for Reactor {
    fn residual<S: Scalar>(
        &self,
        _: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        r[0] = yp[0] - 1.0 + y[0] + Self::rate(y[1]) * y[0];
        r[1] = yp[1] - self.heating(y[0], y[1]);
        Ok(())
    }
}

#[test]
fn an_ignited_reactor() {
    let reactor = Reactor { coolant: 310.0 };
    let guess = |random: &mut Rng| vec![between(random, 0.0, 1.0), between(random, 280.0, 600.0)];
    let ignited = reactor.steady_state(280.0, 600.0);
    sweep(reactor, (InitCond::Y0, &[]), guess, |_| ignited.clone());
}

model!(
    /// Adiabatic, in the concentration and the temperature. It is steady when cold, when ignited, and
    /// unstably in between.
    Bistable,
    |_, y, yp, r| {
        let burning = (-10000.0 / y[1]).exp() * 1e11 * y[0];
        r[0] = yp[0] - 1.0 + y[0] + burning;
        r[1] = yp[1] - 300.0 + y[1] - 200.0 * burning;
    }
);

#[test]
fn a_reactor_with_three_steady_states() {
    let excess = |t: f64| (t - 300.0) - (500.0 - t) * (-10000.0 / t).exp() * 1e11;
    for (guesses, bracket) in [
        ([450.0, 700.0], [450.0, 500.0]),
        ([270.0, 320.0], [300.0, 320.0]),
    ] {
        let temperature = bisect(excess, bracket[0], bracket[1]);
        let guess = |random: &mut Rng| vec![random.f64(), between(random, guesses[0], guesses[1])];
        sweep(Bistable, (InitCond::Y0, &[]), guess, |_| {
            vec![(500.0 - temperature) / 200.0, temperature]
        });
    }
}
