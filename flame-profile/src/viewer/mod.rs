//! The interactive viewer, as one HTML file.

use std::io::{self, Write};

use crate::diff::Comparison;
use crate::render::Options;
use crate::{Profile, View};

/// Writes the viewer with `profile` in it.
pub fn write(_: &Profile, _: &View, _: &Options, _: impl Write) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Writes the viewer with both sides of `comparison` in it.
pub fn write_comparison(_: &Comparison, _: &Options, _: impl Write) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
