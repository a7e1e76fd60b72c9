//! `--event`, and the order of samples.

use std::process::Command;

use flame_sampler::{Backend, Options, Sampler, Target};

use crate::lab::{Lab, stderr};
use crate::recording::{Recording, assert_near};

fn faults(lab: &Lab, flags: &[&str]) -> Recording {
    let event = ["--event=page-faults", "--no-inline"];
    lab.record(&[&event, flags, &["--", "./faults"]].concat())
}

#[test]
fn page_faults_agree_with_perf_stat_and_are_exact_in_each_function() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("faults", &[]);
    let stat = lab.run(&[
        "perf",
        "stat",
        "-x,",
        "--log-fd=1",
        "-epage-faults",
        "./faults",
    ]);
    let counted = stat.split(',').next().unwrap().parse().unwrap();

    let recording = lab.record(&[
        "--event=page-faults",
        "--no-inline",
        "--sampler=ebpf",
        "--precise",
        "--",
        "./faults",
        "wait",
    ]);

    // Where the stack and the libraries land changes a few faults from run to run.
    assert_near("faults", recording.samples(), counted, 0.05);
    // The program waits for its tables, so hardly a stack may be cut.
    let cut = recording.count_with("[truncated]").min(200);
    for (function, pages) in [("many", 30_000), ("few", 10_000)] {
        let found = recording.count_with(function);
        assert!((pages - cut..pages + 3).contains(&found), "{found}");
    }
    recording.assert_whole(99.0);
}

#[test]
fn each_sample_weighs_its_period_with_either_sampler() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("faults", &[]);

    for sampler in ["--sampler=ebpf", "--sampler=perf"] {
        let recording = faults(&lab, &[sampler, "--period=100"]);

        assert_eq!(recording.samples() % 100, 0);
        // Each CPU counts towards a sample of its own.
        assert_near(sampler, recording.count_with("main;many"), 30_000, 3.0);
        assert_near(sampler, recording.count_with("main;few"), 10_000, 6.0);

        let by_rate = faults(&lab, &[sampler, "--hz=4999"]);

        assert_near("by rate", by_rate.samples(), 40_000, 25.0);
        assert!(by_rate.stderr.contains("at about 4999 Hz"));
    }
}

#[test]
fn each_nap_is_one_context_switch() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("waits", &[]);

    for sampler in ["--sampler=ebpf", "--sampler=perf"] {
        let recording = lab.record(&[sampler, "--event=context-switches", "--", "./waits", "naps"]);

        let naps = |stack: &str| stack.contains(";long_nap;") && stack.contains("nanosleep_[k];");
        assert_eq!(recording.count(naps), 40, "{:?}", recording.stacks);
    }
}

#[test]
fn a_hardware_event_is_sampled_or_its_missing_counter_is_named() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("split", &[]);
    let stat = lab.run(&[
        "perf",
        "stat",
        "-x,",
        "--log-fd=1",
        "-einstructions",
        "true",
    ]);

    for sampler in ["--sampler=ebpf", "--sampler=perf"] {
        let arguments = [sampler, "--event=instructions", "--", "./split", "1"];
        let output = lab.recorder(&arguments).output().unwrap();

        if stat.contains("<not supported>") {
            let said = stderr(&output);
            assert_eq!(output.status.code(), Some(1), "{said}");
            assert!(said.contains("no hardware counter that can sample instructions"));
        } else {
            lab.read(&output).assert_whole_with(90.0, "round_of_work");
        }
    }
}

#[test]
fn flags_that_do_not_go_together_are_wrong_usage() {
    let Some(lab) = Lab::open(&[]) else { return };
    for (flags, advice) in [
        ("--event=cycles --mode=wall", "leave out --mode"),
        ("--event=cycles --period=5 --hz=5", "cannot be used with"),
        ("--period=5", "--event"),
        ("--event=heat", "page-faults"),
        ("--mode=offcpu --hz=5", "leave out --hz"),
        ("--sample-bytes=5", "add --mode alloc"),
    ] {
        let mut recorder = lab.recorder(&Vec::from_iter(flags.split(' ')));
        let output = recorder.args(["--", "true"]).output().unwrap();

        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert!(stderr(&output).contains(advice), "{}", stderr(&output));
    }
}

#[test]
fn ordered_samples_tell_when_each_function_ran() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("waits", &[]);

    for backend in [Backend::Ebpf, Backend::PerfEvents] {
        let mut options = Options::new(Target::Spawned, 499);
        (options.backend, options.keep_order) = (backend, true);
        let sampler = Sampler::start(options).unwrap();
        let mut command = Command::new(lab.path("waits"));
        command.arg("mixed");
        assert!(sampler.spawn(command).unwrap().wait().unwrap().success());
        let batch = sampler.stop().unwrap();

        let profile = &batch.profile;
        assert_eq!(profile.steps().count() as u64, batch.stats.samples);
        let in_work = profile.steps().filter(|step| {
            let mut frames = profile.frames_leaf_first(step.row.stack);
            frames.any(|frame| profile.name(profile.frame(frame).function) == "work")
        });
        let times = Vec::from_iter(in_work.map(|step| step.at.unwrap()));
        assert!(times.is_sorted() && times.last() < profile.duration.as_ref());
        // The program naps for 30 ms between its 40 spells of work. Preemption only adds gaps.
        let gaps = Vec::from_iter(times.windows(2).map(|it| (it[1] - it[0]).as_millis()));
        let naps = gaps.iter().filter(|gap| **gap >= 30).count();
        assert!(naps >= 39 && gaps.iter().any(|gap| *gap < 10), "{times:?}");
    }
}
