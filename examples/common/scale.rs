//! Where values and ticks lie along an axis.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::plot::Axis;

/// The least room for a tick and its number, in pixels of the enlarged drawing.
const TICK_SPACING: usize = 72;

/// An axis laid out on pixels. If it is logarithmic, `range` holds exponents.
#[derive(Clone)]
pub struct Scale {
    range: Range<f64>,
    log: bool,
    numbered: bool,
    pixels: u32,
}

impl Scale {
    pub fn new(axis: &Axis, values: impl Iterator<Item = f64>, pixels: u32) -> Self {
        let scaled = |value: f64| if axis.log { value.log10() } else { value };
        let range = match &axis.range {
            Some(range) => scaled(range.start)..scaled(range.end),
            None => around(values.map(scaled)),
        };
        Self {
            range,
            log: axis.log,
            numbered: !axis.label.is_empty(),
            pixels,
        }
    }

    pub fn per_pixel(&self) -> f64 {
        (self.range.end - self.range.start) / f64::from(self.pixels - 1)
    }

    pub fn widen(&mut self, per_pixel: f64) {
        let extra = (per_pixel - self.per_pixel()) * f64::from(self.pixels - 1) / 2.0;
        self.range = self.range.start - extra..self.range.end + extra;
    }

    pub fn pixel(&self, value: f64) -> Option<i32> {
        let scaled = if self.log { value.log10() } else { value };
        let offset = (scaled - self.range.start) / self.per_pixel();
        offset
            .is_finite()
            .then(|| offset.clamp(-1e5, 1e5).round() as i32)
    }
}

/// The range of the finite values with a margin, which is never empty.
fn around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let finite = values.filter(|value| value.is_finite());
    let ends = finite.fold(None, |ends, value| {
        let (low, high): (f64, f64) = ends.unwrap_or((value, value));
        Some((low.min(value), high.max(value)))
    });
    let (low, high) = ends.unwrap_or_default();
    let flat = high - low <= 1e-9 * high.abs();
    let margin = if flat {
        0.5 + 0.04 * high.abs()
    } else {
        0.04 * (high - low)
    };
    low - margin..high + margin
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range()).map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if !self.numbered || hint.weight().allow_light_points() {
            return Vec::new();
        }
        let most = (self.pixels as usize / TICK_SPACING).clamp(5, 11);
        let mut ticks = RangedCoordf64::from(self.range()).key_points(most);
        if self.log {
            ticks.retain(|exponent| (exponent - exponent.round()).abs() < 1e-9);
        }
        ticks
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, &tick: &f64) -> String {
        let value = match self.log {
            true => 10f64.powf(tick.round()),
            false if tick.abs() < self.per_pixel() => return "0".into(),
            false => tick,
        };
        // Single precision hides the rounding errors in the ticks.
        let value = value as f32;
        let plain = !self.log && (0.001..1e5).contains(&value.abs());
        let text = if plain {
            format!("{value}")
        } else {
            format!("{value:e}")
        };
        text.replace('-', "−")
    }
}
