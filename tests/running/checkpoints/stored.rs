//! Checkpoints as text.

use serde_json::{Value, from_str, from_value, json, to_value};
use sundials_ida::{Action, Checkpoint, ErrorKind, Ida, InitCond};

use crate::common::checks::*;

/// The `solver` from a height of 4.9, after its first bounce.
const SAMPLE: &str = include_str!("../../stored/checkpoint_format_1.json");

fn solver() -> Ida<'static> {
    Ida::parametric(|_t, y, yp, p, r| r.copy_from_slice(&[yp[0] - y[1], yp[1] + p[0]]))
        .params([9.8])
        .names(["height", "speed"])
        .compute_initcond(InitCond::Yp0)
        .rtol(1e-9)
        .max_steps(1000)
        .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
        .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
        .onroot(|bounce| {
            bounce.y_mut()[1] *= -0.5;
            Action::Stop
        })
        .stop_times([0.5, 1.5])
        .ontstop(|_| Action::Continue)
        .build()
        .unwrap()
}

#[test]
fn format_1_is_read_and_written() {
    let saved: Checkpoint = from_str(SAMPLE).unwrap();
    let rest = solver().resume(&saved, [1.5, 3.0]).unwrap();
    assert_all_near(&rest.values.y, &[1.225, 0.0], 1e-6);
    assert_all_near(&rest.quadratures.unwrap(), &[4.9 * 0.75], 1e-6);
    assert_all_near(rest.tstop.t.iter().chain(&rest.roots.t), &[1.5, 2.0], 1e-6);
    assert_eq!(
        to_value(&saved).unwrap(),
        from_str::<Value>(SAMPLE).unwrap()
    );
    let as_toml = toml::to_string(&saved).unwrap();
    assert_eq!(toml::from_str::<Checkpoint>(&as_toml).unwrap(), saved);
}

#[test]
fn a_later_format_is_refused() {
    let error = from_value::<Checkpoint>(json!({"format": 2, "state": []})).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("checkpoint is stored in format 2")
    );
}

#[test]
fn a_change_of_any_character_is_noticed_or_harmless() {
    let original: Checkpoint = from_str(SAMPLE).unwrap();
    for at in 0..SAMPLE.trim_end().len() {
        assert!(from_str::<Checkpoint>(&SAMPLE[..at]).is_err());
        for other in ["", "7", "-"] {
            let read = from_str::<Checkpoint>(&[&SAMPLE[..at], other, &SAMPLE[at + 1..]].concat());
            assert!(read.ok().is_none_or(|read| read == original), "at {at}");
        }
    }
    let error = from_str::<Checkpoint>(&SAMPLE.replace("9.8", "9.9")).unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
}

/// As another program might write it, with a checksum that matches.
fn with_checksum(mut stored: Value) -> Checkpoint {
    let mut bytes = Vec::new();
    for key in ["t", "y", "ydot", "params", "run"] {
        let words: Vec<_> = stored[key].as_str().unwrap().split_whitespace().collect();
        bytes.extend((words.len() as u64).to_le_bytes());
        for x in words.iter().map(|word| word.parse::<f64>().unwrap()) {
            bytes.extend(if x.is_nan() { u64::MAX } else { x.to_bits() }.to_le_bytes());
        }
    }
    for name in ["height", "speed"] {
        bytes.extend(
            (name.len() as u64)
                .to_le_bytes()
                .into_iter()
                .chain(name.bytes()),
        );
    }
    let fnv = |sum: u64, byte| (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    stored["checksum"] = format!(
        "{:016x}",
        bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, fnv)
    )
    .into();
    from_value(stored).unwrap()
}

#[test]
fn nonsense_under_a_right_checksum_gives_errors_or_finite_numbers() {
    let (sample, mut refused) = (from_str::<Value>(SAMPLE).unwrap(), 0);
    for key in ["y", "ydot", "params", "run"] {
        let words: Vec<_> = sample[key].as_str().unwrap().split(' ').collect();
        for at in 0..words.len() {
            for other in ["", "0", "1", "3", "-1e300", "4e18", "inf", "NaN"] {
                let (mut stored, mut words) = (sample.clone(), words.clone());
                words[at] = other;
                stored[key] = words.join(" ").into();
                match solver().resume(&with_checksum(stored), [1.1]) {
                    Ok(rest) => assert!(rest.values.y.iter().all(|y| y.is_finite())),
                    Err(error) => refused += u32::from(error.kind() == ErrorKind::InvalidInput),
                }
            }
        }
    }
    assert!(refused > 200);
}
