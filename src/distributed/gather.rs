//! Joining the ranks' columns of a solution on rank 0.

use std::iter;

use ndarray::Array2;

use super::partition::Partition;
use crate::error::{Error, ErrorKind, require};
use crate::memory;
use crate::names::{Bytes, Names};
use crate::results::{Solution, Trajectory};

impl Partition {
    /// `limit` is in bytes.
    pub(super) fn gather(&self, part: &Solution, limit: usize) -> Result<Option<Solution>, Error> {
        let tables = [&part.values, &part.roots, &part.tstop];
        let rows: usize = tables.iter().map(|table| table.t.len()).sum();
        let bytes = (2 * rows * size_of::<f64>()).saturating_mul(self.global_len());
        if bytes > limit {
            let message = format!(
                "the gathered solution needs {}, above the limit of {}; ask for fewer times, let \
                 each rank write its own columns, or raise `max_output_bytes`",
                Bytes(bytes),
                Bytes(limit)
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let join = |table: &Trajectory| {
            Ok::<_, Error>(Trajectory {
                t: table.t.clone(),
                y: self.join(&table.y)?,
                ydot: self.join(&table.ydot)?,
                names: Names::default(),
            })
        };
        let joined = Solution::new(join(tables[0])?, join(tables[1])?, join(tables[2])?);
        let whole = Solution {
            crossings: part.crossings.clone(),
            flag: part.flag,
            recoveries: part.recoveries.clone(),
            stats: part.stats,
            quadratures: part.quadratures.clone(),
            ..joined
        };
        Ok((self.link.communicator.rank == 0).then_some(whole))
    }

    /// All columns on rank 0, and none elsewhere.
    fn join(&self, part: &Array2<f64>) -> Result<Array2<f64>, Error> {
        let (communicator, (rows, columns)) = (&self.link.communicator, part.dim());
        require!(
            columns == self.owned().len(),
            "the solution has {columns} columns, but this rank owns {} unknowns; give `gather` a \
             solution of this solver",
            self.owned().len()
        );
        let (width, senders) = match communicator.rank {
            0 => (self.global_len(), communicator.size),
            _ => (0, 0),
        };
        let mut whole = memory::filled(0.0, rows.saturating_mul(width))?;
        let mut own = memory::filled(0.0, columns)?;
        (self.team()).require_equal("the number of rows to gather", rows as f64)?;
        let mut rest = &mut whole[..];
        for row in part.rows() {
            iter::zip(&mut own, row).for_each(|(own, value)| *own = *value);
            let receives = (0..senders).map(|rank| {
                let share = rest.split_off_mut(..self.starts[rank + 1] - self.starts[rank]);
                (rank, share.expect("there is room for all"))
            });
            communicator.exchange(iter::once((0, &own[..])), receives)?;
        }
        Ok(Array2::from_shape_vec((rows, width), whole).expect("rows are whole"))
    }
}
