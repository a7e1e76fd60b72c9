//! The name, the file and the lines of a `SharedFunctionInfo`.

use percent_encoding::percent_decode_str;

use super::heap::Heap;
use super::layout::{SCRIPT_ID, slot};
use crate::layout::mix;
use crate::process::Process;
use crate::reader::Call;

const MAX_NAME_UNITS: u32 = 256;
const MAX_PATH_UNITS: u32 = 1024;
const MAX_SOURCE_UNITS: u32 = 32 << 20;
const MAX_LINES: usize = 1 << 20;

/// In a `SharedFunctionInfo`, the name or the `ScopeInfo` lies this far before the script.
const NAME_BEFORE_SCRIPT: u32 = 16;
const DEBUG_INFO_SCRIPT: u32 = 24;
const SCRIPT_SOURCE: u32 = 8;
const SCRIPT_NAME: u32 = 16;
const SCRIPT_LINE_OFFSET: u32 = 24;

const SCOPE_FLAGS: u32 = 8;
const SCOPE_LOCAL_COUNT: u32 = 24;
const SCOPE_FIXED_END: u32 = 32;
/// From this many on, the names of a scope's variables are in a table of their own.
const MAX_INLINE_LOCALS: u32 = 75;
const SCOPE_TYPE: u32 = 15;
const HAS_CLASS_VARIABLE: u32 = 1 << 10;
const HAS_NAME: u32 = 3 << 12;
const HAS_INFERRED_NAME: u32 = 1 << 14;

/// The function at `script_offset`, or at no known line.
pub fn call(
    heap: Heap<'_>,
    process: &mut Process<'_>,
    shared: u64,
    script_offset: Option<u32>,
) -> Option<Call> {
    let script = script_of(heap, heap.checked(shared, heap.offsets.types.shared)?)?;
    let (name, start) = name_and_start(heap, shared)?;
    let file = path_of(heap, script)?;
    let mut line_at = |offset| line_at(heap, process, script, offset?);
    let name = match (name.as_str(), file.rsplit('/').next()?) {
        ("", "") => "(anonymous)".into(),
        ("", file) => match line_at(start) {
            Some(line) => format!("(anonymous) ({file}:{line})"),
            None => format!("(anonymous) ({file})"),
        },
        (_, "") => name,
        (name, file) => format!("{name} ({file})"),
    };
    let line = line_at(script_offset).unwrap_or(0);
    Some(Call { name, file, line })
}

fn script_of(heap: Heap<'_>, shared: u64) -> Option<u64> {
    let mut script = heap.field(shared, heap.offsets.shared_script)?;
    if heap.type_of(script)? == heap.offsets.types.debug_info {
        script = heap.field(script, DEBUG_INFO_SCRIPT)?;
    }
    heap.checked(script, heap.offsets.types.script)
}

/// Empty for what is not a string, which is how V8 leaves a name out.
fn text(heap: Heap<'_>, object: u64, offset: u32, most: u32) -> Option<String> {
    let value: u64 = heap.field(object, offset)?;
    match value & 1 == 0 || heap.type_of(value).is_some() && !heap.is_string(value) {
        true => Some(String::new()),
        false => Some(String::from_utf16_lossy(&heap.units(value, most)?)),
    }
}

fn path_of(heap: Heap<'_>, script: u64) -> Option<String> {
    let mut name = text(heap, script, SCRIPT_NAME, MAX_PATH_UNITS)?;
    if name.is_empty() {
        name = text(heap, script, heap.version.script_url, MAX_PATH_UNITS)?;
    }
    Some(match name.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into(),
        None => name,
    })
}

/// Its own name or the one that V8 has inferred, and its offset in the script.
fn name_and_start(heap: Heap<'_>, shared: u64) -> Option<(String, Option<u32>)> {
    let offset = heap.offsets.shared_script.checked_sub(NAME_BEFORE_SCRIPT)?;
    let Some(scope) = heap.checked(heap.field(shared, offset)?, heap.offsets.types.scope_info)
    else {
        // Its bytecode has been dropped.
        let name = text(heap, shared, offset, MAX_NAME_UNITS)?;
        return (!name.is_empty()).then_some((name, None));
    };
    let is_fixed = heap.version.has_fixed_scope_position;
    let flags = match is_fixed {
        true => heap.field(scope, SCOPE_FLAGS)?,
        false => heap.count(scope, SCOPE_FLAGS)?,
    };
    let locals = (heap.count(scope, SCOPE_LOCAL_COUNT)).filter(|it| *it < 1 << 24)?;
    let names = if locals < MAX_INLINE_LOCALS {
        locals
    } else {
        1
    };
    let has_module_count = heap.version.module_scope == Some(flags & SCOPE_TYPE);
    let has = |flag| u32::from(flags & flag != 0);

    let before_name = 2 * u32::from(is_fixed) + u32::from(has_module_count) + names + locals;
    let own = SCOPE_FIXED_END + 8 * (before_name + has(HAS_CLASS_VARIABLE));
    let inferred = own + 16 * has(HAS_NAME);
    let start = match is_fixed {
        true => SCOPE_FIXED_END,
        false => inferred + 8 * has(HAS_INFERRED_NAME),
    };
    let mut name = String::new();
    for (flag, offset) in [(HAS_NAME, own), (HAS_INFERRED_NAME, inferred)] {
        if name.is_empty() && flags & flag != 0 {
            name = text(heap, scope, offset, MAX_NAME_UNITS)?;
        }
    }
    Some((name, heap.count(scope, start)))
}

/// V8 seldom has the ends of a script's lines, so they are always found in its source.
fn line_at(heap: Heap<'_>, process: &mut Process<'_>, script: u64, offset: u32) -> Option<u32> {
    let (string, id) = (
        heap.field(script, SCRIPT_SOURCE)?,
        heap.count(script, SCRIPT_ID)?,
    );
    let length = heap.string_length(string)?;
    (offset <= length && length <= MAX_SOURCE_UNITS).then_some(())?;
    let key = mix(mix(mix(0, script), id.into()), length.into());
    let ends = process.table(key, || {
        let units = heap.units(string, length)?;
        // A collection may have moved it meanwhile.
        (slot(&heap.memory, script, SCRIPT_SOURCE) == string).then(|| line_ends(&units))
    })?;
    let [_, first]: [i32; 2] = heap.field(script, SCRIPT_LINE_OFFSET)?;
    let before = Some(ends.partition_point(|end| *end < offset)).filter(|it| *it < MAX_LINES)?;
    (before as u32 + 1).checked_add_signed(first)
}

fn line_ends(units: &[u16]) -> Vec<u32> {
    let ends = (0..units.len()).filter(|it| match units[*it] {
        0x0d => units.get(it + 1) != Some(&0x0a),
        unit => matches!(unit, 0x0a | 0x2028 | 0x2029),
    });
    ends.take(MAX_LINES).map(|it| it as u32).collect()
}
