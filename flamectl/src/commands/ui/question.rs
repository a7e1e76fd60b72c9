//! What the page asks for.

use anyhow::{Context, Result};

use crate::time::RangeSpec;

/// The parameters of a request.
pub struct Question {
    /// As on the command line: one, or before and after. An empty first is the time before the second.
    pub ranges: Vec<String>,
    /// Each as `name` or `name=value`.
    pub filters: Vec<String>,
    /// For a download, the picture's flags in the same form.
    pub picture: Vec<String>,
    /// For a download, the stretch of the heat map, as `1.5-2.25` in seconds.
    pub stretch: Option<String>,
    /// The function whose source is wanted.
    pub subject: String,
}

impl Question {
    pub fn new(parameters: &[(String, String)]) -> Self {
        let all = |wanted: &str| {
            let named = parameters.iter().filter(|(name, _)| name == wanted);
            Vec::from_iter(named.map(|(_, value)| value.clone()))
        };
        Self {
            ranges: all("range"),
            filters: all("filter"),
            picture: all("picture"),
            stretch: all("stretch").pop(),
            subject: all("subject").pop().unwrap_or_default(),
        }
    }
}

pub fn range_spec(text: &str) -> Result<RangeSpec> {
    RangeSpec::parse(text).with_context(|| {
        format!("`{text}` is no time range; write one such as 15m or 10:00..10:30")
    })
}
