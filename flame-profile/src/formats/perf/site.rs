//! From the text of a frame to its functions, module and kind.

use std::borrow::Cow;
use std::ops::Range;

use super::line::Code;
use crate::FrameKind;
use crate::formats::{ReadOptions, symbol};

pub(super) const UNKNOWN: &str = "[unknown]";
/// What the `stackcollapse` scripts call a symbol whose name is empty.
const EMPTY_SYMBOL: &str = " ";
/// What perf prints in place of the module of an inlined function.
const INLINED: &str = "inlined";

/// A place in some code.
pub(super) struct Site {
    /// Outermost first. All but the first were inlined.
    pub functions: Vec<String>,
    pub module: String,
    pub offset: Option<u32>,
    pub kind: FrameKind,
}

impl Site {
    pub fn new(code: &Code, options: &ReadOptions) -> Self {
        let text = String::from_utf8_lossy(code.text);
        let (symbol, path) = split_module(&text);
        let (symbol, offset) = match symbol.rsplit_once("+0x") {
            Some(_) => symbol::split_offset(symbol),
            None => (symbol, None),
        };
        let path = path.strip_suffix(" (deleted)").unwrap_or(path);
        let (path, _) = if path.contains("+0x") {
            symbol::split_offset(path)
        } else {
            (path, None)
        };
        let module = match path {
            UNKNOWN | INLINED => "",
            _ => path.rsplit('/').next().unwrap_or(path),
        };
        let functions = if text.starts_with(' ') {
            vec![EMPTY_SYMBOL.into()]
        } else if symbol.is_empty() || symbol == UNKNOWN {
            let place = if module.is_empty() { "unknown" } else { module };
            vec![match String::from_utf8_lossy(code.address) {
                address if options.addresses => format!("[{place} <{address}>]"),
                _ => format!("[{place}]"),
            }]
        } else {
            symbol::functions(symbol).map(Cow::into_owned).collect()
        };
        let kind = if !options.unmarked_kernel && is_kernel(path, module) {
            FrameKind::Kernel
        } else if !options.unmarked_jit && is_jit(module) {
            FrameKind::Jit
        } else {
            FrameKind::Native
        };
        Self {
            functions,
            module: module.into(),
            offset: (offset.filter(|_| options.offsets)).and_then(|it| it.try_into().ok()),
            kind,
        }
    }
}

/// Where the digits are in `symbol+0x1c (module)` or `symbol+0x1c`.
#[inline]
pub(super) fn offset_digits(text: &[u8]) -> Option<Range<usize>> {
    memchr::memrchr_iter(b'+', text).find_map(|plus| {
        let digits = text[plus..].strip_prefix(b"+0x")?;
        let count = digits
            .iter()
            .take_while(|it| it.is_ascii_hexdigit())
            .count();
        let start = text.len() - digits.len();
        matches!(digits[count..], [] | [b' ', b'(', ..]).then_some(start..start + count)
    })
}

/// Both a symbol and a path may hold spaces and parentheses.
fn split_module(text: &str) -> (&str, &str) {
    let Some(inner) = text.strip_suffix(')') else {
        return (text, "");
    };
    let after_offset = offset_digits(text.as_bytes()).map(|digits| digits.end + 1);
    let open = after_offset.or_else(|| {
        let balanced =
            matching_parenthesis(inner).filter(|&at| at == 0 || inner[..at].ends_with(' '));
        let is_whole = |&at: &usize| {
            let path = &inner[at + 1..];
            path.starts_with(['/', '[', '.']) || !path.contains('/')
        };
        let absolute = || {
            inner
                .rfind(" (/")
                .map(|at| at + 1)
                .or(inner.starts_with("(/").then_some(0))
        };
        balanced.filter(is_whole).or_else(absolute).or(balanced)
    });
    open.map_or((text, ""), |at| (inner[..at].trim_end(), &inner[at + 1..]))
}

/// The `(` that a `)` after `text` closes.
fn matching_parenthesis(text: &str) -> Option<usize> {
    let mut depth = 1_usize;
    text.bytes().rposition(|byte| {
        match byte {
            b')' => depth += 1,
            b'(' => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

fn is_kernel(path: &str, module: &str) -> bool {
    (path.starts_with('[') && path != UNKNOWN)
        || module.starts_with("vmlinux")
        || [".ko", ".ko.gz", ".ko.xz", ".ko.zst"]
            .iter()
            .any(|it| module.ends_with(it))
}

fn is_jit(module: &str) -> bool {
    (module.starts_with("perf-") && module.ends_with(".map"))
        || (module.starts_with("jitted-") && module.ends_with(".so"))
}
