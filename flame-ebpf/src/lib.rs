//! The kernel programs of flamed, and the layouts that they share with user space.
//!
//! This library half holds the layouts. The programs are the binary in `src/kernel/`, which only
//! `cargo xtask ebpf` builds. This crate is internal to flamed; its interface may change in any
//! release.
#![no_std]

mod maps;
mod notes;
mod pace;
mod records;
mod settings;

pub use maps::{
    BLOCK_BYTES, BLOCK_WORDS, Code, Control, CountSlot, CpuState, MAX_MAPPINGS, ProcessCode,
    ProgramRuntime, SPARE_LANES, SYMBOL_BYTES, THREAD_DEBTS, member,
};
pub use notes::{TimedEvent, note, probe};
pub use pace::Pace;
pub use records::{
    FUNCTION_EPOCH_BITS, FUNCTION_RECORD, FunctionRecord, MAX_KERNEL_FRAMES, MAX_RUNTIME_FRAMES,
    NOTE_RECORD, PAGE_BYTES, SAMPLE_RECORD, STACK_PAGE_RECORD, SampleHeader, StackPage, Task,
    activity,
};
pub use settings::{KernelOffsets, Settings};
