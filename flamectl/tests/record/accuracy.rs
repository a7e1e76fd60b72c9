//! Shares and totals against what a program is known to do.

use flame_testkit::Ticks;

use crate::lab::{AHEAD, Lab};
use crate::recording::assert_near;

#[test]
fn a_program_without_frame_pointers_is_measured_70_20_10_and_in_total() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let ticks = Ticks::watch(999);

    let recording = lab.record(&["--", "nice", AHEAD, "./split", "8"]);

    recording.assert_whole_with(99.0, "main;round_of_work");
    for (function, expected) in [("seventy", 70.0), ("twenty", 20.0), ("ten", 10.0)] {
        let measured = recording.percent_with(&format!("round_of_work;{function}"));
        println!("{function}: {measured:.2}%");
        assert!(
            (measured - expected).abs() <= 3.0,
            "{function} has {measured:.1}%"
        );
    }
    let cpu_seconds = recording.stdout.trim().parse().unwrap();
    ticks.assert_near(recording.samples(), cpu_seconds, 2.0);
}

#[test]
fn time_is_samples_times_the_period_also_at_the_schedulers_rate_on_a_shared_cpu() {
    let Some(lab) = Lab::open(&["taskset"]) else {
        return;
    };
    lab.build("split", &[]);
    let cpu = rustix::thread::sched_getcpu().to_string();
    let _rival = lab.start(&["taskset", "-c", &cpu, "./split", "60"]);

    let flags = ["-F250", "--metric=time", "--"];
    let recording = lab.record(&[&flags[..], &["taskset", "-c", &cpu, "./split", "4"]].concat());

    let nanoseconds = recording.samples();
    assert_eq!(nanoseconds % 4_000_000, 0);
    // 1,000 samples of half a CPU have a standard error of 2.2%.
    let cpu_seconds: f64 = recording.stdout.trim().parse().unwrap();
    assert_near("time", nanoseconds, (cpu_seconds * 1e9) as u64, 12.0);
}

#[test]
fn a_sample_in_a_system_call_has_user_and_then_kernel_frames() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("reader", &[]);

    let recording = lab.record(&["-F4999", "--", "./reader"]);

    recording.assert_share(95.0, "user and kernel", |stack| {
        stack
            .split_once(";main;read_zeros;")
            .is_some_and(|(root, below)| {
                root.starts_with(";reader;_start;") && below.contains(";vfs_read_[k];")
            })
    });
}
