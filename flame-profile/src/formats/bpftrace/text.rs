//! bpftrace's default output: `@name[key]: value`, among whatever else the script printed.

use std::io::Read;

use super::key::Key;
use super::maps::{Entry, Maps};
use crate::formats::call_tree::number;
use crate::formats::{Loaded, MAX_DEPTH, ReadError, ReadOptions, input};

/// Whether only bpftrace would print `line`.
pub fn is_typical(line: &str) -> bool {
    let is_greeting = (line.strip_prefix("Attaching "))
        .or_else(|| line.strip_prefix("Attached "))
        .and_then(|rest| rest.split_once(" probe"))
        .is_some_and(|(count, end)| number::is_digits(count) && end.len() <= "s...".len());
    is_greeting || split_map(line).is_some_and(|(_, key)| key.is_empty() || key.ends_with(','))
}

pub fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        maps: Maps::new("`@map[key]: count`"),
        open: None,
        histogram: None,
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.maps.malformed.refuse_most_of(lines)?;
    reader.drop_open_key();
    reader.maps.finish(options)
}

struct Reader {
    maps: Maps,
    open: Option<OpenKey>,
    /// The entry whose buckets are being printed.
    histogram: Option<Entry>,
}

/// A key whose `]` is still to come.
struct OpenKey {
    first_line: u64,
    map: String,
    text: String,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if let Some((map, rest)) = split_map(line) {
            self.drop_open_key();
            self.histogram = None;
            self.open = Some(OpenKey {
                first_line: number,
                map: map.into(),
                text: String::new(),
            });
            return self.extend_key(number, rest, true);
        }
        let lost = line
            .strip_prefix("Lost ")
            .and_then(|it| it.strip_suffix(" events"));
        if let Some(count) = lost.and_then(number::digits) {
            self.maps.lost_events += count;
            return Ok(());
        }
        // Old versions do not indent frames.
        let is_frame = !line.contains(' ')
            || line
                .rsplit_once('+')
                .is_some_and(|(_, offset)| number::is_digits(offset));
        let is_in_key = is_frame || line.starts_with([' ', '\t', ',', ']']);
        if self.open.is_some() && !is_in_key || self.open.is_none() && line.starts_with("]:") {
            self.maps.malformed.skip(number, line);
            return Ok(());
        }
        if let Some(open) = &mut self.open {
            open.text.push('\n');
            return self.extend_key(number, line, line.starts_with([',', ']']));
        }
        if line.starts_with('@') {
            self.histogram = None;
        } else if let Some((entry, count)) = self.histogram.zip(bucket_count(line)) {
            self.maps.add(entry, count);
        }
        Ok(())
    }

    fn extend_key(&mut self, number: u64, text: &str, may_end: bool) -> Result<(), ReadError> {
        let Some(mut open) = self.open.take() else {
            return Ok(());
        };
        let Some((last, value)) = may_end.then(|| text.rsplit_once("]:")).flatten() else {
            if number - open.first_line > 2 * MAX_DEPTH as u64 {
                return Err(ReadError::TooDeep { line: number });
            }
            open.text.push_str(text);
            self.open = Some(open);
            return Ok(());
        };
        open.text.push_str(last);
        let key = Key::parse(&open.text, ", ");
        let Some(entry) = self.maps.entry(open.first_line, &open.map, &key)? else {
            return Ok(());
        };
        match weight(value) {
            Some(weight) => self.maps.add(entry, weight),
            None if value.is_empty() => self.histogram = Some(entry),
            None if key.has_stack() => self.maps.malformed.skip(number, text),
            None => {}
        }
        Ok(())
    }

    fn drop_open_key(&mut self) {
        if let Some(open) = self.open.take() {
            let start = format!("{}[", open.map);
            self.maps.malformed.skip(open.first_line, &start);
        }
    }
}

/// The name and the rest of `@name[…`.
fn split_map(line: &str) -> Option<(&str, &str)> {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    // Ctrl-C is echoed where the maps start.
    let line = line.trim_start_matches("^C");
    let rest = line.strip_prefix('@')?.trim_start_matches(is_in_name);
    Some((&line[..line.len() - rest.len()], rest.strip_prefix('[')?))
}

/// A number, or the total of `stats()`.
fn weight(value: &str) -> Option<f64> {
    let total = value.rsplit_once("total").map_or(value, |(_, total)| total);
    number::digits(total.trim_matches([' ', '=', '}']))
}

/// The count in `[4, 8)    12 |@@@@  |`.
fn bucket_count(line: &str) -> Option<f64> {
    let (range_and_count, _bar) = line.strip_suffix('|')?.split_once('|')?;
    number::digits(range_and_count.split_whitespace().next_back()?)
}
