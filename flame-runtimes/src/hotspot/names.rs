//! The methods that a frame stands for.

use flame_unwind::Elf;

use super::detect;
use super::layout::{COMPACT_BLOBS, NAME_BITS, kind, method_id, place_in_blob};
use super::methods::Methods;
use super::stream::Stream;
use super::unwind::Unwind;
use crate::layout::{Frame, Runtime, State};
use crate::process::{LiveMemory, Process};
use crate::reader::{Call, Finding, Meaning, Reader, Site};

const MAX_STUB_NAME_BYTES: usize = 128;
const MAX_PLACES_BYTES: u32 = 4 << 20;
const MAX_INLINE_DEPTH: usize = 64;
/// A scope starts with three numbers.
const SCOPE_HEAD_BYTES: usize = 15;

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[java]"
    }

    fn module(&self) -> &'static str {
        "jvm"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn learn(&self, runtime: &Runtime, memory: LiveMemory<'_>) -> Option<Finding> {
        detect::learn(runtime, memory)
    }

    fn meaning(
        &self,
        runtime: &Runtime,
        site: &Site,
        process: &mut Process<'_>,
    ) -> Option<Meaning> {
        let (frame, memory) = (&site.frame, process.memory);
        let methods = Methods {
            at: Unwind::offsets(&runtime.layout),
            version: runtime.layout.version,
            memory,
        };
        Some(match frame.kind {
            kind::INTERPRETED => Meaning::Calls(vec![interpreted(methods, frame)?]),
            kind::COMPILED => Meaning::Calls(compiled(methods, frame)?),
            kind::STUB => Meaning::Stub(memory.c_string(frame.object, MAX_STUB_NAME_BYTES)?),
            _ => Meaning::Calls(Vec::new()),
        })
    }
}

fn interpreted(methods: Methods<'_>, frame: &Frame) -> Option<Call> {
    let Methods { at, memory, .. } = methods;
    let constant = memory.field(frame.object, at.method_constant)?;
    let call = methods.call(
        constant,
        frame.position.checked_sub(at.constant_bytes.into()),
    )?;
    let unseen = if frame.id & NAME_BITS == 0 {
        NAME_BITS
    } else {
        0
    };
    (method_id(at, &memory, constant) & !unseen == frame.id).then_some(call)
}

fn compiled(methods: Methods<'_>, frame: &Frame) -> Option<Vec<Call>> {
    let (Methods { at, memory, .. }, blob) = (methods, frame.object);
    let method: u64 = memory.field(blob, at.nmethod_method)?;
    let mut scopes = scopes_at(methods, blob, frame.position)?;
    if scopes.is_empty() {
        scopes.push((method, None));
    }
    let call =
        |&(method, bytecode): &_| methods.call(memory.field(method, at.method_constant)?, bytecode);
    let calls: Vec<_> = scopes.iter().map(call).collect::<Option<_>>()?;

    // A class is unloaded only after all code that has inlined it, so this vouches for what was read.
    let block = blob.checked_sub(at.block_bytes.into())?;
    let is_alive = memory.field::<u8>(block, at.block_is_used)? == 1
        && u64::from(memory.field::<u32>(blob, at.nmethod_id)?) == frame.id >> 1
        && memory.field::<u64>(blob, at.nmethod_method)? == scopes.last()?.0;
    is_alive.then_some(calls)
}

/// Methods with offsets in their bytecode, innermost first. The compiler notes them for calls and
/// safepoints, so any other instruction gets those of the next.
fn scopes_at(methods: Methods<'_>, blob: u64, position: u32) -> Option<Vec<(u64, Option<u32>)>> {
    let Methods {
        at,
        memory,
        version,
    } = methods;
    let offset = |field| memory.field::<u32>(blob, field);
    let base = match version {
        COMPACT_BLOBS.. => memory.field(blob, at.nmethod_tables)?,
        _ => blob,
    };
    let start = offset(at.nmethod_places)?;
    let length = offset(at.nmethod_places_end)?
        .checked_sub(start)
        .filter(|it| *it <= MAX_PLACES_BYTES)?;
    let places = memory.bytes(base.checked_add(start.into())?, length as usize)?;
    let column =
        |place: &[u8], at: u16| Some(i32::from_le_bytes(*place.get(at.into()..)?.first_chunk()?));
    let mut places = places.chunks_exact(at.place_bytes.into());
    let next =
        places.find(|it| column(it, at.place_pc).is_some_and(|pc| i64::from(pc) > position.into()));
    let mut scope = next.and_then(|it| column(it, at.place_scope)).unwrap_or(0) as u32;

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
