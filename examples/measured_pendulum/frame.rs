//! One frame of the film: where its three markers are. x points down, and y to the right.

use std::f64::consts::{PI, TAU};

use nalgebra::{Vector2, Vector4};

/// The nominal time between frames, in seconds. Another true rate only rescales the constants.
pub const FRAME_TIME: f64 = 1.0 / 400.0;
/// A forecast sees this many frames.
pub const SEEN: usize = 4;
/// It predicts this many.
pub const AHEAD: usize = 200;
pub const UNITS_PER_PIXEL: f64 = 5.0;
pub const COLUMNS: [&str; 6] = ["pivot_x", "pivot_y", "elbow_x", "elbow_y", "tip_x", "tip_y"];

pub type Point = Vector2<f64>;
/// The sine and cosine of the upper arm's angle, and of the angle between the arms.
pub type Features = Vector4<f64>;
/// The elbow and then the tip, from the pivot, in thousandths of the two arms' joint length.
pub type Pose = Vector4<f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub pivot: Point,
    pub elbow: Point,
    pub tip: Point,
}

impl Frame {
    pub fn from_row(row: [f64; 6]) -> Self {
        let [pivot, elbow, tip] = [0, 2, 4].map(|x| Point::new(row[x], row[x + 1]));
        Self { pivot, elbow, tip }
    }

    pub fn row(&self) -> [f64; 6] {
        let Self { pivot, elbow, tip } = self;
        [pivot.x, pivot.y, elbow.x, elbow.y, tip.x, tip.y]
    }

    /// Places a pose in the picture, where a thousandth of the arms is `zoom` units long.
    pub fn from_pose(pose: &Pose, pivot: Point, zoom: f64) -> Self {
        let [elbow, tip] = [0, 2].map(|x| pivot + zoom * pose.fixed_rows::<2>(x));
        Self { pivot, elbow, tip }
    }

    pub fn pose(&self, pivot: Point, zoom: f64) -> Pose {
        let (elbow, tip) = (self.elbow - pivot, self.tip - pivot);
        Pose::new(elbow.x, elbow.y, tip.x, tip.y) / zoom
    }

    pub fn arms(&self) -> [Point; 2] {
        [self.elbow - self.pivot, self.tip - self.elbow]
    }

    pub fn angles(&self) -> [f64; 2] {
        self.arms().map(|arm| arm.y.atan2(arm.x))
    }

    pub fn features(&self) -> Features {
        let [upper, lower] = self.angles();
        let between = lower - upper;
        Features::new(upper.sin(), upper.cos(), between.sin(), between.cos())
    }
}

pub fn mean_pivot(frames: &[Frame]) -> Point {
    frames.iter().map(|frame| frame.pivot).sum::<Point>() / frames.len() as f64
}

pub fn mean_lengths(frames: &[Frame]) -> [f64; 2] {
    let total = |arm: usize| {
        frames
            .iter()
            .map(|frame| frame.arms()[arm].norm())
            .sum::<f64>()
    };
    [0, 1].map(|arm| total(arm) / frames.len() as f64)
}

/// The length in the picture of a thousandth of the two arms.
pub fn zoom(frames: &[Frame]) -> f64 {
    mean_lengths(frames).iter().sum::<f64>() / 1000.0
}

/// Both angles at the first frame and both rates, from straight lines through the first four.
pub fn straight_line_start(frames: &[Frame]) -> Vector4<f64> {
    let mut start = Vector4::zeros();
    for (arm, first) in frames[0].angles().into_iter().enumerate() {
        let turned =
            Vector4::from_fn(|k, _| (frames[k].angles()[arm] - first + PI).rem_euclid(TAU) - PI);
        let per_frame = turned.dot(&Vector4::new(-0.3, -0.1, 0.1, 0.3));
        start[arm] = first + turned.mean() - 1.5 * per_frame;
        start[2 + arm] = per_frame / FRAME_TIME;
    }
    start
}

/// The middle value, or the mean of the middle two.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
