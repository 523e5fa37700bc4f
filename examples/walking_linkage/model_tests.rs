//! The linkage against its construction with compasses, and against the balance of energy.

use crate::model::*;

/// The joints of a leg. Each is where the circles of its two rods meet, on the side that Jansen's has.
fn constructed(leg: usize, angle: f64) -> [[f64; 2]; 7] {
    let mut at = places(leg, &[angle; COORDINATES]);
    let turns = [-1.0, 1.0, -1.0, -1.0, -1.0].map(|turn| turn * [1.0, -1.0][leg % 2]);
    for (&[(joint, a, ra), (_, b, rb)], turn) in RODS.as_chunks().0.iter().zip(turns) {
        let (dx, dy) = (at[b][0] - at[a][0], at[b][1] - at[a][1]);
        let square = dx * dx + dy * dy;
        let along = 0.5 + (ra * ra - rb * rb) / (2.0 * square);
        let across = turn * (ra * ra / square - along * along).sqrt();
        at[joint] = [
            at[a][0] + along * dx - across * dy,
            at[a][1] + along * dy + across * dx,
        ];
    }
    at
}

/// From the constructed joints alone, with each rod as a mass that moves and turns.
fn energy(angle: f64, speed: f64) -> f64 {
    let mut sum = 0.5 * FLYWHEEL * speed * speed;
    for leg in 0..LEGS {
        let [behind, at, ahead] = [-1e-5, 0.0, 1e-5].map(|step| constructed(leg, angle + step));
        let rate = |joint: usize, k: usize| speed * (ahead[joint][k] - behind[joint][k]) / 2e-5;
        for (a, b, length) in RODS {
            let [mean, spin] = [1.0, -1.0].map(|sign| {
                (rate(a, 0) + sign * rate(b, 0)).hypot(rate(a, 1) + sign * rate(b, 1)) / 2.0
            });
            let height = (at[a][1] + at[b][1]) / 2.0;
            sum += DENSITY * length * (mean * mean / 2.0 + spin * spin / 6.0 + GRAVITY * height);
        }
    }
    sum
}

#[test]
fn the_legs_assemble_and_the_motor_pays_for_their_energy() {
    let power =
        |_t, y: &[f64], _yp: &[f64], q: &mut [f64]| q[0] = motor(y[COORDINATES]) * y[COORDINATES];
    let mut solver = walker().quadratures(1, power).build().unwrap();
    let times = common::output_times(2.5, 1.0, 10);
    let run = solver.solve_from(times, rough_start()).unwrap();
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (3, 2));
    assert!(run.values.y[[25, 0]] > std::f64::consts::TAU);

    for (y, work) in run
        .values
        .y
        .rows()
        .into_iter()
        .zip(&run.quadratures.unwrap())
    {
        for leg in 0..LEGS {
            let (found, exact) = (places(leg, &y.to_vec()), constructed(leg, y[0]));
            let mut pairs = found.as_flattened().iter().zip(exact.as_flattened());
            assert!(
                pairs.all(|(a, b)| (a - b).abs() < 1e-12),
                "{found:?} for {exact:?}"
            );
        }
        let gained = energy(y[0], y[COORDINATES]) - energy(0.0, 0.0);
        assert!((gained - work).abs() < 1e-5, "{gained} for {work}");
    }
}
