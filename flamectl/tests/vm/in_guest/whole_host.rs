//! `--all` outside any PID namespace.

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::guest::{self, HZ, start_on_cpu};
use crate::lab::{Running, wait_until};

/// The user and system time of a process, in hundredths of a second.
fn cpu_ticks(process: &Running) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
    let times = stat.split(' ').skip(13).take(2);
    times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

fn assert_all_cpus_and_kernel_threads(sampler: &[&str]) {
    let lab = guest::open();
    let _busy = [(0, "first"), (1, "second")].map(|(cpu, name)| start_on_cpu(&lab, cpu, name));
    // ksmd compares this process's pages for as long as it lives.
    let _pages = lab.start(&["mergeable"]);
    fs::write("/sys/kernel/mm/ksm/sleep_millisecs", "0").unwrap();
    fs::write("/sys/kernel/mm/ksm/pages_to_scan", "10000").unwrap();
    fs::write("/sys/kernel/mm/ksm/run", "1").unwrap();
    lab.run(&["sh", "-c", "renice -n 0 -p $(pidof ksmd)"]);

    let output = (lab.recorder(&[HZ, "--all", "-d", "6s"]).args(sampler)).output();

    let output = output.unwrap();
    lab.read(&output).assert_whole(97.0);
    for name in ["first", "second"] {
        let process = lab.read(&output).of_process(name);
        process.assert_whole_with(98.0, "main;round_of_work");
    }
    let thread = lab.read(&output).of_process("ksmd");
    thread.assert_share(100.0, "kernel frames alone", |stack| {
        let mut frames = stack.trim_matches(';').split(';').skip(1);
        frames.all(|frame| frame.ends_with("_[k]"))
    });
    thread.assert_whole_with(95.0, "kthread_[k];ksm_scan_thread_[k]");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn all_samples_every_cpu_and_kernel_threads() {
    assert_all_cpus_and_kernel_threads(&[]);
}

fn assert_cpu_is_sampled_after_its_return(sampler: &[&str]) {
    let lab = guest::open();
    let log = fs::File::create(lab.path("log")).unwrap();
    let said = || fs::read_to_string(lab.path("log")).unwrap();
    let mut recorder = lab.recorder(&[HZ, "--all"]);
    recorder.args(sampler).stdout(Stdio::null()).stderr(log);
    let recorder = recorder.env("FLAMECTL_LOG", "info").spawn().unwrap();
    wait_until("it samples", || said().contains("sampling "));

    for state in ["0", "1"] {
        fs::write("/sys/devices/system/cpu/cpu1/online", state).unwrap();
    }
    wait_until("the CPU is noticed", || said().contains("CPU 1 came online"));
    let busy = start_on_cpu(&lab, 1, "afterwards");
    wait_until("the program has run", || cpu_ticks(&busy) > 200);
    kill_process(Pid::from_child(&recorder), Signal::TERM).unwrap();

    let recording = lab.read(&recorder.wait_with_output().unwrap());
    (recording.of_process("afterwards")).assert_whole_with(90.0, "main;round_of_work");
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_cpu_that_went_offline_and_back_is_sampled_again() {
    assert_cpu_is_sampled_after_its_return(&[]);
}
