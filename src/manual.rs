//! The pages of the manual. Those on measured performance, the examples, MPI, an installed SUNDIALS
//! and the architecture are in the folder `docs` of the repository.

/// A page links to another as `[text][other.md]`, and defines that label as a file for a git host.
/// In Markdown the first definition holds, so here the ones above the page do.
macro_rules! pages {
    ($($module:ident = $file:literal,)*) => {$(
        /// [any-index.md]: crate::manual::any_index
        /// [distributed.md]: crate::manual
        /// [large-models.md]: crate::manual::large_models
        /// [performance.md]: crate::manual
        /// [porting.md]: crate::manual::porting
        /// [reliability.md]: crate::manual::reliability
        /// [sensitivities.md]: crate::manual::sensitivities
        /// [services.md]: crate::manual::services
        /// [starts.md]: crate::manual::starts
        /// [troubleshooting.md]: crate::manual::troubleshooting
        /// [branches]: crate::manual::large_models#branches
        /// [safeguards]: crate::manual::reliability#safeguards
        /// [wrong answers]: crate::manual::troubleshooting#the-run-succeeds-but-the-answer-is-wrong
        /// [consistent start]: crate::manual::tutorial#a-consistent-start
        /// [stepping]: crate::manual::tutorial#stepping-by-hand
        ///
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    )*};
}

pages! {
    tutorial = "tutorial.md",
    porting = "porting.md",
    any_index = "any-index.md",
    starts = "starts.md",
    large_models = "large-models.md",
    sensitivities = "sensitivities.md",
    services = "services.md",
    troubleshooting = "troubleshooting.md",
    reliability = "reliability.md",
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
