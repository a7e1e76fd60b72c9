//! Refusing the picture flags that have no effect on what is written.

use anyhow::Result;

use super::{Format, PictureArgs};
use crate::typed::Typed;

/// These set how the viewer opens.
const OF_THE_VIEWER: &[&str] = &[
    "title",
    "subtitle",
    "inverted",
    "reverse",
    "keep-roots",
    "sort=name",
    "sort=weight",
    "sandwich",
    "fold-startup",
    "state",
    "with-source",
    "source-root",
];
const SHADINGS: &[&str] = &["hash", "deterministic", "random"];

/// `format` is `None` where only a table is printed.
pub fn check_format(typed: &Typed, format: Option<Format>) -> Result<()> {
    let flags = typed.among::<PictureArgs>();
    let has = |flag| !flags.only(&[flag]).is_empty();
    match format {
        Some(Format::Svg) => {
            (flags.only(&["with-source"])).refuse("an SVG shows no source; write an .html")?;
            flags
                .only(&["nametype", "search-color", "state"])
                .refuse_if(
                    has("no-javascript"),
                    "only the script shows it; leave out --no-javascript",
                )?;
            flags.only(SHADINGS).refuse_if(
                has("colordiffusion"),
                "--colordiffusion colours by width; leave out one of them",
            )
        }
        Some(Format::Html) => {
            (flags.except(OF_THE_VIEWER)).refuse("the viewer does not follow it; write an .svg")?;
            flags.only(&["inverted", "sort"]).refuse_if(
                has("sandwich"),
                "the viewer has one layout for a sandwich; write an .svg",
            )
        }
        _ => flags.refuse("no picture is drawn; add -o FILE.svg, or leave it out"),
    }
}

pub fn check_drawing(typed: &Typed, is_differential: bool) -> Result<()> {
    if is_differential {
        let palettes = [SHADINGS, &["colors", "cp", "colordiffusion"]].concat();
        (typed.only(&palettes)).refuse("a differential graph is coloured by change; leave it out")
    } else {
        (typed.only(&["negate"]))
            .refuse("there is no before and after; use `flamectl diff`, or leave it out")
    }
}
