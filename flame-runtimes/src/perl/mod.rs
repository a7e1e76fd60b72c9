//! Perl 5.36 to 5.44, with threads and without.

mod layout;
mod walk;

#[cfg(feature = "std")]
mod detect;
#[cfg(feature = "std")]
mod names;
#[cfg(feature = "std")]
mod versions;

#[cfg(feature = "std")]
pub(crate) use names::Files;
pub(crate) use walk::Walk;
