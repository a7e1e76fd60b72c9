//! Finding the functions of a memory allocator among an ELF file's symbols.

use std::ffi::CStr;

use flame_ebpf::signature::{CALLOC, FREE, MALLOC, MEMALIGN, POSIX_MEMALIGN, REALLOC};
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr, Elf64_Sym, PF_X, PT_INTERP, PT_LOAD};
use serde::{Deserialize, Serialize};

const SHT_SYMTAB: u32 = 2;
const SHT_DYNSYM: u32 = 11;
const STT_FUNC: u8 = 2;
/// jemalloc as Rust's crates build it, and as its own `--with-jemalloc-prefix` suggests.
const PREFIXES: [&str; 3] = ["_rjem_je_", "_rjem_", "je_"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Allocator {
    /// The file offset and the signature of each function.
    pub functions: Vec<(u64, u64)>,
    /// The path of the dynamic linker that the file asks for.
    pub linker: Option<Vec<u8>>,
}

pub(super) fn find(data: &[u8]) -> Option<Allocator> {
    let header: Elf64_Ehdr = entries(data, 0, 1).next()?;
    (header.e_machine == libc::EM_X86_64 && header.e_ident[libc::EI_CLASS] == libc::ELFCLASS64)
        .then_some(())?;
    let segments: Vec<Elf64_Phdr> = entries(data, header.e_phoff, header.e_phnum.into()).collect();
    let sections: Vec<Elf64_Shdr> = entries(data, header.e_shoff, header.e_shnum.into()).collect();
    let file_offset = |address: u64| {
        let mut code =
            (segments.iter()).filter(|it| it.p_type == PT_LOAD && it.p_flags & PF_X != 0);
        code.find_map(|it| {
            let distance = address.checked_sub(it.p_vaddr)?;
            it.p_offset
                .checked_add(distance)
                .filter(|_| distance < it.p_filesz)
        })
    };

    let (mut functions, mut operators, mut is_jemalloc) = (Vec::new(), Vec::new(), false);
    for table in (sections.iter()).filter(|it| matches!(it.sh_type, SHT_SYMTAB | SHT_DYNSYM)) {
        let names = sections.get(table.sh_link as usize)?.sh_offset;
        let count = table.sh_size / size_of::<Elf64_Sym>() as u64;
        for symbol in entries::<Elf64_Sym>(data, table.sh_offset, count) {
            if symbol.st_info & 0xf == STT_FUNC
                && symbol.st_shndx != 0
                && let Some(offset) = file_offset(symbol.st_value)
                && let Some(name) = text_at(data, names.saturating_add(symbol.st_name.into()))
                && let Ok(name) = name.to_str()
            {
                let plain = PREFIXES.iter().find_map(|it| name.strip_prefix(it));
                let plain = plain.unwrap_or(name);
                is_jemalloc |= plain == "mallocx";
                functions.extend(function_named(plain).map(|it| (offset, it)));
                operators.extend(operator_named(name).map(|it| (offset, it)));
            }
        }
    }
    // jemalloc's C++ operators do the work themselves, where others call `malloc` and `free`.
    if is_jemalloc {
        functions.append(&mut operators);
    }
    functions.sort_unstable();
    functions.dedup_by_key(|(offset, _)| *offset);
    let linker = segments.iter().find(|it| it.p_type == PT_INTERP);
    let linker = linker.and_then(|it| Some(text_at(data, it.p_offset)?.to_bytes().into()));
    Some(Allocator { functions, linker })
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

fn text_at(data: &[u8], offset: u64) -> Option<&CStr> {
    CStr::from_bytes_until_nul(data.get(usize::try_from(offset).ok()?..)?).ok()
}

/// A structure of the ELF format, all of which are plain integers.
trait Entry {}
impl Entry for Elf64_Ehdr {}
impl Entry for Elf64_Phdr {}
impl Entry for Elf64_Shdr {}
impl Entry for Elf64_Sym {}

/// As many of the `count` entries at `offset` as the file holds.
fn entries<T: Entry>(data: &[u8], offset: u64, count: u64) -> impl Iterator<Item = T> {
    let table = data.get(offset as usize..).unwrap_or_default();
    let entries = table.chunks_exact(size_of::<T>()).take(count as usize);
    // SAFETY: each chunk has the size of a `T`, for which any bytes are valid.
    entries.map(|bytes| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}
