//! CPython 3.8 to 3.15, with the GIL and without.

mod layout;
mod walk;

#[cfg(feature = "std")]
mod detect;
#[cfg(feature = "std")]
mod lines;
#[cfg(feature = "std")]
mod names;
#[cfg(feature = "std")]
mod versions;

#[cfg(feature = "std")]
pub(crate) use names::Files;
pub(crate) use walk::Walk;
