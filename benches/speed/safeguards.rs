//! What the safeguards cost: the runs of the other tables, against the same with `safeguards(false)`.

use std::hint::black_box;

use sundials_ida::anyhow::Result;
use sundials_ida::{Builder, LinSolver};

use crate::problems::{Chain, Classic, Cube, FoodWeb, Heat, MeanField, Physics, Robertson, Rod};
use crate::table::{Filter, Table, time, verdict};
use crate::timing::{Inputs, race};

const MOST_PERCENT: f64 = 8.0;

pub fn run(filter: &Filter) -> Result<()> {
    let columns = [
        "without",
        "with",
        "output calls",
        "audit's calls",
        "cost",
        "target",
    ];
    let table = &mut filter.table("Safeguards", columns);
    row(table, "Robertson", Robertson, Robertson::closure)?;
    row(
        table,
        "Robertson, 3 sensitivities",
        Robertson,
        |robertson| {
            let model = robertson.model().rtol(1e-6).atol(1e-10);
            model.params(Robertson::RATES).sensitivities(true)
        },
    )?;
    // From 100 unknowns on, the default without safeguards is `dense()`, and so far slower. The rows
    // that name a solver show what the safeguards cost there.
    for links in [2, 20, 100] {
        let name = format!("chain of {links} links");
        row(table, &name, Chain { links }, Chain::closure)?;
    }
    let chain = Chain { links: 100 };
    row(table, "chain of 100 links, Model", chain, Chain::model)?;
    row(table, "chain of 100 links, auto", chain, auto)?;
    let full = MeanField::new(500);
    row(table, "really dense, n = 500", full, MeanField::closure)?;
    row(table, "food web, m = 20, auto", FoodWeb::new(20), auto)?;
    let heat = Heat { m: 50 };
    row(table, "heat, m = 50, default", heat, Heat::closure)?;
    row(table, "heat, m = 50, band", heat, |heat| {
        heat.closure().linsolver(LinSolver::band(heat.m, heat.m))
    })?;
    row(table, "heat, m = 50, GMRES", heat, |heat| {
        heat.preconditioned().linsolver(LinSolver::spgmr())
    })?;
    row(table, "heat, m = 100, Model", Heat { m: 100 }, Heat::model)?;
    row(table, "heat, m = 100, auto", Heat { m: 100 }, auto)?;
    row(table, "1-D heat, n = 1e5", Rod { n: 100_000 }, Rod::closure)?;
    let (m, physics) = (40, Physics::Heat);
    row(table, "cube of 40³", Cube { m, physics }, Cube::closure)
}

fn auto(problem: &impl Classic) -> Builder<'static> {
    problem.closure().linsolver(LinSolver::auto())
}

/// The cost leaves out one residual call for each output time, which any audit of them needs.
fn row<P: Classic, D: 'static>(
    table: &mut Table<'_, 6>,
    name: &str,
    problem: P,
    builder: impl Fn(&P) -> Builder<'static, D>,
) -> Result<()> {
    table.row(name, || {
        let inputs = Inputs::of(&problem);
        let mut residual = inputs.y0.clone();
        let [without, with, outputs] = race([
            &mut inputs.ours(|| builder(&problem).safeguards(false)),
            &mut inputs.ours(|| builder(&problem)),
            &mut || {
                for &t in &inputs.times[1..] {
                    problem.evaluate(t, black_box(&inputs.y0), &inputs.yp0, &mut residual);
                    black_box(&mut residual);
                }
                Ok(())
            },
        ])?;
        let percent = 100.0 * ((with - outputs).div_duration_f64(without) - 1.0);
        let stats = inputs.solve(builder(&problem))?.stats;
        Ok([
            time(without),
            time(with),
            time(outputs),
            stats.audit_res_evals.to_string(),
            format!("{percent:+.1} %"),
            verdict(&format!("≤ {MOST_PERCENT} %"), percent <= MOST_PERCENT),
        ])
    })
}
