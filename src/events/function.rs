//! What is known of one root function: its side of zero, and how sure that is.

use super::path::Span;
use crate::error::{Error, ErrorKind};
use crate::ledger::entry;
use crate::names::Number;
use crate::results::Direction;

/// How often one function may fire with no time to speak of in between.
const MAX_CROWDED: u32 = 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    /// 1 or -1; or 0 while it rests at zero and may leave either way.
    pub side: f64,
    /// The only direction to report.
    pub wanted: Option<Direction>,
    /// While it has yet to get clear of zero: how far on the wrong side is still no crossing.
    pub band: Option<Band>,
    /// The furthest that it has been on its side since it last fired.
    pub reach: f64,
    /// If a handler has sent it back the way it came since it last fired: the noise there.
    pub bounce: Option<f64>,
    /// A switch of the equations has done so, and its return is an event.
    pub turned: bool,
    pub last: Option<Firing>,
    /// See [`Path::response`](super::Path::response). It is zero until it has been measured.
    pub response: f64,
    /// The error of the algebraic rates in this step, in tolerances per time.
    pub blur: f64,
    /// The largest response with which it would still have been seen to be on its side.
    pub evidence: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Band {
    /// The error that the tolerances allow; infinite until it is needed, and measured.
    pub noise: f64,
    /// How far a restart has set it back.
    pub setback: f64,
}

impl Band {
    pub fn width(self) -> f64 {
        self.noise + self.setback
    }
}

#[derive(Clone, Copy)]
pub(super) struct Firing {
    pub t: f64,
    /// See [`Span::moment`].
    pub moment: f64,
    pub step: f64,
    /// If it was exactly zero: its noise, by which to tell it from another function that is too.
    pub fingerprint: Option<f64>,
    /// A restart took it across, so it was not at zero.
    pub jumped: bool,
    /// It ended a bounce that was no higher than the noise.
    pub faint: bool,
    /// How many firings in a row have followed the one before at once.
    pub crowded: u32,
}

entry!(Function {
    side,
    wanted,
    band,
    reach,
    bounce,
    turned,
    last,
    response,
    blur,
    evidence
});
entry!(Band { noise, setback });
entry!(Firing {
    t,
    moment,
    step,
    fingerprint,
    jumped,
    faint,
    crowded
});

impl Firing {
    pub fn new(t: f64, span: Span) -> Self {
        Self {
            t,
            moment: span.moment(),
            step: span.size,
            fingerprint: None,
            jumped: false,
            faint: false,
            crowded: 0,
        }
    }
}

/// 1, -1 or 0.
pub(super) fn sign(value: f64) -> f64 {
    if value == 0.0 { 0.0 } else { value.signum() }
}

impl Function {
    /// Puts it on the side of `value`, beyond doubt.
    pub fn settle(&mut self, value: f64) {
        self.turned = false;
        if self.side != sign(value) {
            self.evidence = 0.0;
        }
        (self.side, self.band, self.bounce) = (sign(value), None, None);
    }

    /// Whether `value` may be nothing but the error of algebraic rates.
    #[inline]
    pub fn is_blurred(&self, value: f64) -> bool {
        value.abs() < self.response * self.blur
    }

    /// The direction in which it would leave its side, if that is to be reported.
    pub fn exit(&self) -> Option<Direction> {
        let direction = match self.side {
            0.0 => return None,
            ..0.0 => Direction::Rising,
            _ => Direction::Falling,
        };
        (self.wanted.is_none_or(|wanted| wanted == direction)).then_some(direction)
    }

    /// Whether `value` shows that it has left its side.
    #[inline]
    pub fn has_left(&self, value: f64) -> bool {
        match self.band {
            _ if self.is_blurred(value) => false,
            None => self.side != 0.0 && self.side * value <= 0.0,
            Some(band) => self.side * value < -band.width(),
        }
    }

    /// Whether `value` shows an event.
    #[inline]
    pub fn reports(&self, value: f64) -> bool {
        self.has_left(value) && self.exit().is_some()
    }

    /// Takes note of a value that is no event.
    #[inline]
    pub fn follow(&mut self, value: f64) {
        if self.is_blurred(value) {
            return;
        }
        if self.side == 0.0 || self.has_left(value) {
            self.settle(value);
            self.evidence = self.evidence.max(value.abs() / self.blur);
            return;
        }
        self.evidence = self.evidence.max(self.side * value / self.blur);
        self.reach = self.reach.max(self.side * value);
        let reach = self.reach;
        self.band.take_if(|band| reach > band.width());
    }

    /// Whether it has passed through zero at `t`.
    pub fn fired_at(&self, t: f64) -> bool {
        self.last
            .is_some_and(|last| !last.jumped && (t - last.t).abs() <= last.moment)
    }

    /// Changes sides. It is an error if time can no longer get past the events.
    pub fn fire(&mut self, index: usize, mut firing: Firing) -> Result<(), Error> {
        firing.faint = self.bounce.is_some_and(|noise| self.reach <= noise);
        if let Some(last) = self.last {
            let gap = (firing.t - last.t).abs();
            let at_once = gap <= 2.0 * firing.moment.max(last.moment);
            if at_once || self.turned {
                firing.crowded = last.crowded + 1;
            }
            // The next bounce would pass unseen, and a ball would drop through the floor.
            let unresolved = self.bounce.is_some() && (at_once || self.reach <= 0.0);
            if unresolved || firing.crowded >= MAX_CROWDED {
                return Err(pile_up(index, firing.t, gap));
            }
        }
        (self.turned, self.evidence) = (false, f64::INFINITY);
        let (noise, setback) = (f64::INFINITY, 0.0);
        (self.side, self.band) = (-self.side, Some(Band { noise, setback }));
        (self.reach, self.bounce, self.last) = (0.0, None, Some(firing));
        Ok(())
    }
}

fn pile_up(index: usize, t: f64, gap: f64) -> Error {
    let message = format!(
        "events pile up at t = {}: root function g[{index}] keeps firing, last after only {}, too \
         close together to be told apart. Have `onroot` stop, or switch to a model of rest or \
         sliding, once events come this fast; if only one direction matters, set `root_directions`",
        Number(t),
        Number(gap)
    );
    Error::new(ErrorKind::EventPileUp, message)
}
