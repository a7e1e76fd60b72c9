//! The methods that are inlined at an instruction. The compiler notes them only for calls and
//! safepoints, so any other instruction gets those of the next such place that will run.

use flame_unwind::arch::code::{Branch, branches};

use super::layout::{COMPACT_BLOBS, place_in_blob};
use super::methods::Methods;
use super::stream::Stream;
use crate::reader::Site;

const MAX_PLACES_BYTES: u32 = 4 << 20;
const MAX_INLINE_DEPTH: usize = 64;
/// A scope starts with three numbers.
const SCOPE_HEAD_BYTES: usize = 15;
/// How far the search for a place follows the code.
const MAX_JUMPS: usize = 8;
const MAX_STRAIGHT_BYTES: u64 = 2048;

/// The offset after an instruction, and that of its innermost scope or 0.
type Place = (u64, u32);

/// Methods with offsets in their bytecode, innermost first.
pub(super) fn scopes_at(methods: Methods<'_>, site: &Site) -> Option<Vec<(u64, Option<u32>)>> {
    let (
        Methods {
            at,
            memory,
            version,
        },
        blob,
    ) = (methods, site.frame.object);
    let base = match version {
        COMPACT_BLOBS.. => memory.field(blob, at.nmethod_tables)?,
        _ => blob,
    };
    let mut scope = next_scope(methods, site, &places(methods, blob, base)?)?;
    let mut scopes = Vec::new();
    if scope == 0 {
        return Some(scopes);
    }
    let table = place_in_blob(version, base, memory.field(blob, at.nmethod_scopes)?);
    let metadata = metadata_of(methods, blob)?;
    while scope != 0 {
        (scopes.len() < MAX_INLINE_DEPTH).then_some(())?;
        let head = memory.bytes_up_to(table.checked_add(scope.into())?, SCOPE_HEAD_BYTES)?;
        let mut head = Stream::new(&head, version);
        scope = head.number()?;
        let method = memory.field(metadata, 8 * u64::from(head.number()?.checked_sub(1)?))?;
        // The entry of a method, before its first bytecode, is -1.
        scopes.push((method, Some(head.number()?.saturating_sub(1))));
    }
    Some(scopes)
}

fn metadata_of(
    Methods {
        at,
        memory,
        version,
    }: Methods<'_>,
    blob: u64,
) -> Option<u64> {
    let offset: u32 = memory.field(blob, at.nmethod_metadata)?;
    match version {
        ..COMPACT_BLOBS => blob.checked_add(offset.into()),
        COMPACT_BLOBS..25 => {
            let data: u32 = memory.field(blob, at.nmethod_metadata_base)?;
            blob.checked_add(u64::from(data) + u64::from(offset as u16))
        }
        _ => (memory.field::<u64>(blob, at.nmethod_metadata_base)?).checked_add(offset.into()),
    }
}

/// Ascending. The table's first and last entries only bound it.
fn places(Methods { at, memory, .. }: Methods<'_>, blob: u64, base: u64) -> Option<Vec<Place>> {
    let start: u32 = memory.field(blob, at.nmethod_places)?;
    let length = memory
        .field::<u32>(blob, at.nmethod_places_end)?
        .checked_sub(start);
    let length = length.filter(|it| *it <= MAX_PLACES_BYTES)?;
    let table = memory.bytes(base.checked_add(start.into())?, length as usize)?;
    let column =
        |row: &[u8], at: u16| Some(u32::from_le_bytes(*row.get(at.into()..)?.first_chunk()?));
    let rows = table.chunks_exact(at.place_bytes.into());
    let places =
        rows.filter_map(|it| Some((column(it, at.place_pc)?.into(), column(it, at.place_scope)?)));
    Some(places.filter(|it| it.1 != 0).collect())
}

fn next_scope(
    Methods {
        at,
        memory,
        version,
    }: Methods<'_>,
    site: &Site,
    places: &[Place],
) -> Option<u32> {
    let (blob, position) = (site.frame.object, u64::from(site.frame.position));
    let after = |offset| {
        places
            .get(places.partition_point(|it| it.0 < offset))
            .copied()
    };
    // The position of a caller is in its call.
    let mut offset = position + u64::from(!site.is_interrupted);
    if let Some((_, scope)) = after(offset).filter(|it| it.0 == offset && !site.is_interrupted) {
        return Some(scope);
    }
    let code = place_in_blob(version, blob, memory.field(blob, at.blob_code)?);
    for _ in 0..MAX_JUMPS {
        // A safepoint is noted at its start, and is where a loop often jumps to.
        let next = after(offset + u64::from(offset == position));
        let length = next.map_or(u64::MAX, |it| it.0.saturating_sub(offset));
        let length = length.min(MAX_STRAIGHT_BYTES) as usize;
        let bytes = memory
            .bytes_up_to(code.wrapping_add(offset), length)
            .unwrap_or_default();
        // A loop is likelier to go round than to end.
        let is_taken = |&(end, branch): &(u64, Branch)| match branch {
            Branch::Sometimes(target) => after(target).is_some_and(|it| it.0 < end),
            Branch::Always(_) | Branch::Return => true,
        };
        match branches(&bytes, offset).find(is_taken) {
            Some((_, Branch::Always(target) | Branch::Sometimes(target))) if target < 1 << 31 => {
                offset = target
            }
            Some(_) => break,
            None => return Some(next.map_or(0, |it| it.1)),
        }
    }
    Some(0)
}
