//! What the page is told about a function's lines. `web/source.js` shows it.

use std::collections::BTreeMap;

use flame_profile::lines::{Listing, Weight};
use flame_profile::printable;
use serde::Serialize;

/// What was found of a function's source.
#[derive(Debug, Default, Serialize)]
pub struct SourceText {
    /// The file or the server that it was read from.
    pub from: Option<String>,
    /// By number, the lines that are worth showing.
    pub lines: BTreeMap<u32, String>,
    /// Why it was not read, or why it may not be the file that ran.
    pub notes: Vec<String>,
    /// The folder that the user could agree to read it from.
    pub offer: Option<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Lines {
    /// Positions among the tree's names.
    names: Vec<usize>,
    function: String,
    path: String,
    /// Each line's number, then its self and total weight in each metric.
    rows: Vec<(u32, Vec<[f32; 2]>)>,
    text: Option<SourceText>,
}

impl Lines {
    /// `names` are in alphabetical order.
    pub fn new(listing: &Listing, text: Option<SourceText>, names: &[String]) -> Self {
        let pair = |weight: &Weight| [weight.own as f32, weight.total as f32];
        let rows = (listing.lines.iter())
            .map(|(&line, weights)| (line, weights.iter().map(pair).collect()));
        Self {
            names: Vec::from_iter(
                listing
                    .names
                    .iter()
                    .filter_map(|it| names.binary_search(it).ok()),
            ),
            function: listing.function.clone(),
            path: printable(&listing.path).into(),
            rows: rows.collect(),
            text,
        }
    }
}
