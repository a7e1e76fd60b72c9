//! CRuby 3.1 to 4.0, with YJIT and without.

mod class_name;
mod layout;
mod lines;
mod objects;
mod walk;
mod x86_64;

#[cfg(feature = "std")]
mod detect;
#[cfg(feature = "std")]
mod names;
#[cfg(feature = "std")]
mod versions;

#[cfg(feature = "std")]
pub(crate) use names::Files;
pub(crate) use walk::Walk;
