//! Starts from rough values.

use sundials_ida::Ida;

use super::models::*;

#[test]
fn no_first_step_fails_in_ten_thousand_random_starts() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut solver = textbook().build().unwrap();
    for _ in 0..10_000 {
        let tolerance = 10_f64.powi(-random.i32(3..=10));
        let atol = if random.bool() { tolerance } else { 1e-12 };
        solver.set_tolerances(tolerance, atol).unwrap();
        let mut rough = [2.0, 2.0, 8.0, 8.0, 50.0].map(|size| size * (2.0 * random.f64() - 1.0));
        if random.bool() {
            rough[2..].fill(0.0);
        }
        let start = solver.init_step(0.0, rough, [0.0; 5]).unwrap();
        let radius = rough[0].hypot(rough[1]);
        assert_near(
            start.y.iter().take(2),
            &[rough[0] / radius, rough[1] / radius],
            1e-12,
        );
        let horizon = 10_f64.powi(random.i32(-3..3));
        for _ in 0..3 {
            solver
                .one_step(horizon)
                .unwrap_or_else(|error| panic!("{rough:?}, {tolerance}: {error}"));
        }
    }
}

fn start(held: &[&str], rough: [f64; 5]) -> Vec<f64> {
    let mut solver = textbook().hold(held).build().unwrap();
    solver.init_step(0.0, rough, [0.0; 5]).unwrap().y.to_vec()
}

#[test]
fn held_values_keep_their_bits_and_the_guess_picks_the_side() {
    for side in [-1.0, 1.0] {
        let found = start(&["x", "u"], [0.6, 0.1 * side, 2.0, 9.0, 0.0]);
        let exact = [0.6, 0.8 * side, 2.0, -1.5 * side, 6.25 - G * 0.8 * side];
        assert_near(&found, &exact, 1e-14);
        assert_eq!([found[0], found[2]], [0.6, 2.0]);
    }
}

#[test]
fn more_may_be_held_than_is_free_if_it_fits() {
    let found = start(&["x", "y", "u", "v"], [0.6, -0.8, 2.0, 1.5, 0.0]);
    assert_eq!(found[..4], [0.6, -0.8, 2.0, 1.5]);
    // Within the tolerances is good enough, and is then made exact.
    let found = start(&["x", "y"], [0.8660254, -0.5, 0.0, 0.0, 0.0]);
    assert_near(
        &[found[0].hypot(found[1]), found[0]],
        &[1.0, 0.75_f64.sqrt()],
        1e-8,
    );
    assert!((found[0].hypot(found[1]) - 1.0).abs() < 1e-15);
}

#[test]
fn held_velocities_or_forces_move_the_positions() {
    let found = start(&["u", "v"], [0.5, -0.5, 2.0, 1.5, 0.0]);
    assert_near(&found, &[0.6, -0.8, 2.0, 1.5, 6.25 + 0.8 * G], 1e-12);
    let found = start(&["u", "v", "rod"], [0.3, -0.9, 0.0, 0.0, 0.8 * G]);
    assert_near(&found, &[0.6, -0.8, 0.0, 0.0, 0.8 * G], 1e-12);
}

#[test]
fn a_guess_of_zero_is_left_if_there_is_one_way_to_go() {
    let cube = model!(|t, y, yp, p| [yp[0] + y[1], y[1].powi(3) - y[0]]);
    let mut solver = Ida::any_index(cube).build().unwrap();
    assert_near(
        &solver.init_step(0.0, [8.0, 0.0], [0.0; 2]).unwrap().y,
        &[8.0, 2.0],
        1e-14,
    );
}

#[test]
fn a_thousand_links_start_from_rough_values() {
    let (links, mut random) = (1000, fastrand::Rng::with_seed(4));
    let mut rough: Vec<f64> = (0..5 * links).map(|_| 0.4 * (random.f64() - 0.5)).collect();
    for i in 0..links {
        rough[2 * i] += 0.7 * (i + 1) as f64;
        rough[2 * i + 1] -= 0.6 * (i + 1) as f64;
    }
    let mut solver = Ida::lagrangian(Rods { links, length: 1.0 })
        .build()
        .unwrap();
    let run = solver.solve_from([0.0, 1e-3], rough).unwrap();
    assert_eq!(solver.structure().unwrap().degrees_of_freedom, 2 * links);
    for y in run.values.y.rows() {
        let step =
            |j: usize, first: usize| y[first + j] - if j < 2 { 0.0 } else { y[first + j - 2] };
        for i in 0..links {
            let [dx, dy, du, dv] =
                [(0, 0), (1, 0), (0, 2), (1, 2)].map(|(k, part)| step(2 * i + k, part * links));
            assert!((dx.hypot(dy) - 1.0).abs() < 1e-12 && (dx * du + dy * dv).abs() < 1e-12);
        }
    }
}
