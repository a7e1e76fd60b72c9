//! `--mode offcpu` and `--mode wall`, against what the programs measured by the clock.

use std::fs;
use std::num::NonZeroU32;
use std::process::{Command, Stdio};
use std::time::Duration;

use flame_profile::{Profile, label};
use flame_sampler::{Batch, Mode, Options, Sampler, Target};

use crate::lab::{Lab, Running, wait_until};
use crate::recording::{Recording, assert_near};

/// The recording of one job of `waits.c`, and the two times that it printed.
fn record(lab: &Lab, mode: &str, job: &str) -> (Recording, [u64; 2]) {
    lab.build("waits", &[]);
    let recording = lab.record(&["--no-inline", "--mode", mode, "--", "./waits", job]);
    let times = times_in(&recording.stdout);
    (recording, times)
}

fn times_in(text: &str) -> [u64; 2] {
    let times = Vec::from_iter(text.split_whitespace().map(|it| it.parse().unwrap()));
    times.try_into().unwrap()
}

fn wait_until_asleep(process: &Running, threads: usize, place: &str) {
    wait_until("every thread sleeps", || {
        let tasks = fs::read_dir(format!("/proc/{}/task", process.pid())).unwrap();
        let places = tasks.map(|it| fs::read_to_string(it.unwrap().path().join("stack")).unwrap());
        places.filter(|stack| stack.contains(place)).count() == threads
    });
}

#[test]
fn sleeps_of_30_and_10_ms_are_measured_75_to_25_and_in_total() {
    let Some(lab) = Lab::open(&[]) else { return };

    let (recording, [long, short]) = record(&lab, "offcpu", "naps");

    let found = ["main;long_nap", "main;short_nap"].map(|it| recording.count_with(it));
    assert_near("long", found[0], long, 2.0);
    assert_near("short", found[1], short, 2.0);
    let share = 100.0 * found[0] as f64 / (found[0] + found[1]) as f64;
    let by_clock = 100.0 * long as f64 / (long + short) as f64;
    println!("{share:.2}% in the long naps, and {by_clock:.2}% by the clock");
    // Time spent waiting for a busy CPU really is off it, and moves the clock's share too.
    assert!((share - 75.0).abs() <= 3.0_f64.max((by_clock - 75.0).abs() + 0.5));
    for (stack, _) in &recording.stacks {
        assert!(
            !stack.contains("bpf_") && !stack.contains("[waiting]"),
            "{stack}"
        );
        let is_nap = stack.contains("_nap;") && !stack.contains("[preempted]");
        assert!(!is_nap || stack.contains("schedule"), "{stack}");
    }
}

#[test]
fn lock_waits_and_pipe_reads_go_to_their_callers() {
    let Some(lab) = Lab::open(&[]) else { return };

    let (recording, [lock, pipe]) = record(&lab, "offcpu", "contended");

    let under = |caller, cause| recording.count(|it| it.contains(caller) && it.contains(cause));
    assert_near("lock", under(";main;take_lock;", "futex"), lock, 5.0);
    assert_near("pipe", under(";main;read_pipe;", "pipe_read"), pipe, 5.0);
}

#[test]
fn wall_time_adds_up_to_the_clock_with_waiting_set_apart() {
    let Some(lab) = Lab::open(&[]) else { return };

    let (recording, [naps, work]) = record(&lab, "wall", "mixed");

    let waiting = |it: &str| it.ends_with(";[waiting];");
    let napping = recording.count(|it| it.contains(";long_nap;") && waiting(it));
    assert_near("naps", napping, naps, 2.0);
    assert_near("work", recording.count_with("main;work"), work, 8.0);
    assert_near("all", recording.count_with("main"), naps + work, 5.0);
    let running = recording.count(|it| it.contains(";work;") && !waiting(it));
    assert_near("running", running, 40 * 20_000, 10.0);
}

#[test]
fn threads_that_sleep_from_before_to_after_count_in_full_in_any_pid_namespace() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("waits", &[]);

    // The sleeper's namespace is nested in the recorder's, which is nested in ours.
    let recording = lab.record_in_namespace(
        "unshare --pid --fork ./waits &
         until [ $(cat /proc/*/task/*/stack 2>/dev/null | grep -c sys_pause) -ge 3 ] &&
             [ $(grep -l ^waits /proc/*/task/*/comm 2>/dev/null | wc -l) -ge 3 ]; do sleep 0.1; done
         $RECORD --mode offcpu --all -d 3 --no-inline",
    );

    let (_, length) = recording.stderr.split_once(" samples in ").unwrap();
    let seconds: f64 = length.split(' ').next().unwrap().parse().unwrap();
    let recording = recording.of_process("waits");
    let expected = (3.0 * seconds * 1e6) as u64;
    assert_near(
        "asleep",
        recording.count_with("sleep_forever"),
        expected,
        5.0,
    );
    recording.assert_whole(100.0);
}

