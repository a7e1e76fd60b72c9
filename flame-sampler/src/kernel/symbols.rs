//! Asking the kernel what its own code is called.
//!
//! Reading `/proc/kallsyms` instead takes over 0.1 s for each batch of samples.

use std::ffi::CStr;
use std::sync::Arc;

use flame_ebpf::SYMBOL_BYTES;
use flame_symbols::kernel::{KernelName, are_symbols_shown, parse_printed};
use flame_unwind::walk::CodeAddress;

use super::Programs;
use super::shared::Shared;

pub(crate) struct KernelSymbols {
    programs: Arc<Programs>,
    text: Shared<[u8; SYMBOL_BYTES]>,
}

impl KernelSymbols {
    /// `None` if the kernel will not run the program, or is set to hide its symbols from us.
    pub(super) fn load(programs: Arc<Programs>, text: Shared<[u8; SYMBOL_BYTES]>) -> Option<Self> {
        are_symbols_shown().then_some(())?;
        let tried = programs
            .load_namer()
            .and_then(|()| programs.print_symbol(0));
        tried
            .inspect_err(|error| tracing::debug!("the kernel names no code: {error}"))
            .ok()?;
        Some(Self { programs, text })
    }

    /// The function at `address`, and the offset in it.
    pub fn name(&mut self, address: CodeAddress) -> Option<KernelName> {
        self.programs.print_symbol(address.0).ok()?;
        // SAFETY: the pointer is valid, and the program writes there only during the call above.
        let text = unsafe { self.text.pointer(0)?.read_volatile() };
        parse_printed(CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?)
    }
}
