//! The flags that say how a picture looks, under the names that flamegraph.pl and inferno give them.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use flame_render::svg::{Background, Color, Palette, ParseColorError, Shading, Style};

#[derive(clap::Args)]
#[command(next_help_heading = "Colours and type")]
pub struct StyleArgs {
    /// The palette [default: mem for memory, else kind]
    #[arg(short, long, alias = "color", value_name = "PALETTE", value_parser = palette())]
    colors: Option<Palette>,
    /// Give names that start alike similar colours
    #[arg(long, conflicts_with_all = ["deterministic", "random"], hide_short_help = true)]
    hash: bool,
    /// Pick colours by the whole name, which is the default
    #[arg(long, conflicts_with = "random", hide_short_help = true)]
    deterministic: bool,
    /// Pick other colours in each run
    #[arg(long, hide_short_help = true)]
    random: bool,
    /// Take colours from ./palette.map, and add new functions to it
    #[arg(long, hide_short_help = true)]
    pub(super) cp: bool,
    /// The wider a frame, the redder
    #[arg(long, conflicts_with = "colors", hide_short_help = true)]
    colordiffusion: bool,
    /// The background: yellow, blue, green, grey or #rrggbb [default: white]
    #[arg(long, alias = "bgcolor", value_name = "COLOR", hide_short_help = true)]
    bgcolors: Option<Background>,
    /// The colour of the text around the frames
    #[arg(long, value_name = "#RRGGBB", hide_short_help = true)]
    uicolor: Option<Color>,
    /// Fill the frames that match a search with this colour
    #[arg(long, value_name = "#RRGGBB", hide_short_help = true)]
    search_color: Option<Color>,
    /// Outline every frame in this colour, or `none`
    #[arg(long, value_name = "#RRGGBB", value_parser = parse_stroke, hide_short_help = true)]
    stroke_color: Option<Stroke>,
    /// The height of a frame [default: 7 more than the font size]
    #[arg(long, value_name = "PIXELS", hide_short_help = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    height: Option<u32>,
    /// The font [default: a monospace one]
    #[arg(long, value_name = "FONT", hide_short_help = true)]
    fonttype: Option<String>,
    /// The font's size [default: 11]
    #[arg(long, value_name = "PIXELS", value_parser = number_in(1.0..=200.0), hide_short_help = true)]
    fontsize: Option<f64>,
    /// A character's width, as a fraction of the font size [default: 0.605]
    #[arg(long, value_name = "N", value_parser = number_in(0.01..=10.0), hide_short_help = true)]
    fontwidth: Option<f64>,
    /// Cut long names at their ends, instead of dropping their packages first
    #[arg(long, hide_short_help = true)]
    truncate_text_right: bool,
    /// Indent the XML
    #[arg(long, hide_short_help = true)]
    pretty_xml: bool,
    /// Leave out zoom and search
    #[arg(long, hide_short_help = true)]
    no_javascript: bool,
    /// Taken for flamegraph.pl's sake: the SVG is always UTF-8, and says so
    #[arg(long = "encoding", value_name = "NAME", value_parser = ["utf-8", "utf8"], ignore_case = true, hide_short_help = true)]
    _encoding: Option<String>,
}

#[derive(Clone, Copy)]
struct Stroke(Option<Color>);

impl From<StyleArgs> for Style {
    fn from(args: StyleArgs) -> Self {
        let mut style = Self::default();
        style.palette = args.colors;
        style.shading = if args.colordiffusion {
            Shading::Width
        } else if args.hash {
            Shading::Prefix
        } else if args.random {
            Shading::Seeded(RandomState::new().hash_one(()))
        } else {
            Shading::Name
        };
        style.background = args.bgcolors;
        style.ui_color = args.uicolor;
        style.search_color = args.search_color;
        style.stroke_color = args.stroke_color.and_then(|stroke| stroke.0);
        style.frame_height = args.height;
        style.font_family = args.fonttype;
        style.font_size = args.fontsize;
        style.font_width = args.fontwidth;
        style.truncate_right = args.truncate_text_right;
        style.pretty_xml = args.pretty_xml;
        style.no_script = args.no_javascript;
        style
    }
}

fn palette() -> impl TypedValueParser<Value = Palette> {
    PossibleValuesParser::new(Palette::NAMED.iter().map(|&(name, _)| name)).map(|chosen| {
        let found = Palette::NAMED.iter().find(|&&(name, _)| name == chosen);
        found.expect("clap lets only these names through").1
    })
}

fn parse_stroke(text: &str) -> Result<Stroke, ParseColorError> {
    let color = (text != "none").then(|| text.parse());
    color.transpose().map(Stroke)
}

pub(super) fn number_in(range: RangeInclusive<f64>) -> impl TypedValueParser<Value = f64> {
    move |text: &str| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number in {range:?}"))
    }
}
