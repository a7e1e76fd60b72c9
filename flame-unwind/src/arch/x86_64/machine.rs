//! What ELF, the kernel and Rust call this architecture, and its conventions.

/// As in `uname -m` and `std::env::consts::ARCH`.
pub const NAME: &str = "x86_64";
/// `EM_X86_64`.
pub const ELF_MACHINE: u16 = 62;
/// `R_X86_64_IRELATIVE`.
pub const INDIRECT_RELOCATION: u64 = 37;
/// Bytes below the stack pointer that a function may use.
pub const RED_ZONE_BYTES: u64 = 128;
/// The field of the kernel's `thread_struct` that holds the thread pointer.
pub const THREAD_POINTER_FIELD: &str = "fsbase";
