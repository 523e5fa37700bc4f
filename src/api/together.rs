//! The calls that all ranks of a distributed solver make together.

use super::ida::Ida;
use crate::error::{Error, ErrorKind};

impl<D> Ida<'_, D> {
    /// Runs `action`, which is the public `call`. If it fails on one rank, it does on all.
    #[inline]
    pub(super) fn together<T>(
        &mut self,
        call: &str,
        action: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.engine.options.team.is_shared() {
            return action(self);
        }
        let outcome = self.engine.options.team.clone().together(|| {
            (self.engine.options.team).require_alike(&[("the call", &call)])?;
            action(self)
        });
        if let Err(error) = &outcome
            && (error.rank().is_some() || error.kind() == ErrorKind::Communication)
        {
            // The ranks may have left their runs at different points.
            self.engine.abandon();
        }
        outcome
    }
}
