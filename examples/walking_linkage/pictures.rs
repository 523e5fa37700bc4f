//! The pictures of the walking linkage.

use anyhow::Result;
use common::{Colour, Figure, Output, Plot, Series};
use sundials_ida::Trajectory;

use crate::model::{self, CRANK, FOOT, LEGS, PIVOT, RODS};

const PAIRS: [Colour; 3] = [Colour::BLUE, Colour::ORANGE, Colour::GREEN];

fn joints(states: &Trajectory, row: usize, leg: usize) -> [(f64, f64); 7] {
    model::places(leg, &states.y.row(row).to_vec()).map(|[x, y]| (x, y))
}

/// The machine in one row, with the paths of the front pair's feet over the last few seconds.
fn pose(states: &Trajectory, row: usize) -> Plot {
    let title = format!("Jansen's linkage, t = {:.1} s", states.t[row]);
    let mut plot = Plot::space(title).x_range(-1.12..1.12).y_range(-1.0..0.4);
    for leg in 0..2 {
        let path = (row.saturating_sub(80)..=row).map(|row| joints(states, row, leg)[FOOT]);
        plot = plot.with(Series::line(Colour::GREY, path).width(1.0));
    }
    for leg in (0..LEGS).rev() {
        let (at, colour) = (joints(states, row, leg), PAIRS[leg / 2]);
        let colour = if leg < 2 { colour } else { colour.pale() };
        let rods = RODS.map(|(a, b, _)| [at[a], at[b]]);
        for rod in rods.into_iter().chain([[(0.0, 0.0), at[CRANK]]]) {
            plot = plot.with(Series::line(colour, rod).width(2.5));
        }
        plot = plot.with(Series::dots(colour, at).width(7.0));
    }
    let frame = [
        joints(states, row, 0)[PIVOT],
        (0.0, 0.0),
        joints(states, row, 1)[PIVOT],
    ];
    plot.with(Series::dots(Colour::BLACK, frame).width(10.0))
}

pub fn legs(states: &Trajectory) -> Figure {
    pose(states, states.t.len() - 1).figure(760, 520)
}

/// One frame per output time, up to 27 s.
pub fn animate(output: &mut Output, states: &Trajectory) -> Result<()> {
    output.animation("motion.gif", states.t.len().min(900), 3, &|row| {
        pose(states, row).figure(600, 420)
    })
}
