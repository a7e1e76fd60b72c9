//! PHP 7.4 to 8.5, with opcache's JIT and without.

mod layout;
mod walk;
mod x86_64;

#[cfg(feature = "std")]
mod detect;
#[cfg(feature = "std")]
mod names;

#[cfg(feature = "std")]
pub(crate) use names::Files;
pub(crate) use walk::Walk;
