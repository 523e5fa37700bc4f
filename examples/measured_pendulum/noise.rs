//! What the fitted model leaves unexplained, learned so that a forecast can allow for it.
//!
//! A forecast is limited by the rates that it reads from four frames, so what matters most is the
//! error that changes from one frame to the next. Part of that is no noise at all: in the IBM film
//! each marker is misplaced in a pattern that repeats 32 times per turn of its arm. Tables against
//! the angle take that out. The rest is correlated, because the stand shakes, and the more so the
//! more energy the pendulum has.

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use nalgebra::{SMatrix, SVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::frame::{Frame, Pose, SEEN, mean_pivot};
use crate::model::energy;
use crate::motion::{Simulator, Slopes};
use crate::shooting::{BATCH, Rig, Window};

/// The numbers in a clip: the pivot, elbow and tip of each frame.
pub const READINGS: usize = 6 * SEEN;
pub type Readings = SVector<f64, READINGS>;
pub type Covariance = SMatrix<f64, READINGS, READINGS>;

/// The entries of a table, per turn.
const ENTRIES: usize = 512;
/// Each entry is drawn towards zero as if by this many samples, which keeps rare angles quiet.
const PRIOR_SAMPLES: f64 = 20.0;

/// The share of the clips that lies below the top of each band of energy.
const BANDS: [f64; 5] = [0.5, 0.7, 0.85, 0.95, 1.0];
/// Each band's covariance is drawn towards that of all clips as if by this many of them.
const PRIOR_CLIPS: f64 = 200.0;

/// A clip's markers from its mean pivot, in thousandths of the arms.
pub fn readings(clip: &[Frame], zoom: f64) -> Readings {
    let pivot = mean_pivot(clip);
    Readings::from_fn(|i, _| (clip[i / 6].row()[i % 6] - pivot[i % 2]) / zoom)
}

/// Where the pose of frame `n` begins among the readings.
pub fn pose_row(n: usize) -> usize {
    6 * n + 2
}

/// Four decimals are plenty, and keep the parameter file small.
fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// For each coordinate of a pose, a piecewise linear function of the angle of that marker's arm.
#[derive(Clone, Deserialize, Serialize)]
pub struct Tables([Vec<f64>; 4]);

impl Tables {
    fn zeros() -> Self {
        Self(std::array::from_fn(|_| vec![0.0; ENTRIES]))
    }

    /// The two entries around `angle`, each with its share.
    fn neighbours(angle: f64, entries: usize) -> [(usize, f64); 2] {
        let place = (angle / TAU).rem_euclid(1.0) * entries as f64;
        let (below, share) = (place as usize, place.fract());
        [
            (below % entries, 1.0 - share),
            ((below + 1) % entries, share),
        ]
    }

    pub fn at(&self, angles: [f64; 2]) -> Pose {
        Pose::from_fn(|k, _| {
            let around = Self::neighbours(angles[k / 2], self.0[k].len());
            around
                .iter()
                .map(|&(entry, share)| share * self.0[k][entry])
                .sum()
        })
    }

    /// Adds the local means of `samples`.
    fn absorb(&mut self, samples: impl Iterator<Item = ([f64; 2], Pose)>) {
        let (mut sums, mut counts) = (Self::zeros(), Self::zeros());
        for (angles, values) in samples {
            for (k, value) in values.iter().enumerate() {
                for (entry, share) in Self::neighbours(angles[k / 2], ENTRIES) {
                    sums.0[k][entry] += share * value;
                    counts.0[k][entry] += share;
                }
            }
        }
        let (sums, counts) = (sums.0.concat(), counts.0.concat());
        for (i, entry) in self.0.iter_mut().flatten().enumerate() {
            *entry = rounded(*entry + sums[i] / (counts[i] + PRIOR_SAMPLES));
        }
    }
}

/// The errors of four frames against the motion fitted to their whole window.
struct Clip {
    angles: [[f64; 2]; SEEN],
    energy: f64,
    errors: Readings,
}

impl Clip {
    fn cut(window: &Window<'_>, simulator: &mut Simulator, rig: &Rig) -> Result<Vec<Self>> {
        let motion = simulator.run(&window.start, window.frames.len())?;
        let clips = window
            .frames
            .chunks_exact(SEEN)
            .enumerate()
            .map(|(k, frames)| {
                let angles = std::array::from_fn(|n| motion.angles(SEEN * k + n));
                let energy = energy(motion.state(SEEN * k), rig.constants);
                let clip = Self {
                    angles,
                    energy,
                    errors: readings(frames, window.zoom),
                };
                clip.less(|angles| rig.camera.view(angles).pose)
            });
        Ok(clips.collect())
    }

    fn less(&self, explained: impl Fn([f64; 2]) -> Pose) -> Self {
        let mut errors = self.errors;
        for (n, &angles) in self.angles.iter().enumerate() {
            let mut pose = errors.fixed_rows_mut::<4>(pose_row(n));
            pose -= explained(angles);
        }
        Self { errors, ..*self }
    }

    /// Each frame's angles, and how far its error is from the mean of the four.
    fn jitter(self) -> impl Iterator<Item = ([f64; 2], Pose)> {
        let errors: [Pose; SEEN] =
            std::array::from_fn(|n| self.errors.fixed_rows::<4>(pose_row(n)).into());
        let mean = errors.iter().sum::<Pose>() / SEEN as f64;
        self.angles
            .into_iter()
            .zip(errors.map(|error| error - mean))
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Noise {
    /// What the markers' detector adds to the camera's pose.
    pub ripple: Tables,
    /// How much noisier than usual a coordinate is at each angle, as a variance.
    excess_variance: Tables,
    /// In order of energy. The last also serves for any higher one.
    bands: Vec<Band>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Band {
    top_energy: f64,
    /// The covariance of a clip's readings, over all angles.
    covariance: [[f64; READINGS]; READINGS],
}

impl Band {
    fn learn(mut clips: Vec<Clip>) -> Vec<Self> {
        clips.sort_by(|a, b| a.energy.total_cmp(&b.energy));
        let products = |clips: &[Clip]| {
            clips
                .iter()
                .map(|clip| clip.errors * clip.errors.transpose())
                .sum::<Covariance>()
        };
        let prior = products(&clips) * PRIOR_CLIPS / clips.len() as f64;
        let mut bottom = 0;
        let band = |share: f64| {
            let top = (share * clips.len() as f64) as usize;
            let members = &clips[std::mem::replace(&mut bottom, top)..top];
            let covariance = (products(members) + prior) / (members.len() as f64 + PRIOR_CLIPS);
            // The pivot's readings sum to zero, so without a floor there would be no inverse.
            let covariance = covariance + Covariance::identity() * 2e-3;
            Self {
                top_energy: clips[top - 1].energy,
                covariance: covariance.map(rounded).into(),
            }
        };
        BANDS.map(band).into()
    }
}

impl Noise {
    pub fn learn(rig: &Rig, windows: &[Window<'_>]) -> Result<Self> {
        let batch = |batch: &[Window<'_>]| {
            let mut simulator = Simulator::new(&rig.constants, Slopes::None)?;
            batch
                .iter()
                .map(|window| Clip::cut(window, &mut simulator, rig))
                .collect()
        };
        let clips: Result<Vec<Vec<_>>> = windows.par_chunks(BATCH).map(batch).collect();
        let clips: Vec<Clip> = clips?.into_iter().flatten().flatten().collect();

        // Taking out a clip's mean takes some of the ripple with it; each round wins more back.
        let mut ripple = Tables::zeros();
        for _ in 0..8 {
            let known = ripple.clone();
            ripple.absorb(
                clips
                    .iter()
                    .flat_map(|clip| clip.less(|angles| known.at(angles)).jitter()),
            );
        }
        let rest = || {
            clips
                .iter()
                .map(|clip| clip.less(|angles| ripple.at(angles)))
        };

        let unbiased = SEEN as f64 / (SEEN - 1) as f64;
        let variances = || {
            rest()
                .flat_map(Clip::jitter)
                .map(|(angles, jitter)| (angles, jitter.map(|x| unbiased * x * x)))
        };
        let usual =
            variances().map(|(_, variance)| variance).sum::<Pose>() / (SEEN * clips.len()) as f64;
        let mut excess_variance = Tables::zeros();
        excess_variance.absorb(variances().map(|(angles, variance)| (angles, variance - usual)));

        let bands = Band::learn(rest().collect());
        Ok(Self {
            ripple,
            excess_variance,
            bands,
        })
    }

    /// The covariance of the readings of a clip with this energy and these angles.
    pub fn covariance(&self, energy: f64, angles: [[f64; 2]; SEEN]) -> Covariance {
        let band = self.bands.partition_point(|band| band.top_energy < energy);
        let usual = Covariance::from(self.bands[band.min(self.bands.len() - 1)].covariance);
        let mut covariance = usual;
        for (n, angles) in angles.into_iter().enumerate() {
            for (row, excess) in (pose_row(n)..).zip(&self.excess_variance.at(angles)) {
                covariance[(row, row)] += excess;
            }
        }
        // Tables from little data can claim less than no noise.
        let credible = (covariance - 0.25 * usual).cholesky().is_some();
        if credible { covariance } else { usual }
    }

    /// Checks what a file's types cannot.
    pub fn validate(&self) -> Result<()> {
        let mut tables = self.ripple.0.iter().chain(&self.excess_variance.0);
        ensure!(
            tables.all(|table| !table.is_empty()),
            "a table of the noise is empty"
        );
        ensure!(!self.bands.is_empty(), "the noise has no bands");
        for band in &self.bands {
            let factor = Covariance::from(band.covariance).cholesky();
            ensure!(
                factor.is_some(),
                "a covariance of the noise is not positive definite"
            );
        }
        Ok(())
    }
}
