//! Recognizing a CPython interpreter, in an executable or in `libpython`.

use object::{Object, ObjectSymbol};

use crate::Elf;
use crate::walk::PythonLayout;

/// The start of `_PyRuntime` from 3.13, which then describes its own build.
const DEBUG_COOKIE: &[u8] = b"xdebugpy";
const FINAL_RELEASE: u64 = 0xf;
const RELEASE_CANDIDATE: u64 = 0xc;

/// The layout of the interpreter in `elf`, or the name of its version if that is not one we know.
///
/// [`PythonLayout::interpreters`] is relative to the place where file offset 0 of the code would be.
pub fn find_python(elf: &Elf<'_>) -> Option<Result<PythonLayout, String>> {
    let [evaluator, runtime, version, since_3_10] = addresses_of(
        elf,
        [
            "PyEval_EvalFrameEx",
            "_PyRuntime",
            "Py_Version",
            "PyIter_Send",
        ],
    );
    let section = elf.section_addresses(".PyRuntime");
    // A program that links to libpython can hold a copy of its variables, but not of its code.
    let code = evaluator.or(section
        .as_ref()
        .and(elf.section_addresses(".text"))
        .map(|it| it.start))?;
    let code_offset = elf
        .code_offsets(&(code..code))
        .filter(|_| elf.is_x86_64())?
        .start;
    let Some(runtime) = runtime.or(section.map(|section| section.start)) else {
        return Some(Err("before 3.10".into()));
    };

    let word = |address| Some(u64::from_le_bytes(*elf.bytes_at(address).first_chunk()?));
    let describes_itself = elf.bytes_at(runtime).starts_with(DEBUG_COOKIE);
    let described = |offset| word(runtime.checked_add(offset)?).filter(|_| describes_itself);
    let (major, minor, level) = match version.and_then(word).or(described(8)) {
        Some(hex) => (hex >> 24, (hex >> 16) & 0xff, (hex >> 4) & 0xf),
        None if since_3_10.is_some() => (3, 10, FINAL_RELEASE),
        None if evaluator.is_some() => return Some(Err("before 3.10".into())),
        None => return Some(Err("without symbols".into())),
    };
    let variant = match (level, described(16)) {
        (_, Some(1..)) => " (free-threaded)",
        (FINAL_RELEASE | RELEASE_CANDIDATE, _) => "",
        _ => " (a preview)",
    };
    let layout = layout_of(minor, described).filter(|_| major == 3 && variant.is_empty());
    let rebased = layout.map(|layout| PythonLayout {
        interpreters: (runtime.wrapping_add(layout.interpreters))
            .wrapping_sub(code)
            .wrapping_add(code_offset),
        ..layout
    });
    Some(rebased.ok_or_else(|| format!("{major}.{minor}{variant}")))
}

/// The interpreter exports these for its extension modules, so stripping leaves them.
fn addresses_of<const N: usize>(elf: &Elf<'_>, names: [&str; N]) -> [Option<u64>; N] {
    let is_dynamic = elf.object.dynamic_symbols().nth(1).is_some();
    let symbols = if is_dynamic {
        elf.object.dynamic_symbols()
    } else {
        elf.object.symbols()
    };
    let mut found = [None; N];
    for symbol in symbols.filter(ObjectSymbol::is_definition) {
        let name = symbol.name_bytes().unwrap_or_default();
        if let Some(index) = names.iter().position(|wanted| wanted.as_bytes() == name) {
            found[index] = Some(symbol.address());
        }
    }
    found
}

/// Offsets from each version's headers. `described` reads a field of `_Py_DebugOffsets`, for the
/// structures that a patch release may change.
fn layout_of(minor: u64, described: impl Fn(u64) -> Option<u64>) -> Option<PythonLayout> {
    let v10 = PythonLayout {
        interpreters: 32,
        minor_version: minor as u32,
        interpreter_next: 0,
        interpreter_threads: 8,
        thread_id: 176,
        thread_cframe: 48,
        current_frame: 24,
        cframe_previous: 8,
        frame_previous: 24,
        frame_code: 32,
        frame_flag: 0,
        code_name: 112,
        code_file: 104,
        ascii_data: 48,
        unicode_data: 72,
    };
    let v11 = PythonLayout {
        interpreters: 40,
        interpreter_threads: 16,
        thread_id: 152,
        thread_cframe: 56,
        current_frame: 8,
        cframe_previous: 16,
        frame_previous: 48,
        frame_flag: 68,
        code_name: 128,
        code_file: 112,
        ..v10
    };
    let v12 = PythonLayout {
        interpreter_threads: 72,
        thread_id: 136,
        current_frame: 0,
        frame_previous: 8,
        frame_code: 0,
        frame_flag: 70,
        ascii_data: 40,
        unicode_data: 56,
        ..v11
    };
    let v13 = || {
        Some(PythonLayout {
            interpreters: described(40)?,
            interpreter_next: described(64)?.try_into().ok()?,
            interpreter_threads: described(72)?.try_into().ok()?,
            thread_id: 152,
            current_frame: 72,
            ..v12
        })
    };
    match minor {
        10 => Some(v10),
        11 => Some(v11),
        12 => Some(v12),
        13 => v13(),
        14 => Some(PythonLayout {
            frame_flag: 74,
            ..v13()?
        }),
        _ => None,
    }
}
