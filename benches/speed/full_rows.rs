//! How the default's time grows where one equation holds all variables, and all hold one.

use sundials_ida::anyhow::Result;
use sundials_ida::{Builder, Ida, Model};

use crate::problems::Pooled;
use crate::table::{Filter, ratio, time, verdict};
use crate::timing::{Inputs, race};

const SUM: Pooled = Pooled { spread: 0.0 };

pub fn run(filter: &Filter) -> Result<()> {
    let columns = ["n = 2e4", "n = 2e5", "growth", "target"];
    let mut table = filter.table("A full row and column", columns);
    table.row("Model", || measure(|| Ida::autodiff(SUM)))?;
    table.row("closure", || {
        measure(|| Ida::builder(|t, y, yp, r| SUM.residual(t, y, yp, &[], r)))
    })
}

fn measure<D: 'static>(builder: fn() -> Builder<'static, D>) -> Result<[String; 4]> {
    let [small, large] = [20_000, 200_000].map(|n| {
        let y0 = [vec![1.0; n], vec![n as f64]].concat();
        let (times, yp0) = (vec![0.0, 2.0], y0.iter().map(|y| -0.5 * y).collect());
        Inputs { times, y0, yp0 }
    });
    let [small, large] = race([&mut small.ours(builder), &mut large.ours(builder)])?;
    let growth = verdict("≤ 20×", large <= 20 * small);
    Ok([time(small), time(large), ratio(large, small), growth])
}
