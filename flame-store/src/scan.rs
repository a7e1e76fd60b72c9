//! Reading a shard's records in order, without the work that a range does not need.

use super::{
    ShardError,
    manifest::Manifest,
    record::{Record, Rows},
    tables::Tables,
};
use crate::time::Span;

/// Hands `visit` each record that overlaps `range`, or whose midpoint is in it, and returns the
/// tables that those need. Only the latter have their rows.
pub fn scan(
    records: impl Iterator<Item = Result<Record, ShardError>>,
    manifest: Manifest,
    range: Span,
    mut visit: impl FnMut(&Tables, &Record),
) -> Result<Tables, ShardError> {
    let mut tables = Tables::default();
    for record in records {
        let mut record = record?;
        if record.start >= range.end && !manifest.steps_back {
            break;
        }
        let is_summed = range.holds_midpoint_of(record.span());
        if !is_summed {
            record.rows = Rows::default();
        }
        tables.extend(&mut record)?;
        if is_summed || range.overlaps(record.span()) {
            visit(&tables, &record);
        }
    }
    Ok(tables)
}
