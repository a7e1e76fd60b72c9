//! The kernel programs: a timer that samples, and two tracepoints that follow a process tree.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]
#![allow(missing_docs, reason = "aya's macros generate public items")]

mod count;
mod maps;
mod members;
mod python;
mod python_name;
mod sample;
mod stack_copy;
mod sys;
mod task;
mod user_walk;
mod x86_64;

use aya_ebpf::macros::{perf_event, raw_tracepoint};
use aya_ebpf::programs::{PerfEventContext, RawTracePointContext};

#[perf_event]
fn on_timer(context: PerfEventContext) -> u32 {
    sample::on_tick(&context);
    0
}

#[raw_tracepoint(tracepoint = "sched_process_fork")]
fn on_fork(context: RawTracePointContext) -> u32 {
    members::on_fork(context.arg(0), context.arg(1));
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exec")]
fn on_exec(context: RawTracePointContext) -> u32 {
    members::on_exec(context.arg(0));
    0
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier rejects any program that can reach this loop.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
