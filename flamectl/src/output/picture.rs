//! The flags that say what a picture shows.

use std::path::PathBuf;

use anyhow::Result;
use flame_render::svg::{self, FrameWidth, Order};

use super::canvas::Canvas;
use super::page::WithSource;
use super::style::{StyleArgs, number_in};
use crate::source_code::Roots;

#[derive(clap::Args)]
#[command(next_help_heading = "Picture")]
pub struct PictureArgs {
    /// The heading
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The line under the heading [default: the totals]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    subtitle: Option<String>,
    /// The width in pixels [default: the browser window's, or 1200]
    #[arg(long, value_name = "PIXELS")]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(svg::MIN_WIDTH)..))]
    width: Option<u32>,
    /// Leave out narrower frames: pixels, or a share such as 0.5% [default: 0.1]
    #[arg(long, value_name = "WIDTH", value_parser = parse_frame_width)]
    minwidth: Option<FrameWidth>,
    /// Put the root at the top
    #[arg(short, long, alias = "invert")]
    inverted: bool,
    /// Merge stacks from their leaves; the process or thread stays at the root
    #[arg(long)]
    reverse: bool,
    /// Take the first N frames for the process or thread, as in folded stacks
    #[arg(long, value_name = "N")]
    keep_roots: Option<usize>,
    /// The order of a frame's callees [default: name]
    #[arg(long, value_name = "KEY")]
    sort: Option<Sort>,
    /// Keep the order of the input, as --sort time does
    #[arg(long, conflicts_with = "sort", hide_short_help = true)]
    no_sort: bool,
    /// Draw the samples in order of time, merging only neighbours
    #[arg(long, conflicts_with = "sort")]
    flamechart: bool,
    /// Keep only the stacks with this function, from its innermost call on
    #[arg(long, value_name = "FUNCTION", allow_hyphen_values = true)]
    base: Vec<String>,
    /// Draw this function between its callers and its callees
    #[arg(long, value_name = "FUNCTION", allow_hyphen_values = true)]
    #[arg(conflicts_with = "reverse")]
    sandwich: Option<String>,
    /// Put one frame in place of those with which libc and an interpreter start, as the viewer does
    #[arg(long)]
    fold_startup: bool,
    /// Open with the zoom, search and so on that follow the # in the viewer's address
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    state: Option<String>,
    /// Put the source of the sampled functions into the .html file
    #[arg(long)]
    with_source: bool,
    /// With --with-source: a folder in which source files are looked for and may be read
    #[arg(long, value_name = "FOLDER", requires = "with_source")]
    source_root: Vec<PathBuf>,
    /// Swap before and after in a differential graph
    #[arg(long, hide_short_help = true)]
    negate: bool,
    /// The weight that the full width stands for, to draw pictures to one scale
    #[arg(long, value_name = "N", value_parser = number_in(0.0..=1e30), hide_short_help = true)]
    total: Option<f64>,
    /// Multiply the weights that are shown
    #[arg(long, value_name = "N", value_parser = number_in(1e-18..=1e18), hide_short_help = true)]
    factor: Option<f64>,
    /// What to call the weights [default: their unit]
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    countname: Option<String>,
    /// What to put before the name of the frame under the pointer, such as Function:
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    nametype: Option<String>,
    /// Links and tooltips: lines of a function and name=value pairs, with tabs between them
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    nameattr: Option<PathBuf>,
    /// Text to keep in the file without showing it
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    notes: Option<String>,
    #[command(flatten)]
    style: StyleArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    /// Alphabetical
    Name,
    /// The widest first
    Weight,
    /// By first call
    Time,
}

impl PictureArgs {
    /// Whether the picture is only true if the source keeps the order of its samples.
    pub fn needs_order(&self) -> bool {
        self.flamechart || matches!(self.sort, Some(Sort::Time))
    }

    /// Reads the files that the flags name.
    pub fn prepare(mut self) -> Result<Canvas> {
        let (attributes, keeps_colors) = (self.nameattr.take(), self.style.cp);
        let source = self.with_source.then_some(WithSource {
            roots: Roots::new(&self.source_root)?,
            is_of_this_host: false,
        });
        let mut canvas = Canvas::new(self.into(), attributes.as_deref(), keeps_colors)?;
        canvas.source = source;
        Ok(canvas)
    }
}

impl From<PictureArgs> for svg::Options {
    fn from(args: PictureArgs) -> Self {
        let mut options = Self::default();
        options.title = args.title;
        options.subtitle = args.subtitle;
        options.notes = args.notes;
        options.width = args.width;
        options.inverted = args.inverted;
        options.reverse = args.reverse;
        options.kept_roots = args.keep_roots;
        options.min_frame_width = args.minwidth.unwrap_or_default();
        options.order = match args.sort.or(args.no_sort.then_some(Sort::Time)) {
            None | Some(Sort::Name) => Order::Name,
            Some(Sort::Weight) => Order::Weight,
            Some(Sort::Time) => Order::Time,
        };
        options.chart = args.flamechart;
        options.base = args.base;
        options.sandwich = args.sandwich;
        options.folds_start_up = args.fold_startup;
        options.state = args.state;
        options.negate = args.negate;
        options.total = args.total;
        options.factor = args.factor;
        options.count_name = args.countname;
        options.name_type = args.nametype;
        options.style = args.style.into();
        options
    }
}

fn parse_frame_width(text: &str) -> Result<FrameWidth, &'static str> {
    let percent = text.strip_suffix('%');
    match percent.unwrap_or(text).parse() {
        Ok(value @ 0.0..=100.0) if percent.is_some() => Ok(FrameWidth::Percent(value)),
        Ok(value @ 0.0..) if percent.is_none() => Ok(FrameWidth::Pixels(value)),
        _ => Err("expected pixels such as 0.5, or a share such as 0.5%"),
    }
}
