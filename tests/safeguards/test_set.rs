//! Published stiff problems, with nothing set but the tolerances and the marks of index 2.

use sundials_ida::{Builder, Ida, Model, Scalar, anyhow};

use crate::common::test_set::{transistor, tube};

struct Robertson;

impl Model for Robertson {
    fn residual<S: Scalar>(
        &self,
        _t: S,
        y: &[S],
        yp: &[S],
        _p: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let (slow, fast) = (0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] * y[1]);
        r.copy_from_slice(&[yp[0] + slow, yp[1] - slow + fast, yp[2] - fast]);
        Ok(())
    }
}

/// At t = 1e11, from the Test Set for IVP Solvers.
const ROBERTSON: &[(usize, f64)] = &[
    (0, 0.208_334_014_970_125_5e-7),
    (1, 0.833_336_077_033_471_3e-13),
    (2, 0.999_999_979_166_505),
];

struct Problem {
    end: f64,
    start: (Vec<f64>, Vec<f64>),
    reference: &'static [(usize, f64)],
    index_2: std::ops::Range<usize>,
    /// The error accepted, in tolerances.
    slack: f64,
}

impl Problem {
    fn check<M: Model + Send + Sync + 'static>(&self, model: impl Fn() -> M) {
        for tolerance in [1e-4, 1e-7, 1e-10] {
            let inner = model();
            let closure = Ida::builder(move |t, y, yp, r| inner.residual(t, y, yp, &[], r));
            self.run(closure, tolerance);
            self.run(Ida::autodiff(model()), tolerance);
        }
    }

    fn run<D>(&self, builder: Builder<'_, D>, tolerance: f64) {
        let mut solver = (builder.rtol(tolerance).atol(tolerance))
            .algebraic_vars_idx(self.index_2.clone())
            .exclude_algvar_from_error(!self.index_2.is_empty())
            .build()
            .unwrap();
        let solution = solver.solve([0.0, self.end], &self.start.0, &self.start.1);
        (solver.recoveries().iter())
            .take(8)
            .for_each(|recovery| println!("{recovery}"));
        let solution = solution.unwrap_or_else(|error| panic!("at {tolerance:e}: {error}"));
        let error = |&(j, exact): &(usize, f64)| {
            (solution.values.y[[1, j]] - exact).abs() / (1.0 + exact.abs())
        };
        let error = self.reference.iter().map(error).fold(0.0, f64::max) / tolerance;
        let stats = solution.stats;
        println!(
            "at {tolerance:e}: {error:.1} tolerances off, {} steps, {} + {} calls",
            stats.steps,
            stats.res_evals + stats.lin_res_evals,
            stats.audit_res_evals
        );
        assert!(error < self.slack && stats.steps < 100_000);
    }
}

#[test]
fn the_transistor_amplifier() {
    let (end, start, reference) = (transistor::END, transistor::start(), transistor::REFERENCE);
    Problem {
        end,
        start,
        reference,
        index_2: 0..0,
        slack: 100.0,
    }
    .check(|| transistor::Transistor);
}

#[test]
fn the_water_tubes() {
    let (end, start, reference) = (tube::END, tube::start(), tube::REFERENCE);
    Problem {
        end,
        start,
        reference,
        index_2: 38..49,
        slack: 1000.0,
    }
    .check(|| tube::Tube);
}

#[test]
fn robertson_to_the_very_end() {
    let start = (vec![1.0, 0.0, 0.0], vec![-0.04, 0.04, 0.0]);
    Problem {
        end: 1e11,
        start,
        reference: ROBERTSON,
        index_2: 0..0,
        slack: 5.0,
    }
    .check(|| Robertson);
}
