//! Recognizing V8, in an executable or in `libnode`.

use std::collections::HashMap;
use std::ops::Range;

use flame_unwind::Elf;
use flame_unwind::table::{long_stretches, undescribed_around};
use object::{Object, ObjectSymbol};

use super::arch::{AFTER_DISPATCH, CODE_ALIGNMENT, ends_builtin, starts_builtins, starts_handlers};
use super::layout::{BYTECODE_OFFSET_SLOT, FUNCTION_SLOT, MARKER_SLOT, Offsets, Types};
use super::versions::{Version, version};
use crate::layout::Layout;
use crate::reader::Finding;

const CONSTANT: &str = "v8dbg_";
const MAJOR: &str = "_ZN2v88internal7Version6major_E";
const MINOR: &str = "_ZN2v88internal7Version6minor_E";
const BYTECODE_SIZES: &str = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";
const MIN_BUILTINS_BYTES: u64 = 256 << 10;
const MAX_BUILTINS_BYTES: u64 = 8 << 20;

pub(super) fn detect(elf: &Elf<'_>) -> Option<Finding> {
    let symbols = Symbols::of(elf)?;
    let unreadable = |what: &str| {
        Some(Finding::Unreadable(format!(
            "has {what}, so its JavaScript cannot be read; use the last Node 18, or 20 to 26, or start \
             it with --perf-basic-prof --interpreted-frames-native-stack"
        )))
    };
    if symbols.constant("TaggedSize")? != 8 {
        return unreadable("V8 with pointer compression");
    }
    let Some((major, minor)) = symbols.number(MAJOR).zip(symbols.number(MINOR)) else {
        return unreadable("V8 without a version");
    };
    let known = version(major.saturating_mul(100).saturating_add(minor));
    match known.and_then(|it| layout(&symbols, it)) {
        Some(layout) => Some(Finding::Runtime(layout)),
        None if known.is_some() => unreadable(&format!("an unusual build of V8 {major}.{minor}")),
        None => unreadable(&format!("V8 {major}.{minor}")),
    }
}

fn layout(symbols: &Symbols<'_>, version: &Version) -> Option<Layout> {
    let slots = ["context", "function", "bytecode_offset"];
    for (slot, distance) in slots
        .iter()
        .zip([MARKER_SLOT, FUNCTION_SLOT, BYTECODE_OFFSET_SLOT])
    {
        let own = symbols.constant(&format!("off_fp_{slot}"))?;
        (u64::from(own.wrapping_neg()) == distance).then_some(())?;
    }
    let builtins = Builtins::find(symbols.elf)?;
    let sizes = symbols.extents.get(BYTECODE_SIZES).cloned().unwrap_or(0..0);
    let instance_type = |class: &str| Some(symbols.member("type", class)? as u16);
    let code = instance_type("Code")?;
    let wasm_frames = (symbols.extents.keys())
        .filter(|it| it.contains("_frametype_") && it.contains("Wasm"))
        .filter_map(|it| 1_u64.checked_shl(symbols.number(it)?));
    let mut layout = Layout::with_offsets(&Offsets {
        wasm_frames: wasm_frames.fold(0, |all, one| all | one),
        bytecode_sizes: sizes.start,
        bytecode_count: ((sizes.end - sizes.start) / 3).min(256) as u32,
        first_builtin: version.first_builtin,
        trampoline: builtins.trampoline,
        handlers: builtins.handlers,
        function_shared: symbols.member("class", "JSFunction__shared")?,
        shared_script: (symbols.member("class", "SharedFunctionInfo__script"))
            .or_else(|| symbols.member("class", "SharedFunctionInfo__script_or_debug_info"))?,
        bytecode_data: symbols.member("class", "BytecodeArray__data")?,
        baseline_kind: symbols.constant("CodeKindBaseline")?,
        types: Types {
            bytecode: instance_type("BytecodeArray")?,
            code,
            debug_info: instance_type("DebugInfo")?,
            instructions: instance_type("InstructionStream").unwrap_or(code),
            interpreter_data: instance_type("InterpreterData")?,
            scope_info: instance_type("ScopeInfo")?,
            script: instance_type("Script")?,
            shared: instance_type("SharedFunctionInfo")?,
            shared_wrapper: instance_type("SharedFunctionInfoWrapper").unwrap_or(u16::MAX),
            padding: 0,
        },
    });
    layout.version = version.number;
    layout.builtins = [builtins.addresses.start, builtins.addresses.end];
    layout.builtins_offset = symbols.elf.code_offset(builtins.addresses.start)?.0;
    Some(layout)
}

