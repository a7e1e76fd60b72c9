//! What programs get from the library. It uses only std, so that tests/builds.rs can build it too.

#[cfg(all(feature = "callers", not(feature = "off")))]
mod callers;
#[cfg(not(feature = "off"))]
mod limits;
#[cfg(not(feature = "off"))]
mod lines;
#[cfg(not(feature = "off"))]
mod misuse;
#[cfg(feature = "off")]
mod off;
#[cfg(not(feature = "off"))]
mod threads;
#[cfg(not(feature = "off"))]
mod timing;
