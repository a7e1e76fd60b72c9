//! The kernel programs of flamed, and the layouts that they share with user space.
//!
//! This library half holds the layouts. The programs are the binary in `src/kernel/`, which only
//! `cargo xtask ebpf` builds. This crate is internal to flamed; its interface may change in any
//! release.
#![no_std]

mod maps;
mod records;
mod settings;

pub use maps::{
    BLOCK_BYTES, BLOCK_WORDS, Code, CountSlot, CpuState, MAX_MAPPINGS, ProcessCode, member,
};
pub use records::{
    MAX_KERNEL_FRAMES, MAX_PYTHON_FRAMES, PAGE_BYTES, PYTHON_NAME_EPOCH_BITS, PYTHON_NAME_RECORD,
    PYTHON_TEXT_BYTES, PythonFrame, PythonName, PythonText, SAMPLE_RECORD, STACK_PAGE_RECORD,
    SampleHeader, StackPage, Task, UserFrame,
};
pub use settings::{KernelOffsets, Settings};
