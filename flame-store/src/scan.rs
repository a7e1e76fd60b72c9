//! Reading a shard's values in order, without the work that a range does not need.

use prost::{Message, bytes::Bytes};

use super::{
    ShardError,
    manifest::Manifest,
    record::{Additions, Record},
    tables::Tables,
    value,
};
use crate::time::Span;

/// The fields of a [`Record`] that later records depend on.
#[derive(Message)]
struct Outline {
    #[prost(int64, tag = "1")]
    start: i64,
    #[prost(int64, tag = "2")]
    length_ns: i64,
    #[prost(bytes = "bytes", tag = "6")]
    additions: Bytes,
}

/// Hands `visit` each record that overlaps `range`, or whose midpoint is in it, and returns the
/// tables that those need. Only the latter have more than their span.
pub fn scan(
    values: impl Iterator<Item = Result<impl AsRef<[u8]>, ShardError>>,
    manifest: Manifest,
    range: Span,
    mut visit: impl FnMut(&Tables, &Record),
) -> Result<Tables, ShardError> {
    let mut tables = Tables::default();
    for value in values {
        let bytes = Bytes::from(value::unpack(value?.as_ref())?);
        let outline = Outline::decode(bytes.clone()).map_err(ShardError::damaged)?;
        if outline.start >= range.end && !manifest.steps_back {
            break;
        }
        let mut record = Record {
            start: outline.start,
            length_ns: outline.length_ns,
            ..Default::default()
        };
        let is_summed = range.holds_midpoint_of(record.span());
        if is_summed {
            record = Record::decode(&*bytes).map_err(ShardError::damaged)?;
        } else {
            let additions = Additions::decode(&*outline.additions);
            record.additions = additions.map_err(ShardError::damaged)?;
        }
        tables.extend(&mut record)?;
        if is_summed || range.overlaps(record.span()) {
            visit(&tables, &record);
        }
    }
    Ok(tables)
}
