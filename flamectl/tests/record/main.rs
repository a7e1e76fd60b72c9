//! `flamectl record` on the real kernel and real programs.
#![cfg(feature = "record")]

mod accuracy;
mod allocations;
mod bad_files;
mod debug_info;
mod doctor;
mod events;
mod go;
mod jit;
mod lab;
mod lifecycle;
mod linking;
mod perf_data;
mod perf_events;
mod python;
mod real_programs;
mod recording;
mod refusals;
mod targets;
mod waiting;
mod walks;
