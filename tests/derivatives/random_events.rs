//! Forward sensitivities, the adjoint and differences of tight runs, on random models with branches
//! and events.

use anyhow::Result;
use sundials_ida::ndarray::{Array1, s};
use sundials_ida::{Action, Builder, Crossing, Events, Ida, InitCond, Model, Objective, Scalar};

use crate::common::models::on;

const PARAMS: usize = 6;

/// An oscillator [x, v] with a varying mass, an algebraic force, a clock that runs unevenly, and the
/// integral of the objective.
#[derive(Clone, Copy, Debug)]
struct Machine {
    forces: [usize; 2],
    events: [usize; 2],
}

impl Model for Machine {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let (x, v, clock) = (y[0], y[1], y[3]);
        let force = |kind: usize, p: S| match kind {
            0 => on::<S>(t < 2.0 * p),
            1 => on::<S>(clock > 3.0 * p) * x.cos(),
            2 => (clock / p).floor() % 2.0,
            3 => on::<S>(x > 0.2 * p),
            4 => (2.0 * x).clamp(-0.3 * p, 0.4),
            5 => on::<S>((2.0 * p * t + 0.3).sin() > 0.8),
            6 => -p * v * v.abs(),
            _ => (t * p).fract(),
        };
        r[0] = yp[0] - v;
        r[1] = (1.0 + 0.2 * x * x) * yp[1] + 4.0 * p[0] * x
            - 0.3 * y[2]
            - 0.2 * force(self.forces[0], p[1]);
        r[2] = y[2] + 0.1 * y[2].powi(3) - force(self.forces[1], p[2]);
        r[3] = yp[3] - 1.0 - 0.3 * x.sin();
        r[4] = yp[4] - self.integrand(0.0, y, p);
        Ok(())
    }
}

impl Events for Machine {
    fn root_count(&self) -> usize {
        2
    }

    fn roots<S: Scalar>(&self, t: S, y: &[S], p: &[S], g: &mut [S]) -> Result<()> {
        for (g, kind) in g.iter_mut().zip(self.events) {
            *g = match kind {
                0 => t - 1.3 * p[3],
                1 => y[0] + 0.5 * p[3],
                2 => y[3] + 0.1 * t - 2.1 * p[3],
                3 => t + 0.2 * y[0] - 3.4 * p[3],
                _ => S::from(1.0),
            };
        }
        Ok(())
    }

    fn reset<S: Scalar>(&self, crossing: Crossing, t: S, y: &mut [S], p: &[S]) -> Result<Action> {
        match self.events[crossing.index] {
            0 => y[1] += 0.3 * p[4] * t.cos(),
            1 => y[1] *= -0.7 * p[4],
            2 => y[1] += 0.2 * p[4] * (y[2] - y[0]),
            _ => return Ok(Action::Stop),
        }
        Ok(Action::Continue)
    }
}

impl Objective for Machine {
    fn integrand<S: Scalar>(&self, _t: f64, y: &[S], p: &[S]) -> S {
        p[5] * y[0] * y[0] + y[2] * y[1]
    }

    fn at_output<S: Scalar>(&self, _index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
        y[0] + 0.5 * y[2]
    }

    fn at_root<S: Scalar>(&self, _index: usize, t: S, y: &[S], _p: &[S]) -> S {
        0.3 * t + y[1]
    }
}

