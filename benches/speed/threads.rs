//! An ensemble on two threads against one, by the wall clock.

// The benchmark needs only the map itself.
#[allow(dead_code)]
#[path = "../../examples/chaos_map/model.rs"]
mod chaos_map;

use std::time::{Duration, Instant};

use sundials_ida::anyhow::{Result, ensure};

use crate::table::{Filter, at_least, ratio, time};

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("Threads", ["one", "two", "ratio", "target"]);
    table.row("chaos map, 32 × 32", || {
        let mut best = [Duration::MAX; 2];
        for _ in 0..5 {
            let mut maps = Vec::new();
            for (threads, best) in (1..).zip(&mut best) {
                let start = Instant::now();
                maps.push(chaos_map::flip_times(32, 10.0, threads, &|| ())?);
                *best = start.elapsed().min(*best);
            }
            ensure!(maps[0] == maps[1], "the number of threads changed the map");
        }
        let [one, two] = best;
        Ok([
            time(one),
            time(two),
            ratio(one, two),
            at_least(1.8, one, two),
        ])
    })
}
