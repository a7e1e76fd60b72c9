//! Flame graphs as SVG. The same input and options always give the same bytes.
//!
//! A profile becomes `samples`, which `arrange` turns into the trees that the options ask for.
//! `layout` or `chart` places their frames, `flame` or `differential` colours and describes them,
//! and `document` writes the resulting [`Picture`].

mod arrange;
mod attributes;
mod callers;
mod chart;
mod color;
mod color_map;
mod differential;
mod document;
mod flame;
mod hues;
mod language;
mod layout;
mod options;
mod palette;
mod picture;
mod reverse;
mod samples;
mod script;
mod side_file;
mod text;
mod xml;

use std::io::{self, Write};

pub use arrange::is_named;
pub use attributes::FrameAttributes;
pub use color::{Background, Color, ParseColorError};
pub use color_map::ColorMap;
pub use options::{FrameWidth, MIN_WIDTH, Options, Order, Shading, Style};
pub use palette::Palette;
pub use picture::{Picture, PictureError};

use flame_analysis::diff::Comparison;
use flame_profile::{Profile, View};

/// Writes [`Picture::of_columns`] for two-column folded stacks, and else [`Picture::of`].
pub fn flame_graph(
    profile: &Profile,
    view: &View,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    Picture::of_columns(profile, view, options)
        .unwrap_or_else(|| Picture::of(profile, view, options))?
        .write(output)
}

/// Writes [`Picture::of_comparison`].
pub fn differential(
    comparison: &Comparison,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    Picture::of_comparison(comparison, options)?.write(output)
}
