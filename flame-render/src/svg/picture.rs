//! A picture whose frames have their places, colours and words.

use std::io;

use super::{Color, ColorMap, Options};
use flame_profile::grouped;
use flame_profile::{Metric, Profile, printable};

/// A flame graph that is ready to be written.
pub struct Picture<'a> {
    pub(super) options: &'a Options,
    /// Used unless the options give one.
    pub(super) title: String,
    /// Used unless the options give a subtitle.
    pub(super) summary: String,
    pub(super) legend: Vec<Key>,
    /// Each before those that are further from the root.
    pub(super) frames: Vec<Frame>,
    /// Whether a frame's colour belongs to its function, and not to its weight.
    pub(super) has_palette: bool,
    pub(super) warnings: Vec<String>,
}

/// Why a picture cannot be drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PictureError {
    /// The base or the middle of a sandwich is in no stack.
    #[error(
        "no stack holds a function called `{0}`; give a whole name, as `flamectl top` lists it"
    )]
    NoSuchFunction(String),
    /// The weight that the full width is to stand for is less than this, which there is to draw.
    #[error("--total is less than the {} that there is to draw; raise it, or leave it out", grouped(*.0))]
    SmallTotal(f64),
    /// Stacks that are read from their leaves share so little that they make more frames than this.
    #[error("the callers would take over {} frames; raise --minwidth, or keep fewer stacks with --focus", grouped(*.0 as f64))]
    TooManyFrames(usize),
}

impl From<PictureError> for io::Error {
    fn from(error: PictureError) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}

pub(super) struct Frame {
    pub name: String,
    /// Rows from the root. A sandwich's callers are below zero.
    pub level: isize,
    /// A fraction of the width, as is `share`.
    pub start: f64,
    pub share: f64,
    pub appearance: Appearance,
}

pub(super) struct Appearance {
    pub fill: Color,
    pub outline: Option<Outline>,
    /// Follows the name, in brackets, on hover.
    pub facts: String,
}

/// An entry of the legend.
pub(super) struct Key {
    pub label: &'static str,
    pub fill: Color,
    pub outline: Option<Outline>,
}

#[derive(Clone, Copy)]
pub(super) enum Outline {
    Solid,
    Dashed,
    /// Of the function in the middle of a sandwich.
    Middle,
}

impl Picture<'_> {
    /// What could not be drawn as it was asked for.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The colour map of the options, with the colours that this picture gave to other functions.
    pub fn color_map(&self) -> ColorMap {
        let mut map = self.options.style.color_map.clone();
        for frame in self.frames.iter().filter(|_| self.has_palette) {
            map.keep(&frame.name, frame.appearance.fill);
        }
        map
    }

    pub(super) fn warn_of_negative_weights(&mut self, profile: &Profile, columns: &[usize]) {
        let rows = profile.rows();
        let count = (rows.filter(|row| columns.iter().any(|&it| row.values[it] < 0.0))).count();
        if count > 0 {
            self.warnings
                .push(format!("stacks of negative weight are left out: {count}"));
        }
    }
}

/// A weight with its unit, as the options scale and name it.
pub(super) fn amount(metric: &Metric, value: f64, options: &Options) -> String {
    let value = value * options.factor.unwrap_or(1.0);
    match &options.count_name {
        Some(name) => format!("{} {}", grouped(value), printable(name)),
        None => metric.describe(value),
    }
}

/// The kind of picture, after `adjective` if there is one.
pub(super) fn title(adjective: Option<&str>, options: &Options) -> String {
    let noun = match options {
        Options {
            sandwich: Some(function),
            ..
        } => &format!("callers and callees of {function}"),
        Options { chart: true, .. } => "flame chart",
        Options { inverted: true, .. } => "icicle graph",
        _ => "flame graph",
    };
    let is_reversed = options.reverse && options.sandwich.is_none();
    let words = [is_reversed.then_some("reversed"), adjective, Some(noun)];
    let mut title = Vec::from_iter(words.into_iter().flatten()).join(" ");
    title[..1].make_ascii_uppercase();
    title
}

/// A sentence that tells a sandwich's halves apart.
pub(super) fn reading_aid(options: &Options) -> &'static str {
    match (&options.sandwich, options.inverted) {
        (None, _) => "",
        (Some(_), false) => ". Callees are above, callers below",
        (Some(_), true) => ". Callers are above, callees below",
    }
}
