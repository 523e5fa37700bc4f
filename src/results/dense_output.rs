//! The solution between output times: the polynomial of every internal step.

use crate::memory::{self, OutOfMemory};

/// Steps in the order in which they were taken.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DenseOutput {
    start: f64,
    pieces: Vec<Piece>,
    /// For each piece: y, y', y'' and so on at its centre, one after the other.
    derivatives: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Piece {
    centre: f64,
    /// Where the next piece takes over. An event can put this before the centre.
    end: f64,
    /// Where its values begin in `derivatives`.
    offset: usize,
}

impl DenseOutput {
    /// Empties the record for a run from `start`, keeping its memory.
    pub fn reset(&mut self, start: f64) {
        self.start = start;
        self.pieces.clear();
        self.derivatives.clear();
    }

    /// Opens the piece of a step that ended at `t`.
    pub fn begin_piece(&mut self, t: f64) -> Result<(), OutOfMemory> {
        let piece = Piece {
            centre: t,
            end: t,
            offset: self.derivatives.len(),
        };
        memory::push(&mut self.pieces, piece)
    }

    /// Gives the open piece its next derivative.
    pub fn push_derivative(&mut self, values: &[f64]) -> Result<(), OutOfMemory> {
        memory::reserve(&mut self.derivatives, values.len())?;
        self.derivatives.extend_from_slice(values);
        Ok(())
    }

    /// Ends the last piece at `t`, where the run restarted or ended, inside a step or just beyond it.
    pub fn cut(&mut self, t: f64) {
        if let Some(last) = self.pieces.last_mut() {
            last.end = t;
        }
    }

    /// Drops what lies beyond `t` in this direction.
    pub fn rewind(&mut self, t: f64, direction: f64) {
        let is_before = |time: f64| (t - time) * direction > 0.0;
        let reaching = self.pieces.partition_point(|piece| is_before(piece.end)) + 1;
        let kept = if is_before(self.start) { reaching } else { 0 };
        if let Some(first_dropped) = self.pieces.get(kept) {
            self.derivatives.truncate(first_dropped.offset);
            self.pieces.truncate(kept);
        }
        self.cut(t);
    }

    /// The first and the last time covered.
    pub fn span(&self) -> (f64, f64) {
        let end = self.pieces.last().map_or(self.start, |piece| piece.end);
        (self.start, end)
    }

    /// The start, and the end of each step.
    pub fn times(&self) -> impl Iterator<Item = f64> {
        std::iter::once(self.start).chain(self.pieces.iter().map(|piece| piece.end))
    }

    pub fn steps(&self) -> usize {
        self.pieces.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.pieces[..]) + size_of_val(&self.derivatives[..])
    }

    /// Writes the state at `t`, extrapolating outside the span. At a jump it gives the state before.
    /// `None` means that there are no steps, or that a stored record is damaged.
    pub fn evaluate(&self, t: f64, y: &mut [f64], yp: &mut [f64]) -> Option<()> {
        let (start, end) = self.span();
        let before = |piece: &Piece| {
            if start <= end {
                piece.end < t
            } else {
                piece.end > t
            }
        };
        let last = self.pieces.len().checked_sub(1)?;
        let index = self.pieces.partition_point(before).min(last);
        let piece = self.pieces[index];
        let limit = self.pieces.get(index + 1);
        let limit = limit.map_or(self.derivatives.len(), |next| next.offset);
        let derivatives = self.derivatives.get(piece.offset..limit)?;
        if derivatives.is_empty() || !derivatives.len().is_multiple_of(y.len()) {
            return None;
        }

        // Horner's rule on the Taylor series, for the value and the slope together.
        let offset = t - piece.centre;
        y.fill(0.0);
        yp.fill(0.0);
        for (order, derivative) in derivatives.chunks_exact(y.len()).enumerate().rev() {
            let share = 1.0 / (order + 1) as f64;
            for ((y, yp), derivative) in y.iter_mut().zip(&mut *yp).zip(derivative) {
                *yp = (*yp * offset + *y) * share;
                *y = derivative + *y * offset * share;
            }
        }
        Some(())
    }
}
