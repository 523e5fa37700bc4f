//! The same steps and the same bits as C IDA, with Jacobians from difference quotients.

use sundials_ida::anyhow::{Result, ensure};
use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{Builder, Kernels, LinSolver};

use crate::problems::{Chain, Classic, Heat, MeanField, Robertson};
use crate::table::{Filter, at_least, ratio, time};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let columns = [
        "steps",
        "C driver",
        "ours",
        "ratio",
        "target",
        "without AVX2",
    ];
    let mut table = filter.table("Equal numbers", columns);
    table.row("Robertson", || {
        measure(1.4, &Robertson, CProblem::robertson(), Robertson::closure)
    })?;
    for (links, target) in [(2, 1.7), (20, 2.3), (100, 8.0)] {
        table.row(&format!("chain of {links} links"), || {
            measure(
                target,
                &Chain { links },
                CProblem::chain(links),
                Chain::closure,
            )
        })?;
    }
    table.row("really dense, n = 500", || {
        measure(
            3.0,
            &MeanField::new(500),
            CProblem::mean_field(500),
            MeanField::closure,
        )
    })?;
    let m = 50;
    table.row("heat, m = 50, default", || {
        measure(25.0, &Heat { m }, CProblem::heat(m), Heat::closure)
    })?;
    table.row("heat, m = 50, band", || {
        measure(1.5, &Heat { m }, CProblem::heat(m), |heat| {
            heat.closure().linsolver(LinSolver::band(m, m))
        })
    })?;
    table.row("heat, m = 50, GMRES", || {
        measure(1.1, &Heat { m }, CProblem::heat(m), |heat| {
            heat.preconditioned().linsolver(LinSolver::spgmr())
        })
    })
}

fn measure<P: Classic, D: 'static>(
    target: f64,
    problem: &P,
    mut twin: CProblem,
    builder: impl Fn(&P) -> Builder<'static, D>,
) -> Result<[String; 6]> {
    let inputs = Inputs::of(problem);
    let on = |kernels| builder(problem).kernels(kernels);
    let mut steps = 0;
    for kernels in [Kernels::Tuned, Kernels::Portable] {
        let solver = &mut on(kernels).build()?;
        let comparison = twin.compare(solver, &inputs.times, &inputs.y0, &inputs.yp0)?;
        ensure!(comparison.is_equal(), "{kernels:?}: {comparison}");
        steps = solver.stats().steps;
    }
    let [c, tuned, portable] = race([
        &mut inputs.c(twin, builder(problem))?,
        &mut inputs.ours(|| on(Kernels::Tuned)),
        &mut inputs.ours(|| on(Kernels::Portable)),
    ])?;
    let verdict = at_least(target, c, tuned);
    Ok([
        steps.to_string(),
        time(c),
        time(tuned),
        ratio(c, tuned),
        verdict,
        ratio(c, portable),
    ])
}