fn compare(seed: u64) -> Result<()> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut draw = move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    };
    let mut pick = |count: f64| (draw() * count) as usize;
    let (forces, first) = ([pick(8.0), pick(8.0)], pick(5.0));
    let machine = Machine {
        forces,
        events: [first, (first + 1 + pick(4.0)) % 5],
    };
    let steps = [usize::MAX, 40][pick(2.0)];
    // The parameters, and then x and v at the start.
    let inputs = Array1::from_shape_fn(PARAMS + 2, |_| 0.8 + 0.4 * draw());
    let times = [0.0, 1.0 + draw(), 4.0 + 0.5 * draw()];
    let builder = |inputs: &Array1<f64>, rtol: f64| -> Builder<'_, Machine> {
        let builder = Ida::autodiff(machine)
            .model_events()
            .params(inputs.slice(s![..PARAMS]).to_vec());
        let builder = builder
            .compute_initcond(InitCond::Yp0)
            .algebraic_vars_idx([2]);
        builder.rtol(rtol).atol(rtol).max_steps(100_000)
    };
    let start = |inputs: &Array1<f64>| [inputs[PARAMS], inputs[PARAMS + 1], 0.0, 0.1, 0.0];

    let mut solver = builder(&inputs, 1e-9)
        .sensitivities(true)
        .initial_sensitivities([0, 1])
        .build()?;
    let run = solver.solve_from(times, start(&inputs))?;
    let slopes = [
        run.sensitivities.as_ref().unwrap(),
        run.initial_sensitivities.as_ref().unwrap(),
    ];
    let slopes = sundials_ida::ndarray::concatenate(
        sundials_ida::ndarray::Axis(2),
        &slopes.map(|s| s.view()),
    )?;
    let roots: Vec<_> = run
        .root_sensitivities
        .iter()
        .map(|root| root.as_ref().unwrap())
        .collect();
    let ends_early = run.values.t.len() < times.len();
    let mut forward = match ends_early {
        true => roots[roots.len() - 1].y.row(4).to_owned(),
        false => slopes.slice(s![2, 4, ..]).to_owned(),
    };
    for row in slopes.outer_iter() {
        forward = forward + row.row(0) + 0.5 * &row.row(2);
    }
    for root in roots {
        forward = forward + 0.3 * &root.t + root.y.row(1);
    }

    let mut solver = builder(&inputs, 1e-9).checkpoint_steps(steps).build()?;
    let gradient = solver.gradient(&machine, times, start(&inputs), [0.0; 5])?;
    let adjoint = Array1::from_iter(
        gradient
            .params
            .iter()
            .chain(gradient.y0.slice(s![..2]))
            .copied(),
    );

    let value = |inputs: &Array1<f64>| -> Result<f64> {
        let run = builder(inputs, 1e-12)
            .build()?
            .solve_from(times, start(inputs))?;
        let (rows, roots) = (&run.values.y, &run.roots);
        let last = if ends_early { &roots.y } else { rows };
        let terms = rows.column(0).sum() + 0.5 * rows.column(2).sum();
        Ok(last[[last.nrows() - 1, 4]] + terms + 0.3 * roots.t.sum() + roots.y.column(1).sum())
    };
    let direction = Array1::from_shape_fn(PARAMS + 2, |_| draw() - 0.5);
    let [ahead, behind] = [2e-5, -2e-5].map(|step| value(&(&inputs + step * &direction)));
    let (ahead, behind) = (ahead?, behind?);

    let allowed = 1e-5 * forward.dot(&forward).sqrt();
    let apart = (&forward - &adjoint).fold(0.0, |most: f64, gap| most.max(gap.abs()));
    anyhow::ensure!(apart < allowed, "{machine:?}: {forward} against {adjoint}");
    let (slope, difference) = (forward.dot(&direction), (ahead - behind) / 4e-5);
    anyhow::ensure!(
        (slope - difference).abs() < 5.0 * allowed,
        "{machine:?}: {slope} against {difference}"
    );
    let middle = ahead.midpoint(behind);
    anyhow::ensure!(
        (gradient.value - middle).abs() < 1e-5,
        "{machine:?}: {} is not {middle}",
        gradient.value
    );
    Ok(())
}

/// Set `DRAWS` for a longer search.
#[test]
fn the_three_ways_agree() {
    let draws = std::env::var("DRAWS").map_or(25, |count| count.parse().unwrap());
    let failures =
        (0..draws).filter_map(|seed| Some(format!("seed {seed}: {}", compare(seed).err()?)));
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
