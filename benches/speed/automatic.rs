//! `LinSolver::auto()` with no Jacobian, pattern or bandwidth, against the C driver's usual solver.

use sundials_ida::anyhow::Result;
use sundials_ida::ndarray::Zip;
use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{Builder, LinSolver, Solution};

use crate::problems::{Chain, Classic, Heat};
use crate::table::{Filter, at_least, ratio, time, verdict};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let columns = [
        "C driver",
        "ours",
        "ratio",
        "target",
        "C's error",
        "our error",
        "target",
    ];
    let mut table = filter.table("auto(), set-up included", columns);
    let chain = Case {
        problem: Chain { links: 100 },
        twin: |chain| CProblem::chain(chain.links),
        stock: LinSolver::dense(),
        tight: (LinSolver::band(14, 14), 1e-11),
        target: 8.0,
    };
    table.row("chain of 100 links, Model", || chain.measure(Chain::model))?;
    table.row("chain of 100 links, closure", || {
        chain.measure(Chain::closure)
    })?;
    let heat = Case {
        problem: Heat { m: 100 },
        twin: |heat| CProblem::heat(heat.m),
        stock: LinSolver::band(100, 100),
        tight: (LinSolver::band(100, 100), 1e-7),
        target: 2.5,
    };
    table.row("heat, m = 100, Model", || heat.measure(Heat::model))?;
    table.row("heat, m = 100, closure", || heat.measure(Heat::closure))
}

struct Case<P> {
    problem: P,
    twin: fn(&P) -> CProblem,
    /// The baseline's linear solver.
    stock: LinSolver,
    /// The linear solver and the tolerance of the C run that errors are measured against.
    tight: (LinSolver, f64),
    target: f64,
}

impl<P: Classic> Case<P> {
    fn measure<D: 'static>(&self, form: fn(&P) -> Builder<'static, D>) -> Result<[String; 7]> {
        let (problem, inputs) = (&self.problem, Inputs::of(&self.problem));
        let ours = || form(problem).linsolver(LinSolver::auto());
        let stock = || problem.closure().linsolver(self.stock.clone());
        let (linsolver, tolerance) = self.tight.clone();
        let tight = stock().linsolver(linsolver).rtol(tolerance).atol(tolerance);

        let truth = self.solve_in_c(&inputs, tight)?;
        let c_error = largest_error(&self.solve_in_c(&inputs, stock())?, &truth);
        let our_error = largest_error(&inputs.solve(ours())?, &truth);
        let [c, ours] = race([
            &mut inputs.c((self.twin)(problem), stock())?,
            &mut inputs.ours(ours),
        ])?;
        Ok([
            time(c),
            time(ours),
            ratio(c, ours),
            at_least(self.target, c, ours),
            format!("{c_error:.2e}"),
            format!("{our_error:.2e}"),
            verdict("≤ 2×", our_error <= 2.0 * c_error),
        ])
    }

    fn solve_in_c(&self, inputs: &Inputs, builder: Builder<'_>) -> Result<Solution> {
        let Inputs { times, y0, yp0 } = inputs;
        let run = (self.twin)(&self.problem).solve(&mut builder.build()?, times, y0, yp0)?;
        run.error
            .map_or(Ok(run.solution), |error| Err(error.into()))
    }
}

/// Over all variables and output times; relative for values above 1.
pub fn largest_error(solution: &Solution, truth: &Solution) -> f64 {
    let pairs = Zip::from(&solution.values.y).and(&truth.values.y);
    pairs.fold(0.0, |largest, y, exact| {
        f64::max(largest, (y - exact).abs() / exact.abs().max(1.0))
    })
}
