//! What `fit` learns, and the file that keeps it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::camera::{Camera, TERMS};
use crate::frame::{Features, Pose};
use crate::model::CONSTANTS;
use crate::noise::Noise;
use crate::shooting::Rig;

/// Raise this whenever the layout or the meaning of a field changes.
const VERSION: u64 = 1;
/// What `fit` wrote for the training split of the IBM dataset, unedited.
pub const SHIPPED: &str = include_str!("parameters.json");

pub struct Parameters {
    pub rig: Rig,
    pub noise: Noise,
    /// The means over the recordings, for the baseline that always predicts them.
    pub mean_features: Features,
    pub mean_pose: Pose,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u64,
    constants: BTreeMap<String, f64>,
    camera: [[f64; 4]; TERMS],
    mean_features: [f64; 4],
    mean_pose: [f64; 4],
    noise: Noise,
}

impl Parameters {
    /// Reads a file that `fit` wrote or, without one, takes the shipped parameters.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Self::from_json(SHIPPED);
        };
        let read = || Self::from_json(&fs::read_to_string(path)?);
        read().with_context(|| format!("cannot use {path:?} (--parameters)"))
    }

    pub fn from_json(text: &str) -> Result<Self> {
        const FOREIGN: &str = "it is not a parameter file as `fit` writes them";
        let value: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context(FOREIGN)?;
        let version = value
            .get("version")
            .context("it has no version")
            .context(FOREIGN)?;
        ensure!(
            *version == VERSION,
            "it has version {version} and this program reads version {VERSION}; run `fit` again"
        );
        let mut stored: Stored = serde_json::from_value(value).context(FOREIGN)?;
        stored.noise.validate()?;

        let mut constants = [0.0; CONSTANTS.len()];
        for (constant, (name, ..)) in constants.iter_mut().zip(CONSTANTS) {
            *constant = (stored.constants.remove(name))
                .with_context(|| format!("it lacks the constant {name}"))?;
        }
        let unknown = stored.constants.keys();
        ensure!(unknown.len() == 0, "the model has no constants {unknown:?}");
        let [a, b, ..] = constants;
        ensure!(
            a > b * b,
            "no pendulum has a = {a} and b = {b}; a must exceed b²"
        );
        Ok(Self {
            rig: Rig {
                constants,
                camera: Camera(stored.camera.into()),
            },
            noise: stored.noise,
            mean_features: stored.mean_features.into(),
            mean_pose: stored.mean_pose.into(),
        })
    }

    pub fn to_json(&self) -> Result<String> {
        let names = CONSTANTS.map(|(name, ..)| name.to_owned());
        let stored = Stored {
            version: VERSION,
            constants: names.into_iter().zip(self.rig.constants).collect(),
            camera: self.rig.camera.0.into(),
            mean_features: self.mean_features.into(),
            mean_pose: self.mean_pose.into(),
            noise: self.noise.clone(),
        };
        // A line per field and per row: neither one endless line nor a line for every number.
        let text = serde_json::to_string(&stored)?;
        Ok(text.replace(",\"", ",\n\"").replace("],[", "],\n[") + "\n")
    }
}
