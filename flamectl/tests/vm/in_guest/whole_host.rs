//! `--all` outside any PID namespace.

use std::fs;

use crate::guest::{self, start_on_cpu};
use crate::lab::wait_until;
use crate::recorder::{Recorder, wait_for_cpu_time};

fn assert_all_cpus_and_kernel_threads(sampler: &str) {
    let lab = guest::open();
    // Only now, as a sampler needs a long time to start on emulated CPUs that are busy.
    let recorder = Recorder::start(&lab, sampler);
    let busy = [(0, "first"), (1, "second")].map(|(cpu, name)| start_on_cpu(&lab, cpu, name));
    let ksmd = lab.run(&["pidof", "ksmd"]);
    lab.run(&["renice", "-n", "-15", "-p", ksmd.trim()]);
    // ksmd compares this process's pages for as long as it lives.
    let pages = lab.start(&["mergeable"]);
    for (setting, value) in [("pages_to_scan", "5000"), ("run", "1")] {
        fs::write(format!("/sys/kernel/mm/ksm/{setting}"), value).unwrap();
    }
    wait_for_cpu_time(&[ksmd.trim(), &busy[0].pid(), &busy[1].pid()]);
    drop((busy, pages));

    let output = recorder.finish();

    for name in ["first", "second"] {
        let process = lab.read(&output).of_process(name);
        process.assert_whole(97.0);
        process.assert_whole_with(50.0, "main;round_of_work");
    }
    let thread = lab.read(&output).of_process("ksmd");
    thread.assert_share(100.0, "kernel frames alone", |stack| {
        let mut frames = stack.trim_matches(';').split(';').skip(1);
        frames.all(|frame| frame.ends_with("_[k]"))
    });
    thread.assert_whole(100.0);
    thread.assert_whole_with(95.0, "kthread_[k];ksm_scan_thread_[k]");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn ebpf_samples_every_cpu_and_kernel_threads() {
    assert_all_cpus_and_kernel_threads("--sampler=ebpf");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn perf_events_sample_every_cpu_and_kernel_threads() {
    assert_all_cpus_and_kernel_threads("--sampler=perf");
}

fn assert_cpu_is_sampled_after_its_return(sampler: &str) {
    let lab = guest::open();
    let recorder = Recorder::start(&lab, sampler);

    for state in ["0", "1"] {
        fs::write("/sys/devices/system/cpu/cpu1/online", state).unwrap();
    }
    wait_until("the CPU is noticed", || {
        recorder.has_said("CPU 1 came online")
    });
    let busy = start_on_cpu(&lab, 1, "afterwards");
    wait_for_cpu_time(&[&busy.pid()]);
    drop(busy);

    let recording = lab.read(&recorder.finish());
    (recording.of_process("afterwards")).assert_whole_with(50.0, "main;round_of_work");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn ebpf_samples_a_cpu_that_went_offline_and_back() {
    assert_cpu_is_sampled_after_its_return("--sampler=ebpf");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn perf_events_sample_a_cpu_that_went_offline_and_back() {
    assert_cpu_is_sampled_after_its_return("--sampler=perf");
}
