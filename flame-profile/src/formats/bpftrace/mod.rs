//! The maps that bpftrace prints, as text or as JSON.

mod json;
mod key;
mod maps;
mod text;

use std::io::Read;

use super::call_tree::lines;
use super::{Format, HEAD_BYTES, Head, Loaded, ReadError, ReadOptions};

pub(super) const FORMAT: Format = Format {
    name: "bpftrace",
    detect: |head| is_json(head) || lines(head).any(text::is_typical),
    read,
};

fn is_json(head: &Head) -> bool {
    let mut follows_brace = false;
    lines(head).take(200).any(|line| {
        let members = line.strip_prefix('{').or(follows_brace.then_some(line));
        follows_brace = line == "{";
        members.is_some_and(json::starts_message)
    })
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut bytes = Vec::new();
    input.take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let head = Head {
        bytes: &bytes,
        text: &encoding_rs::UTF_8.decode(&bytes).0,
    };
    let read = if is_json(&head) {
        json::read
    } else {
        text::read
    };
    read(&mut bytes.as_slice().chain(input), options)
}
