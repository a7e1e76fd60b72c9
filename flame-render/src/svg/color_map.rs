//! The colours of functions, kept from one picture to the next.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use super::{Color, side_file};

/// A colour for each of some functions, as in a `palette.map`: a line `name->rgb(r,g,b)` for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColorMap(BTreeMap<String, Color>);

impl ColorMap {
    /// Fails on a malformed line, which would be lost when the map is written again.
    pub fn read(input: impl Read) -> io::Result<Self> {
        let text = side_file::text(input)?;
        let entries = side_file::lines(&text).map(|(number, line)| {
            // A name may hold an arrow too, as `operator->` does.
            line.rsplit_once("->")
                .and_then(|(name, color)| Some((name.to_owned(), color.trim().parse().ok()?)))
                .ok_or_else(|| side_file::malformed(number, "`name->rgb(r,g,b)`"))
        });
        entries.collect::<Result<_, _>>().map(Self)
    }

    /// Writes the lines, sorted by name.
    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        for (name, Color([red, green, blue])) in &self.0 {
            writeln!(output, "{name}->rgb({red},{green},{blue})")?;
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<Color> {
        self.0.get(name).copied()
    }

    /// Gives `name` this colour unless it has one.
    pub(super) fn keep(&mut self, name: &str, color: Color) {
        self.0.entry(name.into()).or_insert(color);
    }
}
