//! The methods that are inlined at an instruction.

use super::layout::{COMPACT_BLOBS, place_in_blob};
use super::methods::Methods;
use super::places::{Near, Places};
use super::stream::Stream;
use crate::reader::Site;

const MAX_INLINE_DEPTH: usize = 64;
/// A scope starts with three numbers.
const SCOPE_HEAD_BYTES: usize = 15;

/// A `Method`, and the offset in its bytecode.
type Scope = (u64, Option<u32>);

pub(super) struct Scopes {
    /// Outermost first.
    pub known: Vec<Scope>,
    /// Whether it is in a loop that may be of a method below those.
    pub is_in_unknown_loop: bool,
}

/// `method` is the one that was compiled.
pub(super) fn scopes_at(methods: Methods<'_>, method: u64, site: &Site) -> Option<Scopes> {
    let blob = site.frame.object;
    let base = match methods.version {
        COMPACT_BLOBS.. => methods.memory.field(blob, methods.at.nmethod_tables)?,
        _ => blob,
    };
    let chain = |scope| match scope {
        0 => Some(vec![(method, None)]),
        _ => chain(methods, blob, base, scope),
    };
    let sure = |known| {
        Some(Scopes {
            known,
            is_in_unknown_loop: false,
        })
    };
    let (mut before, after, is_right_after) = match Places::of(methods, blob, base)?.near(site) {
        Near::Loop {
            before,
            after,
            is_right_after,
        } => (chain(before)?, chain(after)?, is_right_after),
        Near::Next(scope) => return sure(chain(scope)?),
    };
    if let (true, &(method, Some(bytecode))) = (is_right_after, after.last()?)
        && methods.jumps_back(method).contains(&bytecode)
    {
        return sure(after);
    }
    let same = before
        .iter()
        .zip(&after)
        .take_while(|(a, b)| a == b)
        .count();
    let is_same_method = before.get(same).map(|it| it.0) == after.get(same).map(|it| it.0);
    let shared = (same + usize::from(is_same_method)).clamp(1, before.len());
    // The method with the last check has the loop, if it has any and does not also hold what follows.
    let is_its_own = (before.len() > shared || after.len() == shared)
        && !methods.jumps_back(before.last()?.0).is_empty();
    if !is_its_own {
        before.truncate(shared);
        before.last_mut()?.1 = None;
    }
    Some(Scopes {
        known: before,
        is_in_unknown_loop: !is_its_own,
    })
}

fn chain(methods: Methods<'_>, blob: u64, base: u64, mut scope: u32) -> Option<Vec<Scope>> {
    let Methods {
        at,
        memory,
        version,
    } = methods;
    let table = place_in_blob(version, base, memory.field(blob, at.nmethod_scopes)?);
    let metadata = metadata_of(methods, blob)?;
    let mut scopes = Vec::new();
    while scope != 0 {
        (scopes.len() < MAX_INLINE_DEPTH).then_some(())?;
        let head = memory.bytes_up_to(table.checked_add(scope.into())?, SCOPE_HEAD_BYTES)?;
        let mut head = Stream::new(&head, version);
        scope = head.number()?;
        let method = memory.field(metadata, 8 * u64::from(head.number()?.checked_sub(1)?))?;
        // The entry of a method, before its first bytecode, is -1.
        scopes.push((method, Some(head.number()?.saturating_sub(1))));
    }
    scopes.reverse();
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
