//! Finding the first time at which a branch of a model switches.

use crate::autodiff::{Kinds, Outlook};
use crate::error::Error;

/// After this many evaluations, the narrowest pulse that is still looked for doubles in width. It
/// bounds the work where a branch stays on the verge of switching.
const PATIENCE: f64 = 400.0;

/// Two times with next to nothing between them but a switch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Switch {
    pub before: f64,
    pub after: f64,
    pub kinds: Kinds,
}

/// The first switch on the way from `from` to `to`. `look` gives the outlook over an interval. A
/// lone kink is narrowed down only to the share `kink_width` of the way.
///
/// The near end only ever moves across an interval that was seen to be clear.
pub(crate) fn first_switch(
    from: f64,
    to: f64,
    kink_width: f64,
    mut look: impl FnMut(f64, f64) -> Result<Outlook, Error>,
) -> Result<Option<Switch>, Error> {
    let length = (to - from).abs();
    let next = |t: f64| {
        if to > from {
            t.next_up()
        } else {
            t.next_down()
        }
    };
    // `flipped` is a time by which some branch is known to have switched.
    let (mut near, mut far, mut flipped) = (from, to, None);
    let mut evaluations = 0_u32;
    while near != to {
        let outlook = look(near, far)?;
        evaluations += 1;
        let width = far - near;
        let is_point = far == next(near) || width.abs() <= 1e-3 * f64::EPSILON * length;
        let coarsest = length * (f64::from(evaluations) / PATIENCE - 44.0).exp2();
        if outlook.flipped != Kinds::NONE {
            let is_lone_kink =
                outlook.doubts == 1 && !outlook.flipped.meets(Kinds::JUMPS.with(Kinds::FLANKS));
            if is_point || (is_lone_kink && width.abs() <= kink_width * length) {
                let (before, after, kinds) = (near, far, outlook.flipped);
                return Ok(Some(Switch {
                    before,
                    after,
                    kinds,
                }));
            }
            flipped = Some(far);
        } else if outlook.doubts == 0 || is_point || width.abs() <= coarsest {
            near = far;
            let limit = flipped.filter(|&t| (t - near) * width > 0.0).unwrap_or(to);
            let stride = if evaluations < 8 { 1e9 } else { 4.0 } * width;
            far = if stride.abs() < (limit - near).abs() {
                near + stride
            } else {
                limit
            };
            continue;
        }
        // Estimates are of no use on the stairs that rounding makes, so halving takes turns.
        let share = match outlook.clear > 0.25 * outlook.crossed {
            _ if evaluations > 24 && evaluations.is_multiple_of(2) => 0.5,
            true => 0.999 * outlook.clear,
            false => (1.001 * outlook.crossed).min(0.5),
        };
        let trial = near + share.max(1e-9) * width;
        far = match trial == far {
            true => near + 0.5 * width,
            false => trial,
        };
        if far == near {
            far = next(near);
        }
    }
    Ok(None)
}
