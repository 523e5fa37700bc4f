//! The snake robot of the examples: its controller's claims, and the agreement of its two forms.

use std::f64::consts::PI;

use sundials_ida::Solution;

use crate::model::{Control, HALF, Snake};

/// Four rows per second.
fn times(seconds: u32) -> impl Iterator<Item = f64> {
    (0..=4 * seconds).map(|k| f64::from(k) / 4.0)
}

fn rows(run: Solution) -> Vec<Vec<f64>> {
    run.values
        .y
        .rows()
        .into_iter()
        .map(|y| y.to_vec())
        .collect()
}

fn minimal_run(snake: &Snake, seconds: u32) -> Vec<Vec<f64>> {
    let mut solver = snake.minimal().build().unwrap();
    rows(solver.solve_from(times(seconds), snake.start()).unwrap())
}

fn control(snake: &Snake, t: f64, y: &[f64]) -> Control {
    snake.control(t, y, &snake.mechanics(y))
}

fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().fold(0.0, |most, x| x.abs().max(most))
}

#[test]
fn it_reaches_the_path_within_its_limits() {
    let snake = Snake::new(11);
    let states = minimal_run(&snake, 120);
    let column = |i: usize| states.iter().map(|y| y[i]).collect::<Vec<_>>();
    let (px, py, phi) = (column(11), column(12), column(13));

    assert!(largest(&py[4 * 25..]) < 0.1);
    let seven_periods = &py[4 * 84 + 1..];
    assert!(largest(seven_periods) < 0.06);
    assert!((seven_periods.iter().sum::<f64>() / 144.0).abs() < 1e-3);
    assert!(((px[4 * 120] - px[4 * 84]) / 36.0 - 0.133933).abs() < 1e-4);
    assert!(largest(&phi) < PI / 6.0);
    for (t, y) in times(120).zip(&states) {
        let control = control(&snake, t, y);
        assert!(t < 10.0 || largest(&control.joint_errors) < 1e-5, "t = {t}");
        assert!(t < 30.0 || control.head_error.abs() < 1e-5, "t = {t}");
        assert!(largest(&control.torques) < 5.0, "t = {t}");
    }
}

/// The solution of e'' + kd·e' + kp·e = 0, for gains that make it oscillate.
fn decay(kp: f64, kd: f64, start: f64, rate: f64, t: f64) -> f64 {
    let frequency = (kp - kd * kd / 4.0).sqrt();
    let (sin, cos) = (frequency * t).sin_cos();
    (-kd * t / 2.0).exp() * (start * cos + (rate + kd * start / 2.0) / frequency * sin)
}

#[test]
fn the_errors_decay_as_designed_for_any_number_of_links() {
    let (alpha, omega) = (PI / 6.0, 70_f64.to_radians());
    let head_start = (1.7_f64 / 1.4).atan() - PI / 2.0;
    for snake in [2, 5, 11, 20].map(Snake::new) {
        for (t, y) in times(10).zip(minimal_run(&snake, 10)) {
            let control = control(&snake, t, &y);
            assert!((control.head_error - decay(20.0, 1.0, head_start, 0.0, t)).abs() < 1e-5);
            for (joint, error) in control.joint_errors.iter().enumerate() {
                let (sin, cos) = (36.0 * joint as f64).to_radians().sin_cos();
                let exact = decay(10.0, 5.0, -alpha * sin, -alpha * omega * cos, t);
                assert!((error - exact).abs() < 1e-5, "joint {joint} at t = {t}");
            }
        }
    }
}

#[test]
fn the_two_forms_agree_and_the_joints_stay_closed() {
    for (links, seconds) in [(3, 10), (11, 30), (14, 5)] {
        let snake = Snake::new(links);
        let (y0, yp0) = snake.maximal_start();
        let run = snake
            .maximal()
            .build()
            .unwrap()
            .solve(times(seconds), y0, yp0);
        for (y, expected) in rows(run.unwrap()).iter().zip(minimal_run(&snake, seconds)) {
            for (found, expected) in snake.to_minimal(y).iter().zip(expected) {
                assert!((found - expected).abs() < 5e-5, "{found} for {expected}");
            }
            for pair in y[..3 * links].as_chunks::<3>().0.windows(2) {
                let ([xa, ya, a], [xb, yb, b]) = (pair[0], pair[1]);
                let gap_x = xa - xb + HALF * (a.cos() + b.cos());
                let gap_y = ya - yb + HALF * (a.sin() + b.sin());
                assert!(gap_x.hypot(gap_y) < 1e-7);
            }
            assert_eq!(snake.joint_forces(y).len(), links - 1);
        }
    }
}

#[test]
fn the_solver_finds_the_torques_of_the_hand_written_controller() {
    for snake in [2, 6].map(Snake::new) {
        let (builder, start) = snake.lagrangian();
        let run = builder.build().unwrap().solve_from(times(5), start);
        let (run, minimal) = (run.unwrap().values, minimal_run(&snake, 5));
        for joint in 1..snake.n {
            let torques = run.component(&format!("impulse{joint}'")).unwrap();
            for ((t, y), found) in times(5).zip(&minimal).zip(torques) {
                let expected = control(&snake, t, y).torques[joint - 1];
                assert!((found - expected).abs() < 1e-4, "{found} for {expected}");
            }
        }
    }
}
