//! What can be chosen about a picture.

use super::{Background, Color, ColorMap, FrameAttributes, Palette, PictureError};

/// The narrowest picture, in pixels. A smaller width is raised to it.
pub const MIN_WIDTH: u32 = 200;

const DEFAULT_WIDTH: u32 = 1200;
pub(super) const MARGIN: f64 = 12.0;

/// What a picture shows, and where.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The heading, in place of one that names the kind of picture.
    pub title: Option<String>,
    /// The line under the heading, in place of the totals.
    pub subtitle: Option<String>,
    /// Text that is kept in the file and not shown.
    pub notes: Option<String>,
    /// In pixels. Without it the picture is 1,200 wide, and fits the window where scripts run.
    pub width: Option<u32>,
    /// Puts the root at the top.
    pub inverted: bool,
    /// Merges stacks from their leaves. The process or thread stays at the root.
    pub reverse: bool,
    /// How many outer frames are the process or thread, in place of the leading markers.
    pub kept_roots: Option<usize>,
    /// Puts one frame in place of those with which libc and an interpreter start a program.
    pub folds_start_up: bool,
    /// What follows the `#` in the viewer's address. An SVG opens with its zoom and search.
    pub state: Option<String>,
    /// Narrower frames are left out.
    pub min_frame_width: FrameWidth,
    /// The order of a frame's callees.
    pub order: Order,
    /// Lays out [`Profile::steps`](flame_profile::Profile::steps) one after another, merging only neighbours.
    pub chart: bool,
    /// Keeps only the stacks that hold one of these functions, from its innermost call on.
    pub base: Vec<String>,
    /// Draws this function's outermost calls between their callers and their callees.
    pub sandwich: Option<String>,
    /// The weight that the full width stands for. It must not be less than there is.
    pub total: Option<f64>,
    /// Multiplies the weights that are shown.
    pub factor: Option<f64>,
    /// Follows each weight, in place of the column's unit.
    pub count_name: Option<String>,
    /// Stands before the name of the frame under the pointer.
    pub name_type: Option<String>,
    /// Swaps before and after.
    pub negate: bool,
    /// Links, tooltips and attributes for the frames of some functions.
    pub attributes: FrameAttributes,
    /// Colours and type.
    pub style: Style,
}

/// How a picture looks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Style {
    /// Without one, [`Palette::Mem`] for memory and else [`Palette::Kind`].
    pub palette: Option<Palette>,
    /// How a colour of the palette is picked.
    pub shading: Shading,
    /// Colours that go before the palette's.
    pub color_map: ColorMap,
    /// White without one.
    pub background: Option<Background>,
    /// Of the text around the frames.
    pub ui_color: Option<Color>,
    /// Fills the frames that match a search, which otherwise keep their colours.
    pub search_color: Option<Color>,
    /// Outlines every frame.
    pub stroke_color: Option<Color>,
    /// Of a row, in pixels. Without it, 7 more than the font size.
    pub frame_height: Option<u32>,
    /// A monospace font without one.
    pub font_family: Option<String>,
    /// In pixels; 11 without one.
    pub font_size: Option<f64>,
    /// The width of a character as a fraction of the font size; 0.605 without one.
    pub font_width: Option<f64>,
    /// Cuts long names at their ends, where they would first lose their packages.
    pub truncate_right: bool,
    /// Puts each element on a line of its own, indented.
    pub pretty_xml: bool,
    /// Leaves out zoom and search.
    pub no_script: bool,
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

/// The order of a frame's callees, from the left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// By the bytes of their names.
    #[default]
    Name,
    /// The widest first.
    Weight,
    /// By their first samples.
    Time,
}

/// How a frame's colour is picked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shading {
    /// From the palette, by the whole name.
    #[default]
    Name,
    /// From the palette, so that names which start alike look alike.
    Prefix,
    /// From the palette, by the name and this number.
    Seeded(u64),
    /// The wider, the redder, whatever the palette.
    Width,
}

impl Options {
    pub(super) fn picture_width(&self) -> f64 {
        self.width.unwrap_or(DEFAULT_WIDTH).max(MIN_WIDTH).into()
    }

    /// The pixels that the frames share.
    pub(super) fn across(&self) -> f64 {
        self.picture_width() - 2.0 * MARGIN
    }

    /// The share of the width that a frame needs to be drawn.
    pub(super) fn least_share(&self) -> f64 {
        match self.min_frame_width {
            FrameWidth::Pixels(pixels) => pixels / self.across(),
            FrameWidth::Percent(percent) => percent / 100.0,
        }
    }

    /// The weight that the full width stands for, where there is `weight` to draw.
    pub(super) fn whole(&self, weight: f64) -> Result<f64, PictureError> {
        match self.total {
            // Someone may have rounded it.
            Some(total) if total < 0.999 * weight => Err(PictureError::SmallTotal(weight)),
            total => Ok(total.unwrap_or(0.0).max(weight)),
        }
    }
}
