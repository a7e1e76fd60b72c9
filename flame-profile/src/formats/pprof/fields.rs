//! Cutting the outermost message into its fields, so that samples are added up as they arrive.

use std::io::{BufRead, Read};

use prost::Message;

use super::{broken, message};
use crate::formats::{MAX_LINE_BYTES, ReadError};

const CUT_SHORT: &str = "it ends in the middle of a field";

/// Replaces `field` with the next one, key included. It is left empty at the end of the input.
pub(super) fn next(input: &mut impl BufRead, field: &mut Vec<u8>) -> Result<(), ReadError> {
    field.clear();
    if input.fill_buf()?.is_empty() {
        return Ok(());
    }
    let length = match varint(input, field)? & 7 {
        0 => return varint(input, field).map(drop),
        1 => 8,
        2 => varint(input, field)?,
        5 => 4,
        _ => return Err(broken("it is not a protocol buffer")),
    };
    if length > MAX_LINE_BYTES as u64 {
        let limit = MAX_LINE_BYTES >> 20;
        return Err(broken(format_args!(
            "a field is over the limit of {limit} MiB"
        )));
    }
    if input.take(length).read_to_end(field)? as u64 != length {
        return Err(broken(CUT_SHORT));
    }
    Ok(())
}

fn varint(input: &mut impl BufRead, field: &mut Vec<u8>) -> Result<u64, ReadError> {
    let start = field.len();
    for byte in input.bytes().take(10) {
        let byte = byte?;
        field.push(byte);
        if byte < 0x80 {
            let groups = field[start..].iter().rev();
            return Ok(groups.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)));
        }
    }
    Err(broken(CUT_SHORT))
}

/// The format has no magic number, and writers put its fields in any order.
pub(super) fn look_like_pprof(mut head: &[u8]) -> bool {
    let is_binary = (head.iter().take(64)).any(|byte| matches!(byte, 0..=8 | 0x10 | 0x12));
    let (mut profile, mut field) = (message::Profile::default(), Vec::new());
    for _ in 0..32 {
        if next(&mut head, &mut field).is_err() {
            break;
        }
        let is_known = field.first().is_none_or(|key| *key < 0x80);
        if !is_known || profile.merge(&field[..]).is_err() {
            return false;
        }
    }
    let has_table = !(profile.sample_types.is_empty()
        && profile.samples.is_empty()
        && profile.locations.is_empty()
        && profile.functions.is_empty()
        && profile.mappings.is_empty());
    is_binary && (has_table || profile.strings.first().is_some_and(Vec::is_empty))
}