#[test]
fn python_functions_are_named_in_a_first_wait_and_in_one_already_begun() {
    let Some(lab) = Lab::without_compiler(&["/usr/bin/python3"]) else {
        return;
    };
    let script = "import sys, time\ndef rest(): time.sleep(int(sys.argv[1]))\nrest()";
    fs::write(lab.path("idle.py"), script).unwrap();
    let flags = ["--mode=offcpu", "--no-inline"];
    let sleeper = lab.start(&["/usr/bin/python3", "idle.py", "600"]);
    wait_until_asleep(&sleeper, 1, "hrtimer_nanosleep");

    let launched = lab.record(&[&flags[..], &["--", "/usr/bin/python3", "idle.py", "5"]].concat());
    let attached = lab.record(&[&flags[..], &["-d5", "--pid", &sleeper.pid()]].concat());

    let frames = "<module> (idle.py);rest (idle.py)";
    assert_near("launched", launched.count_with(frames), 5_000_000, 5.0);
    attached.assert_whole_with(100.0, frames);
}

/// The microseconds of the stacks that pass through `function`.
fn time_in(profile: &Profile, function: &str) -> u64 {
    let rows = profile.rows().filter(|row| {
        assert_eq!(
            profile.label(row.labels, label::STATE),
            Some(label::WAITING)
        );
        let mut frames = profile.frames_leaf_first(row.stack);
        frames.any(|frame| profile.name(profile.frame(frame).function) == function)
    });
    rows.map(|row| row.values[0] as u64).sum()
}

#[test]
fn a_budget_bounds_the_walks_and_keeps_each_batch_unbiased() {
    const BUDGET: u64 = 2000;
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    if std::process::id() != 1 {
        let mut unshare = lab.command("unshare");
        unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child"]);
        unshare.arg(std::env::current_exe().unwrap());
        unshare.args([
            "--exact",
            "--nocapture",
            std::thread::current().name().unwrap(),
        ]);
        let output = unshare.stderr(Stdio::inherit()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        println!("{said}");
        return assert!(output.status.success() && said.contains("1 passed"));
    }
    lab.build("waits", &[]);
    let sleeper = lab.start(&["./waits"]);
    wait_until_asleep(&sleeper, 3, "sys_pause");
    let mut options = Options::new(Target::All, 19);
    options.mode = Mode::OffCpu;
    options.walk_budget = NonZeroU32::new(BUDGET as u32);
    let sampler = Sampler::start(options).unwrap();
    sampler.drain().unwrap();

    let mut restless = Command::new(lab.path("waits"));
    let restless = restless.arg("restless").stdout(Stdio::piped()).spawn();
    std::thread::sleep(Duration::from_secs(2));
    let first = sampler.drain().unwrap();
    let output = restless.unwrap().wait_with_output().unwrap();
    let batches = [first, sampler.stop().unwrap()];

    let (mut all, mut walks) = (Profile::new(Mode::OffCpu.metrics()), 0);
    for Batch { profile, stats, .. } in &batches {
        println!("{stats:?}");
        let length = profile.duration.unwrap().as_micros() as u64;
        assert_near(
            "asleep",
            time_in(profile, "sleep_forever"),
            3 * length,
            0.01,
        );
        all.merge(profile);
        walks += stats.samples;
    }
    let [dozed, _] = times_in(&String::from_utf8_lossy(&output.stdout));
    // By thread, as a starved recorder cuts some stacks short but still counts their waits.
    let rows = all
        .rows()
        .filter(|row| all.label(row.labels, label::THREAD) == Some("fidget"));
    let (time, count) = rows.fold((0.0, 0.0), |sum, it| {
        (sum.0 + it.values[0], sum.1 + it.values[1])
    });
    println!("{} µs under doze", time_in(&all, "doze"));
    assert_near("waits", count as u64, 80_000, 15.0);
    assert_near("dozing", time as u64, dozed, 15.0);
    let (waits, seconds) = (all.total(1) as u64, all.duration.unwrap().as_secs_f64());
    println!("{walks} walks for about {waits} waits in {seconds:.1} s");
    assert!((walks as f64) < BUDGET as f64 * seconds && 3 * walks < waits);
}
