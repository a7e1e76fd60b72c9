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
mod survey;

pub use maps::{
    BLOCK_BYTES, Code, Control, CountSlot, CpuState, Debts, MAX_MAPPINGS, OpenWait, ProcessCode,
    ProgramRuntime, SEGMENT_WORDS, SPARE_LANES, SPENDERS, SYMBOL_BYTES, TABLE_SEGMENTS, member,
};
pub use notes::{TimedEvent, note, probe};
pub use pace::Pace;
pub use records::{
    FOOTPRINT_RECORD, FUNCTION_EPOCH_BITS, FUNCTION_RECORD, FunctionRecord, MAX_KERNEL_FRAMES,
    MAX_RUNTIME_FRAMES, NOTE_RECORD, PAGE_BYTES, SAMPLE_RECORD, STACK_PAGE_RECORD, SampleHeader,
    StackPage, Task, activity,
};
pub use settings::{KernelOffsets, Settings};
pub use survey::{
    Footprint, REGION_BYTES, SURVEY_LANES, SURVEY_SLOTS, SurveyControl, SurveyOffsets,
};
