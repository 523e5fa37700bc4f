//! With the feature `serde`, results can be stored and read back exactly.
#![cfg(feature = "serde")]

use serde_json::{Value, from_str, from_value, json, to_string, to_value};
use sundials_ida::{Action, Direction, Ida, Solution, Stats, Step};

use crate::common::checks::*;

/// The line 1 + 2t and the square t², from 0 to 2.
fn sample() -> Value {
    from_str(include_str!("../stored/solution_format_1.json")).unwrap()
}

/// The JSON pointer of every part of `value`.
fn pointers(value: &Value, prefix: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, child)| (key.clone(), child))
            .collect(),
        Value::Array(items) => (0..).map(|k: usize| k.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let deeper = children
        .into_iter()
        .flat_map(|(key, child)| pointers(child, &format!("{prefix}/{key}")));
    deeper.chain([prefix.to_owned()]).collect()
}

#[test]
fn every_number_survives_a_round_trip() {
    let mut solver = Ida::parametric(|_t, y, yp, p, r| {
        r.copy_from_slice(&[yp[0] + p[0] * y[0], y[1] - 2.0 * y[0]])
    })
    .params([1.0])
    .names(["x", "λ"])
    .sensitivities(true)
    .initial_sensitivities([0])
    .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
    .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
    .onroot(|_| Action::Continue)
    .tstop(0.9)
    .dense_output(true)
    .build()
    .unwrap();
    let solution = solver.solve([0.0, 1.0 / 3.0, 1.0], Y0, YP0).unwrap();
    let read: Solution = from_str(&to_string(&solution).unwrap()).unwrap();
    assert_eq!(read, solution);
    assert_eq!(read.at(0.123).unwrap(), solution.at(0.123).unwrap());
    assert_eq!(
        read.roots.component("λ").unwrap(),
        solution.roots.y.column(1)
    );

    let step = solver.step(1.0).unwrap();
    assert_eq!(from_str::<Step>(&to_string(&step).unwrap()).unwrap(), step);
    assert_eq!(
        from_str::<Stats>(&to_string(&solver.stats()).unwrap()).unwrap(),
        solver.stats()
    );
}

#[test]
fn format_1_is_read_and_written() {
    let solution: Solution = from_value(sample()).unwrap();
    assert_eq!(
        solution.values.component("square").unwrap().to_vec(),
        [0.0, 4.0]
    );
    assert_eq!(
        (solution.crossings[0][0].direction, solution.stats.steps),
        (Direction::Rising, 2)
    );
    for t in [0.25, 1.5] {
        let state = solution.at(t).unwrap();
        assert_all_near(
            state.y.iter().chain(&state.ydot),
            &[1.0 + 2.0 * t, t * t, 2.0, 2.0 * t],
            0.0,
        );
    }
    // Counters may be added to the format; a missing one reads as zero.
    let mut written = to_value(&solution).unwrap();
    written["stats"]
        .as_object_mut()
        .unwrap()
        .retain(|name, _| sample()["stats"].get(name).is_some());
    assert_eq!(written, sample());
}

#[test]
fn a_later_format_and_parts_that_do_not_fit_are_refused() {
    for (pointer, value, word) in [
        ("/format", json!(2), "format 2"),
        ("/values/y/dim", json!([1, 4]), "damaged"),
        ("/roots/names", json!(["line"]), "damaged"),
    ] {
        let mut stored = sample();
        *stored.pointer_mut(pointer).unwrap() = value;
        assert!(
            from_value::<Solution>(stored)
                .unwrap_err()
                .to_string()
                .contains(word)
        );
    }
}

#[test]
fn damage_anywhere_gives_errors_or_finite_numbers() {
    let mut accepted = 0;
    for pointer in pointers(&sample(), "") {
        for value in [
            json!(null),
            json!([]),
            json!(0),
            json!(5),
            json!(-1e308),
            json!(1e308),
            json!(u64::MAX),
            json!("x"),
        ] {
            let mut stored = sample();
            *stored.pointer_mut(&pointer).unwrap() = value;
            let Ok(solution) = from_value::<Solution>(stored) else {
                continue;
            };
            accepted += 1;
            for state in [0.0, 0.5, 1.5, 2.0, 1e300]
                .into_iter()
                .filter_map(|t| solution.at(t).ok())
            {
                assert!(
                    state.y.len() == 2 && state.y.iter().all(|y| y.is_finite()),
                    "{pointer}"
                );
            }
            assert!(
                solution
                    .values
                    .component("square")
                    .is_none_or(|column| column.len() == 2)
            );
        }
    }
    assert!(accepted > 100);
}
