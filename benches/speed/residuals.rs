//! The residuals alone. Neither side of the other tables should owe its time to a slower one.

use std::hint::black_box;

use sundials_ida::anyhow::Result;
use sundials_ida::reference::c_problems::CProblem;

use crate::problems::{Chain, Classic, FoodWeb, Heat, MeanField, Pendulum, Robertson};
use crate::table::{Filter, ratio, time};
use crate::timing::race;

const CALLS: u32 = 1000;

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("One residual call", ["C", "Rust", "ratio"]);
    table.row("Robertson", || measure(&Robertson, CProblem::robertson()))?;
    table.row("double pendulum", || {
        measure(&Pendulum::Index1, CProblem::pendulum_index1())
    })?;
    table.row("chain of 100 links", || {
        measure(&Chain { links: 100 }, CProblem::chain(100))
    })?;
    table.row("really dense, n = 500", || {
        measure(&MeanField::new(500), CProblem::mean_field(500))
    })?;
    table.row("heat, m = 50", || {
        measure(&Heat { m: 50 }, CProblem::heat(50))
    })?;
    table.row("food web, m = 20", || {
        measure(&FoodWeb::new(20), CProblem::food_web(20))
    })
}

fn measure(problem: &impl Classic, mut twin: CProblem) -> Result<[String; 3]> {
    let [y, yp] = problem.start();
    let (mut c_residual, mut our_residual) = (y.clone(), y.clone());
    let repeat = |call: &mut dyn FnMut()| {
        let call = black_box(call);
        (0..CALLS).for_each(|_| call());
        Ok(())
    };
    let [c, rust] = race([
        &mut || repeat(&mut || twin.residual(black_box(0.5), &y, &yp, &mut c_residual)),
        &mut || repeat(&mut || problem.evaluate(black_box(0.5), &y, &yp, &mut our_residual)),
    ])?;
    Ok([time(c / CALLS), time(rust / CALLS), ratio(c, rust)])
}
