//! HotSpot, the virtual machine of JDK 8 to 25.

mod code_cache;
mod layout;
mod unwind;
mod x86_64;

#[cfg(feature = "std")]
mod detect;
#[cfg(feature = "std")]
mod methods;
#[cfg(feature = "std")]
mod names;
#[cfg(feature = "std")]
mod places;
#[cfg(feature = "std")]
mod scopes;
#[cfg(feature = "std")]
mod stream;
#[cfg(feature = "std")]
mod tables;
#[cfg(feature = "std")]
mod unloading;

#[cfg(feature = "std")]
pub(crate) use names::Files;
pub(crate) use unwind::Unwind;
use x86_64 as arch;
