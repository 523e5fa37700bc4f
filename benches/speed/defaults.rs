//! A closure with nothing set but its tolerances, against the quicker of `auto()` on the closure and on
//! the model.

use sundials_ida::LinSolver;
use sundials_ida::anyhow::Result;

use crate::problems::{Chain, Classic, FoodWeb, Heat};
use crate::table::{Filter, ratio, time, verdict};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table(
        "The default against our best",
        ["default", "best", "ratio", "target"],
    );
    for links in [2, 20, 100] {
        table.row(&format!("chain of {links} links"), || {
            measure(&Chain { links }, 1.5)
        })?;
    }
    table.row("food web, m = 20", || measure(&FoodWeb::new(20), 1.5))?;
    table.row("heat, m = 50", || measure(&Heat { m: 50 }, 2.0))
}

fn measure(problem: &impl Classic, most: f64) -> Result<[String; 4]> {
    let inputs = Inputs::of(problem);
    let [default, closure, model] = race([
        &mut inputs.ours(|| problem.closure()),
        &mut inputs.ours(|| problem.closure().linsolver(LinSolver::auto())),
        &mut inputs.ours(|| problem.model()),
    ])?;
    let best = closure.min(model);
    let met = default <= best.mul_f64(most);
    Ok([
        time(default),
        time(best),
        ratio(default, best),
        verdict(&format!("≤ {most}×"), met),
    ])
}
