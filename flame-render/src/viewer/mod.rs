//! The interactive viewer, as one HTML file. Its scripts are in `web/`, and `docs/viewer.md` says
//! how it is used.

mod column;
mod data;
mod page;

use std::io::{self, Write};

pub use data::Data;
use page::Content;

use crate::svg::{Options, PictureError};
use flame_analysis::diff::Comparison;
use flame_profile::{Profile, View};

/// Writes the viewer with `profile` in it.
pub fn write(
    profile: &Profile,
    view: &View,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    let data = Data::of_profile(profile, view, options);
    write_data(&data, options, output)
}

/// Writes the viewer with both sides of `comparison` in it.
pub fn write_comparison(
    comparison: &Comparison,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    let data = Data::of_comparison(comparison, options);
    write_data(&data, options, output)
}

/// Writes the viewer with nothing in it, for a server. The page runs the module `main.js` beside
/// it, which imports the viewer from `viewer/app.js` and shows it [`Data`].
pub fn write_served(output: impl Write) -> io::Result<()> {
    page::write(Content::Served, output)
}

fn write_data(data: &Data, options: &Options, output: impl Write) -> io::Result<()> {
    if let (Some(wanted), None) = (&options.sandwich, &data.opening.function) {
        return Err(PictureError::NoSuchFunction(wanted.clone()).into());
    }
    page::write(Content::Embedded(data), output)
}
