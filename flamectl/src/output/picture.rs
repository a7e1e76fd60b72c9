//! The flags that shape a picture.

use flame_profile::render::{self, FrameWidth};

#[derive(clap::Args)]
#[command(next_help_heading = "Picture")]
pub struct PictureArgs {
    /// The heading
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The line under the heading [default: the totals]
    #[arg(long, value_name = "TEXT")]
    subtitle: Option<String>,
    /// The width in pixels [default: the browser window's, or 1200]
    #[arg(long, value_name = "PIXELS")]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(render::MIN_WIDTH)..))]
    width: Option<u32>,
    /// Put the root at the top
    #[arg(short, long)]
    inverted: bool,
    /// Merge stacks from their leaves
    #[arg(long)]
    reverse: bool,
    /// Leave out narrower frames: pixels, or a share such as 0.5% [default: 0.1]
    #[arg(long, value_name = "WIDTH", value_parser = parse_frame_width)]
    minwidth: Option<FrameWidth>,
}

impl From<PictureArgs> for render::Options {
    fn from(args: PictureArgs) -> Self {
        let mut options = Self::default();
        options.title = args.title;
        options.subtitle = args.subtitle;
        options.width = args.width;
        options.inverted = args.inverted;
        options.reverse = args.reverse;
        options.min_frame_width = args.minwidth.unwrap_or_default();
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