/// V8's symbols that describe it.
struct Symbols<'a> {
    elf: &'a Elf<'a>,
    extents: HashMap<&'a str, Range<u64>>,
}

impl<'a> Symbols<'a> {
    fn of(elf: &'a Elf<'a>) -> Option<Self> {
        let mut exported = match elf.object.dynamic_symbols().nth(1) {
            Some(_) => elf.object.dynamic_symbols(),
            None => elf.object.symbols(),
        };
        let starts = |name: &[u8]| name.starts_with(CONSTANT.as_bytes());
        exported.find(|it| it.is_definition() && it.name_bytes().is_ok_and(starts))?;

        let all = elf.object.dynamic_symbols().chain(elf.object.symbols());
        let extents = all.filter(ObjectSymbol::is_definition).filter_map(|it| {
            let name = it.name().ok()?;
            (name.starts_with(CONSTANT) || [MAJOR, MINOR, BYTECODE_SIZES].contains(&name))
                .then(|| (name, it.address()..it.address().saturating_add(it.size())))
        });
        Some(Self {
            elf,
            extents: extents.collect(),
        })
    }

    /// A variable that starts as zero is not in the file.
    fn number(&self, symbol: &str) -> Option<u32> {
        let bytes = self.elf.bytes_at(self.extents.get(symbol)?.start);
        Some(bytes.first_chunk().map_or(0, |it| u32::from_le_bytes(*it)))
    }

    fn constant(&self, name: &str) -> Option<u32> {
        self.number(&format!("{CONSTANT}{name}"))
    }

    /// The name of such a constant ends in a type, which versions spell differently.
    fn member(&self, group: &str, name: &str) -> Option<u32> {
        let start = format!("{CONSTANT}{group}_{name}__");
        let names = self.extents.keys().filter(|it| it.starts_with(&start));
        self.number(names.min()?)
    }
}

/// The code that V8 generated when it was built. No exported symbol shows it.
struct Builtins {
    addresses: Range<u64>,
    trampoline: [u32; 2],
    handlers: u32,
}

impl Builtins {
    /// They hold the interpreter, and have no unwind information.
    fn find(elf: &Elf<'_>) -> Option<Self> {
        // Searching all of Node's code would bring 20 MB of it into memory.
        let mut stretches = long_stretches(elf, MIN_BUILTINS_BYTES).into_iter();
        let (dispatch, stretch) = stretches.find_map(|it| {
            let distance = memchr::memmem::find(elf.bytes_in(&it), &AFTER_DISPATCH)?;
            Some((it.start + distance as u64, it))
        })?;
        let gap = undescribed_around(elf, dispatch)?;
        let (gap_start, end) = (gap.start.max(stretch.start), gap.end.min(stretch.end));
        if end.checked_sub(gap_start)? > MAX_BUILTINS_BYTES {
            return None;
        }
        let aligned = gap_start.checked_next_multiple_of(CODE_ALIGNMENT as u64)?;
        let mut starts = (aligned..dispatch).step_by(CODE_ALIGNMENT);
        let start = starts.find(|it| starts_builtins(elf.bytes_at(*it)))?;

        let code = elf
            .bytes_at(start)
            .get(..end.checked_sub(start)? as usize)?;
        let starts = (CODE_ALIGNMENT..code.len()).step_by(CODE_ALIGNMENT);
        let starts = Vec::from_iter(starts.filter(|it| ends_builtin(&code[..*it])));
        let (before, after) =
            starts.split_at(starts.partition_point(|it| *it as u64 <= dispatch - start));
        Some(Self {
            addresses: start..end,
            trampoline: [*before.last()? as u32, *after.first()? as u32],
            handlers: *after.iter().find(|it| starts_handlers(&code[**it..]))? as u32,
        })
    }
}
