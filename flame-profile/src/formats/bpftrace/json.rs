//! The output of `bpftrace -f json`: one `{"type": …, "data": …}` after another.

use std::fmt;
use std::io::{BufRead, Read};

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use super::key::Key;
use super::maps::Maps;
use crate::formats::{Loaded, ReadError, ReadOptions, input};

const TYPES: [&str; 8] = [
    "attached_probes",
    "map",
    "hist",
    "stats",
    "printf",
    "time",
    "value",
    "lost_events",
];

/// Whether `members`, the text after a `{`, starts a message of bpftrace.
pub fn starts_message(members: &str) -> bool {
    (members.trim_start().strip_prefix("\"type\":"))
        .and_then(|rest| rest.trim_start().strip_prefix('"')?.split_once('"'))
        .is_some_and(|(kind, _)| TYPES.contains(&kind))
}

pub fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut text = input::text(input);
    let mut maps = Maps::new("a count under each stack");
    let mut position = 0;
    while let Some(&first) = text.fill_buf()?.first() {
        match first {
            b'{' => {
                position += 1;
                let message =
                    Json::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
                let message = message.map_err(|error| match error.is_io() {
                    true => ReadError::Io(error.into()),
                    false => broken(position, &error),
                })?;
                add_message(&mut maps, position, &message)?;
            }
            b'\r' | b'\n' => text.consume(1),
            // Errors and warnings are plain lines.
            _ => _ = text.skip_until(b'\n')?,
        }
    }
    maps.finish(options)
}

fn broken(position: u64, cause: &dyn fmt::Display) -> ReadError {
    ReadError::Broken {
        cause: format!("message {position} is broken ({cause})"),
        advice: "save it again with `bpftrace -f json -o FILE`",
    }
}

fn add_message(maps: &mut Maps, position: u64, message: &Json) -> Result<(), ReadError> {
    let (Some(Json::Text(kind)), Some(data)) = (message.get("type"), message.get("data")) else {
        return Ok(());
    };
    match kind.as_str() {
        "map" | "hist" | "stats" => {}
        "lost_events" => {
            maps.lost_events += data.get("events").and_then(Json::number).unwrap_or(0.0);
            return Ok(());
        }
        _ => return Ok(()),
    }
    for (map, entries) in data.members() {
        for (key, value) in entries.members() {
            let key = Key::parse(key, ",");
            match (maps.entry(position, map, &key)?, value.weight()) {
                (Some(entry), Some(weight)) => maps.add(entry, weight),
                (_, None) if key.has_stack() => maps.malformed.skip(position, map),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Unlike `serde_json::Value`, this keeps repeated keys: two stacks can have the same text.
enum Json {
    Number(f64),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
    Other,
}

impl Json {
    fn members(&self) -> &[(String, Self)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    fn get(&self, name: &str) -> Option<&Self> {
        let mut members = self.members().iter();
        members.find_map(|(key, value)| (key == name).then_some(value))
    }

    fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// A number, the counts of a histogram, or the total of `stats()`.
    fn weight(&self) -> Option<f64> {
        match self {
            Self::Array(buckets) => buckets.iter().map(|it| it.get("count")?.number()).sum(),
            Self::Object(_) => self.get("total")?.number(),
            _ => self.number(),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Json::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Json, A::Error> {
        let members = std::iter::from_fn(|| members.next_entry().transpose());
        members.collect::<Result<_, _>>().map(Json::Object)
    }
}
