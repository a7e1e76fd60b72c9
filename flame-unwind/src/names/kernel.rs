//! Names of kernel code, with modules and BPF programs, from `/proc/kallsyms`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use blazesym::MaybeDefault;
use blazesym::symbolize::source::{Kernel, Source};
use blazesym::symbolize::{Input, Symbolizer};

use super::demangle::demangle;

/// Listing the symbols takes the kernel about 0.1 s.
const MIN_RELOAD_INTERVAL: Duration = Duration::from_secs(60);
/// kallsyms has no sizes. Code further than this from a symbol came after the list was read.
const MAX_FUNCTION_BYTES: usize = 256 << 10;

/// Names kernel addresses. It reads the symbols at first use, so it needs the right to see them.
pub struct KernelNamer {
    symbolizer: Symbolizer,
    loaded: Instant,
    core_text_end: Option<u64>,
}

impl Default for KernelNamer {
    fn default() -> Self {
        Self {
            symbolizer: Symbolizer::builder().enable_code_info(false).build(),
            loaded: Instant::now(),
            core_text_end: None,
        }
    }
}

impl KernelNamer {
    /// Reads the symbols again if they are old and `highest_address` is in a module or a BPF
    /// program, which come and go.
    pub fn refresh_for(&mut self, highest_address: u64) {
        if self.loaded.elapsed() >= MIN_RELOAD_INTERVAL
            && highest_address >= *self.core_text_end.get_or_insert_with(read_core_text_end)
        {
            *self = Self {
                core_text_end: self.core_text_end,
                ..Self::default()
            };
        }
    }

    /// For each address, its function and the offset in it.
    pub fn name(&self, addresses: &[u64]) -> Vec<Option<(String, u32)>> {
        let source = Source::Kernel(Kernel {
            vmlinux: MaybeDefault::None,
            kaslr_offset: Some(0),
            debug_syms: false,
            ..Kernel::default()
        });
        let Ok(results) = self
            .symbolizer
            .symbolize(&source, Input::AbsAddr(addresses))
        else {
            return vec![None; addresses.len()];
        };
        let symbols = results.iter().map(|result| {
            let symbol = result.as_sym()?;
            (symbol.offset < MAX_FUNCTION_BYTES)
                .then(|| (demangle(&symbol.name), symbol.offset as u32))
        });
        symbols.collect()
    }
}

/// The function and the offset in what the kernel prints for `%pS`, such as `f+0x1a/0x40 [module]`.
pub fn parse_kernel_symbol(text: &str) -> Option<(String, u32)> {
    let (name, rest) = text.split_once("+0x")?;
    let offset = u32::from_str_radix(rest.split_once('/')?.0, 16).ok()?;
    Some((demangle(name), offset))
}

/// Whether `kernel.kptr_restrict` lets this process see the kernel's symbols.
pub fn are_kernel_symbols_shown() -> bool {
    let first_code = || {
        let lines = BufReader::new(File::open("/proc/kallsyms").ok()?).lines();
        let mut lines = lines.map_while(Result::ok);
        lines.find(|line| line.contains(" T ") || line.contains(" t "))
    };
    first_code().is_some_and(|line| !line.starts_with("0000000000000000"))
}

/// The address of `_etext`; where it is hidden, no address counts as beyond it.
fn read_core_text_end() -> u64 {
    let find = || {
        let lines = BufReader::new(File::open("/proc/kallsyms").ok()?).lines();
        let line = lines
            .map_while(Result::ok)
            .find(|line| line.ends_with(" _etext"))?;
        u64::from_str_radix(line.split(' ').next()?, 16).ok()
    };
    find().filter(|address| *address != 0).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::parse_kernel_symbol as parse;

    #[test]
    fn a_printed_symbol_gives_its_function_and_offset() {
        assert_eq!(parse("vfs_read+0x1a/0x40"), Some(("vfs_read".into(), 26)));
        assert_eq!(parse("copy.isra.0+0x0/0x9 [brd]"), Some(("copy".into(), 0)));
        assert_eq!(parse("0xffffffffc0001000"), None);
    }
}
