//! Against C IDA on SUNDIALS' parallel vector.

use std::process::Command;

use super::slab::{Slab, TIMES};
use crate::launch;

const M: usize = 9;

/// What the C program prints on two ranks, after its seconds.
fn in_c() -> String {
    let job = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../scripts/mpiexec.sh"
    ))
    .args(["2", env!("PARALLEL_PEER"), &M.to_string()])
    .output()
    .unwrap();
    let printed = String::from_utf8(job.stdout).unwrap();
    printed.trim().split_once(' ').unwrap().1.to_owned()
}

#[test]
fn two_ranks_give_the_steps_and_the_bits_of_c() {
    let path = concat!(
        module_path!(),
        "::two_ranks_give_the_steps_and_the_bits_of_c"
    );
    let printed = launch::on_ranks(path, &[2], |world| {
        let slab = Slab::new(world, M);
        let [y0, yp0] = slab.start();
        let solve = |builder: sundials_ida::Builder<'_, _>| {
            builder.build().unwrap().solve(TIMES, &y0, &yp0).unwrap()
        };
        let (plain, default) = (solve(slab.as_in_c(world)), solve(slab.builder(world)));
        println!("<{}>", slab.summary(world, &plain));
        let distance = (&plain.values.y - &default.values.y).fold(0.0, |most, d| d.abs().max(most));
        assert!(distance < 1e-5, "{distance}");
    });
    if let Some(printed) = printed {
        let expected = format!("<{}>", in_c());
        assert!(printed.contains(&expected), "{expected} in {printed}");
    }
}
