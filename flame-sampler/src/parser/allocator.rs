//! Finding the functions of a memory allocator among an ELF file's symbols.

use std::cmp::Reverse;

use flame_ebpf::probe::{self, CALLOC, FREE, MALLOC, MEMALIGN, POSIX_MEMALIGN, REALLOC};
use flame_unwind::Elf;
use flame_unwind::arch::exits::{Exit, exits};
use flame_unwind::walk::FileOffset;
use serde::{Deserialize, Serialize};

/// jemalloc as Rust's crates build it, and as its own `--with-jemalloc-prefix` suggests.
const PREFIXES: [&str; 3] = ["_rjem_je_", "_rjem_", "je_"];
/// The marks of the allocators whose C++ operators do the work themselves, where others call `malloc`
/// and `free`: jemalloc, tcmalloc and mimalloc.
const HAS_OWN_OPERATORS: [&str; 3] = ["mallocx", "tc_malloc", "mi_malloc"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Allocator {
    /// The file offset and the kind of each probe, in the order in which to attach them.
    pub probes: Vec<(FileOffset, u64)>,
    /// The path of the dynamic linker that the file asks for.
    pub linker: Option<Vec<u8>>,
}

pub(super) fn find(elf: &Elf<'_>) -> Allocator {
    let (mut probes, mut operators, mut has_own_operators) = (Vec::new(), Vec::new(), false);
    for (offset, name) in elf.functions() {
        let plain = PREFIXES.iter().find_map(|it| name.strip_prefix(it));
        let plain = plain.unwrap_or(name);
        has_own_operators |= HAS_OWN_OPERATORS.contains(&plain);
        probes.extend(function_named(plain).map(|it| (offset, it)));
        operators.extend(operator_named(name).map(|it| (offset, it)));
    }
    if has_own_operators {
        probes.append(&mut operators);
    }
    probes.sort_unstable();
    probes.dedup_by_key(|(offset, _)| *offset);

    let allocating = probes.iter().filter(|(_, kind)| *kind != FREE);
    let exits = exits(elf, allocating.map(|(offset, _)| *offset));
    probes.extend(exits.into_iter().map(|(offset, exit)| match exit {
        Exit::Return => (offset, probe::RETURN),
        Exit::ReturnsFirstArgument => (offset, probe::RETURN_FIRST_ARGUMENT),
        Exit::UnknownJump => (offset, probe::JUMP),
        Exit::TailCall => (offset, probe::TAIL_CALL),
    }));
    // No call may be seen without its return, nor a block without its `free`. Of two probes on one
    // instruction, the later runs first.
    probes.sort_by_key(|(_, kind)| Reverse(*kind));
    let linker = elf.dynamic_linker().map(Vec::from);
    Allocator { probes, linker }
}

fn function_named(name: &str) -> Option<u64> {
    Some(match name {
        "malloc" | "valloc" | "pvalloc" | "mallocx" => MALLOC,
        "calloc" => CALLOC,
        "realloc" | "rallocx" => REALLOC,
        "reallocarray" => probe::REALLOCARRAY,
        "reallocarr" => probe::REALLOCARR,
        "reallocf" => probe::REALLOCF,
        "memalign" | "aligned_alloc" => MEMALIGN,
        "posix_memalign" => POSIX_MEMALIGN,
        "free" | "cfree" | "free_sized" | "free_aligned_sized" | "dallocx" | "sdallocx" => FREE,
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
