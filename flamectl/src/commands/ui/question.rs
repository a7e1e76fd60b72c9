//! What the page asks for.

use anyhow::{Context, Result};

use crate::time::RangeSpec;

/// The parameters of a request.
pub struct Question {
    /// As on the command line: one, or before and after.
    pub ranges: Vec<String>,
    /// Each as `name` or `name=value`.
    pub filters: Vec<String>,
}

impl Question {
    pub fn new(parameters: &[(String, String)]) -> Self {
        let all = |wanted: &str| {
            let named = parameters.iter().filter(|(name, _)| name == wanted);
            named.map(|(_, value)| value.clone()).collect()
        };
        Self {
            ranges: all("range"),
            filters: all("filter"),
        }
    }

    pub fn range_specs(&self) -> Result<Vec<RangeSpec>> {
        let parse = |text: &String| {
            RangeSpec::parse(text).with_context(|| {
                format!("`{text}` is no time range; write one such as 15m or 10:00..10:30")
            })
        };
        self.ranges.iter().map(parse).collect()
    }
}
