//! The interactive viewer, as one HTML file. Its scripts are in `web/`, and `docs/viewer.md` says
//! how it is used.

mod column;
mod data;
mod listing;
mod page;

use std::io::{self, Write};

pub use data::{Data, Sentence};
pub use listing::SourceText;
use page::Content;

use crate::svg::PictureError;

/// Writes the viewer with `data` in it.
pub fn write(data: &Data, output: impl Write) -> io::Result<()> {
    match &data.opening.missing_function {
        Some(wanted) => Err(PictureError::NoSuchFunction(wanted.clone()).into()),
        None => page::write(Content::Embedded(data), output),
    }
}

/// Writes the viewer with nothing in it, for a server. The page runs the module `main.js` beside
/// it, which imports the viewer from `viewer/app.js` and shows it [`Data`].
pub fn write_served(output: impl Write) -> io::Result<()> {
    page::write(Content::Served, output)
}
