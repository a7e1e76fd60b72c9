//! Recognizing a CPython interpreter, in an executable or in `libpython`.

use flame_unwind::Elf;

use super::layout::Offsets;
use super::versions;
use crate::exports::{all_code, extents_of, with_cold_part};
use crate::layout::Layout;
use crate::reader::Finding;

/// The start of `_PyRuntime` from 3.13, which then describes its own build.
const DEBUG_COOKIE: &[u8] = b"xdebugpy";
const FINAL_RELEASE: u32 = 0xf;
const RELEASE_CANDIDATE: u32 = 0xc;
/// The interpreter exports these for its extension modules, so stripping leaves them. Until 3.11,
/// only the functions that each version has added tell which it is.
const SYMBOLS: [&str; 7] = [
    "PyEval_EvalFrameEx",
    "_PyEval_EvalFrameDefault",
    "_PyRuntime",
    "Py_Version",
    "PyCode_NewWithPosOnlyArgs",
    "PyFrame_GetCode",
    "PyIter_Send",
];

pub(super) fn detect(elf: &Elf<'_>) -> Option<Finding> {
    let asyncio = elf.section_addresses(".AsyncioDebug");
    let with_asyncio = |rest| versions::with_asyncio(rest, words_at(elf, asyncio.as_ref()?.start));
    let [entry, evaluator, runtime, version, additions @ ..] = extents_of(elf, SYMBOLS);
    let section = elf.section_addresses(".PyRuntime");
    // A program that links to libpython can hold a copy of its variables, but not of its code.
    if entry.is_none() && section.is_none() {
        return Some(Finding::Module(Layout::with_offsets(&with_asyncio(
            Offsets::default(),
        )?)));
    }
    let unreadable = |version: &str| {
        Some(Finding::Unreadable(format!(
            "is Python {version}, so it gets native frames only; Python frames need CPython 3.8 to 3.15"
        )))
    };
    let Some(runtime) = runtime.or(section).map(|it| it.start) else {
        return unreadable("before 3.8");
    };
    let describes_itself = elf.bytes_at(runtime).starts_with(DEBUG_COOKIE);
    let described = |number| words_at(elf, runtime)(number).filter(|_| describes_itself);
    let version = version.and_then(|it| words_at(elf, it.start)(0));
    let (major, minor, level) = match (version.or(described(1)), additions.iter().flatten().count())
    {
        (Some(hex), _) => (hex >> 24, (hex >> 16) & 0xff, (hex >> 4) & 0xf),
        (None, added @ 1..) => (3, 7 + added as u32, FINAL_RELEASE),
        (None, _) if entry.is_some() => return unreadable("before 3.8"),
        (None, _) => return unreadable("without symbols"),
    };
    if !matches!(level, FINAL_RELEASE | RELEASE_CANDIDATE) {
        return unreadable(&format!("{major}.{minor} (a preview)"));
    }
    let Some(mut offsets) = versions::offsets(minor, described).filter(|_| major == 3) else {
        return unreadable(&format!("{major}.{minor}"));
    };
    offsets.interpreters = offsets.interpreters.wrapping_add(runtime);
    let mut layout = Layout::with_offsets(&with_asyncio(offsets).unwrap_or(offsets));
    layout.version = minor;
    if let (..=9, Some(evaluator)) = (minor, evaluator) {
        layout.evaluator = with_cold_part(elf, evaluator);
    } else if minor >= 12 {
        layout.trampolined = all_code(elf)?;
    }
    Some(Finding::Runtime(layout))
}

/// Reads the small number in the word with a given position.
fn words_at(elf: &Elf<'_>, address: u64) -> impl Fn(u64) -> Option<u32> {
    move |position| {
        let word = elf
            .bytes_at(address.checked_add(position * 8)?)
            .first_chunk()?;
        u64::from_le_bytes(*word).try_into().ok()
    }
}
