//! Flame graphs as SVG. The same input always gives the same bytes.

mod differential;
mod flame;
mod layout;
mod palette;
mod svg;
mod text;

pub use differential::differential;
pub use flame::flame_graph;

/// The narrowest picture, in pixels. A smaller width is raised to it.
pub const MIN_WIDTH: u32 = 200;

/// How a picture is laid out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The heading, in place of one that names the kind of picture.
    pub title: Option<String>,
    /// The line under the heading, in place of the totals.
    pub subtitle: Option<String>,
    /// In pixels. Without it the picture is 1,200 wide, and fits the window where scripts run.
    pub width: Option<u32>,
    /// Puts the root at the top.
    pub inverted: bool,
    /// Merges stacks from their leaves, not from their roots.
    pub reverse: bool,
    /// Narrower frames are left out.
    pub min_frame_width: FrameWidth,
}

/// The width of a frame before any zoom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FrameWidth {
    /// In pixels.
    Pixels(f64),
    /// In percent of the whole.
    Percent(f64),
}

impl Default for FrameWidth {
    fn default() -> Self {
        Self::Pixels(0.1)
    }
}
