//! Forward sensitivities.

mod forward;

pub(crate) use forward::Forward;
