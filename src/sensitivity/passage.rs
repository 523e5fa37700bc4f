//! An event, as derivatives see it.
//!
//! If its time moves by dτ, the state that reaches it moves by s + y'·dτ. A reset maps that change, and
//! what is left after taking off the new y'·dτ is the sensitivity beyond.

use crate::autodiff::{Point, Slopes};
use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::results::Crossing;

pub(crate) struct Passage {
    pub before: Side,
    /// Rows up to this time lie before it.
    pub reached: f64,
    /// If the run restarted.
    pub after: Option<Side>,
    pub timing: Timing,
    /// Other switches at the same time, which the parameters would move apart from the first.
    pub companions: Vec<Companion>,
    pub reset: Option<Crossing>,
    /// Its row among the roots.
    pub root: Option<usize>,
}

/// A state with all its rates, those of the algebraic variables too.
#[derive(Default)]
pub(crate) struct Side {
    pub t: f64,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
}

pub(crate) struct Companion {
    /// The derivatives of its time, less those of the first.
    pub lag: Slopes,
    /// Just before it and just after, had it come alone.
    pub sides: [Side; 2],
}

pub(crate) enum Timing {
    Fixed,
    /// The passage before has set it off.
    Inherited,
    /// With the derivatives of its time.
    Moving(Slopes),
    /// With the reason, and the remedy.
    Unknown(&'static str),
}

impl Side {
    pub fn of(at: Point<'_>) -> Result<Self, OutOfMemory> {
        Self::default().moved_to(at)
    }

    /// Like `of`, in this one's memory.
    pub fn moved_to(mut self, at: Point<'_>) -> Result<Self, OutOfMemory> {
        self.t = at.t;
        memory::refill(&mut self.y, at.y.iter().copied())?;
        memory::refill(&mut self.yp, at.yp.iter().copied())?;
        Ok(self)
    }

    pub fn point<'p>(&'p self, p: &'p [f64]) -> Point<'p> {
        let Self { t, y, yp } = self;
        Point { t: *t, y, yp, p }
    }
}

impl Passage {
    /// Where the run goes on from.
    pub fn end(&self) -> f64 {
        self.after.as_ref().unwrap_or(&self.before).t
    }

    pub fn bytes(&self) -> usize {
        let n = self.before.y.len();
        let params = match &self.timing {
            Timing::Moving(slopes) => slopes.p.len(),
            _ => 0,
        };
        (6 * n + params) * (1 + self.companions.len()) * size_of::<f64>()
    }

    /// Fails unless it is known how its time moves.
    pub fn require_timing(&self) -> Result<(), Error> {
        let Timing::Unknown(reason) = self.timing else {
            return Ok(());
        };
        let t = self.before.t;
        let message = format!(
            "derivatives cannot be carried across the event at t = {}: {reason}",
            Number(t)
        );
        Err(Error::new(ErrorKind::Unsupported, message).at(t))
    }
}

impl Timing {
    /// When a quantity with these slopes reaches its level. `accelerations` holds y'', or NaN for an
    /// algebraic variable. It is empty if none is known.
    pub fn of_level(mut slopes: Slopes, rates: &[f64], accelerations: &[f64]) -> Self {
        if accelerations.is_empty() && slopes.yp.iter().any(|&slope| slope != 0.0) {
            return Self::Unknown("it depends on a rate; give that rate a variable of its own");
        }
        let by_rates = dot(&slopes.yp, accelerations);
        if by_rates.is_nan() {
            return Self::Unknown(
                "it depends on the rate of an algebraic variable; give that rate a variable of its own",
            );
        }
        let rate = slopes.t + dot(&slopes.y, rates) + by_rates;
        slopes
            .entries_mut()
            .filter(|slope| **slope != 0.0)
            .for_each(|slope| *slope /= -rate);
        if slopes.entries().all(|&slope| slope == 0.0) && rate != 0.0 {
            Self::Fixed
        } else if rate != 0.0 && rate.is_finite() && slopes.entries().all(|slope| slope.is_finite())
        {
            Self::Moving(slopes)
        } else {
            Self::NO_SLOPE
        }
    }

    pub const NO_SLOPE: Self = Self::Unknown(
        "what decides it does not cross its level at a finite rate, so its time has no derivative; \
         use a function that does, such as a plain difference",
    );

    /// Whether the two times move alike, to the relative `accuracy`.
    pub fn agrees(&self, other: &Self, accuracy: f64) -> bool {
        let near = |(a, b): (&f64, &f64)| (a - b).abs() <= accuracy * a.abs();
        match (self, other) {
            (Self::Fixed, Self::Fixed) => true,
            (Self::Moving(a), Self::Moving(b)) => a.entries().zip(b.entries()).all(near),
            _ => false,
        }
    }
}

/// The error for a reset whose derivatives are not finite.
pub(crate) fn steep_reset(t: f64) -> Error {
    let message = format!(
        "a derivative of the reset is not finite at t = {}; make it smooth there",
        Number(t)
    );
    Error::new(ErrorKind::Callback, message).at(t)
}

/// A sum of products, in which a slope of zero prevails over anything.
pub(crate) fn dot(slopes: &[f64], changes: &[f64]) -> f64 {
    let terms = slopes
        .iter()
        .zip(changes)
        .filter(|(slope, _)| **slope != 0.0);
    terms.map(|(slope, change)| slope * change).sum()
}
