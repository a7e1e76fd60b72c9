//! Finding the functions of a memory allocator among an ELF file's symbols.

use flame_ebpf::signature::{CALLOC, FREE, MALLOC, MEMALIGN, POSIX_MEMALIGN, REALLOC};
use flame_unwind::Elf;
use serde::{Deserialize, Serialize};

/// jemalloc as Rust's crates build it, and as its own `--with-jemalloc-prefix` suggests.
const PREFIXES: [&str; 3] = ["_rjem_je_", "_rjem_", "je_"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Allocator {
    /// The file offset and the signature of each function.
    pub functions: Vec<(u64, u64)>,
    /// The path of the dynamic linker that the file asks for.
    pub linker: Option<Vec<u8>>,
}

pub(super) fn find(elf: &Elf<'_>) -> Allocator {
    let (mut functions, mut operators, mut is_jemalloc) = (Vec::new(), Vec::new(), false);
    for (offset, name) in elf.functions() {
        let plain = PREFIXES.iter().find_map(|it| name.strip_prefix(it));
        let plain = plain.unwrap_or(name);
        is_jemalloc |= plain == "mallocx";
        functions.extend(function_named(plain).map(|it| (offset, it)));
        operators.extend(operator_named(name).map(|it| (offset, it)));
    }
    // jemalloc's C++ operators do the work themselves, where others call `malloc` and `free`.
    if is_jemalloc {
        functions.append(&mut operators);
    }
    functions.sort_unstable();
    functions.dedup_by_key(|(offset, _)| *offset);
    let linker = elf.dynamic_linker().map(Vec::from);
    Allocator { functions, linker }
}

fn function_named(name: &str) -> Option<u64> {
    Some(match name {
        "malloc" | "valloc" | "pvalloc" | "mallocx" => MALLOC,
        "calloc" => CALLOC,
        "realloc" | "rallocx" => REALLOC,
        "memalign" | "aligned_alloc" => MEMALIGN,
        "posix_memalign" => POSIX_MEMALIGN,
        "free" | "free_sized" | "free_aligned_sized" | "dallocx" | "sdallocx" => FREE,
        _ => return None,
    })
}

/// `new` and `delete`, for objects and arrays, but not their placement forms.
fn operator_named(name: &str) -> Option<u64> {
    let after = |prefixes: [&str; 2]| prefixes.iter().find_map(|it| name.strip_prefix(it));
    let (signature, mut rest) = (after(["_Znwm", "_Znam"]).map(|rest| (MALLOC, rest)))
        .or_else(|| Some((FREE, after(["_ZdlPv", "_ZdaPv"])?)))?;
    for argument in ["m", "St11align_val_t", "RKSt9nothrow_t"] {
        rest = rest.strip_prefix(argument).unwrap_or(rest);
    }
    rest.is_empty().then_some(signature)
}
