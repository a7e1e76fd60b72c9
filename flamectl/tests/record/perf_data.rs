//! Reading what the real perf recorded.
#![cfg(feature = "perf-data")]

use std::collections::BTreeMap;
use std::process::Output;

use crate::lab::{FLAMECTL, Lab, source, stderr};
use crate::recording::Recording;

const DWARF: &str = "--call-graph dwarf,16384";
const CHAIN: &str = "main;outer;middle;inner";

/// Runs a script with the lab as its home, and so with a build-id cache of its own.
fn shell(lab: &Lab, script: &str) -> Output {
    let mut shell = lab.command("sh");
    shell
        .env("HOME", lab.path(""))
        .env_remove("PERF_BUILDID_DIR")
        .env("FLAMECTL", FLAMECTL);
    shell.args(["-ec", script]).output().unwrap()
}

fn succeed(lab: &Lab, script: &str) -> Output {
    let output = shell(lab, script);
    assert!(output.status.success(), "{script}: {}", stderr(&output));
    output
}

fn perf(lab: &Lab, arguments: &str) {
    succeed(
        lab,
        &format!("perf record -o perf.data -q --no-bpf-event -e cpu-clock -F 999 {arguments}"),
    );
}

fn collapse(lab: &Lab, arguments: &str) -> Recording {
    let output = succeed(
        lab,
        &format!("$FLAMECTL collapse --metric samples --all {arguments}"),
    );
    Recording::new(&String::from_utf8_lossy(&output.stdout), &output)
}

/// The samples of each chain, without the frames of libraries, for which the tools prefer different
/// aliases. `own` says which names to keep.
fn chains<'a>(
    stacks: impl Iterator<Item = (Vec<&'a str>, u64)>,
    own: impl Fn(&str) -> bool,
) -> BTreeMap<String, u64> {
    let mut chains = BTreeMap::new();
    for (mut frames, samples) in stacks {
        frames.retain(|name| own(name));
        *chains.entry(frames.join(";")).or_default() += samples;
    }
    chains
}

#[test]
fn chains_are_those_of_perf_script() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    for (call_graph, flags) in [(DWARF, &[][..]), ("-g", &["-fno-omit-frame-pointer"])] {
        lab.build("chain", flags);
        perf(&lab, &format!("{call_graph} ./chain"));
        let own = |name: &str| ["main", "worker", "outer", "middle", "inner"].contains(&name);
        let script = succeed(&lab, "perf script --no-inline -F ip,sym").stdout;
        let script = String::from_utf8(script).unwrap();
        let theirs = script.split_terminator("\n\n").map(|sample| {
            let names = sample.lines().filter_map(|it| it.split_whitespace().nth(1));
            (Vec::from_iter(names.rev()), 1)
        });

        let recording = collapse(&lab, "perf.data");

        let ours = recording
            .stacks
            .iter()
            .map(|(stack, samples)| (stack.split(';').collect(), *samples));
        let (ours, theirs) = (chains(ours, own), chains(theirs, own));
        assert_eq!(ours.values().sum::<u64>(), theirs.values().sum::<u64>());
        for chain in [CHAIN, "worker;outer;middle;inner"] {
            // perf's walk sometimes ends in the vDSO or in a stub, where ours goes on.
            let gain = ours[chain].checked_sub(theirs[chain]);
            assert!(
                theirs[chain] > 100 && gain.is_some_and(|it| it <= 8),
                "{ours:?} {theirs:?}"
            );
        }
        assert_eq!(recording.stderr, "");
    }
}

#[test]
fn compressed_piped_and_grouped_recordings_follow_fork_and_exec() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("chain", &[]);
    for (flags, redirection) in [
        ("-z", ""),
        ("--buildid-mmap", ""),
        ("-o -", ">perf.data"),
        ("-z -o -", ">perf.data"),
    ] {
        perf(
            &lab,
            &format!("{DWARF} {flags} sh -c './chain; true' {redirection}"),
        );
        let recording = collapse(&lab, "- <perf.data").of_process("chain");
        recording.assert_whole_with(90.0, "outer;middle;inner");
    }
    succeed(
        &lab,
        &format!(
            "perf record -o perf.data -q --no-bpf-event -e '{{cpu-clock,task-clock}}:S' -F 999 {DWARF} ./chain"
        ),
    );
    collapse(&lab, "perf.data").assert_whole_with(90.0, "outer;middle;inner");
}

#[test]
fn a_rebuilt_binary_is_named_from_the_cache_or_not_at_all() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("chain", &[]);
    perf(&lab, &format!("{DWARF} ./chain"));
    perf(&lab, &format!("{DWARF} -o - ./chain >piped.data"));
    lab.build("chain", &["-Dinner=wrong", "-Dmiddle=mistaken"]);

    let cached = collapse(&lab, "perf.data");
    std::fs::remove_dir_all(lab.path(".debug")).unwrap();

    cached.assert_whole_with(90.0, "outer;middle;inner");
    assert_eq!(cached.stderr, "");
    let uncached = collapse(&lab, "perf.data");
    assert!(
        uncached.stderr.contains("changed since the recording"),
        "{}",
        uncached.stderr
    );
    uncached.assert_share(90.0, "unnamed", |stack| {
        stack.contains(";[truncated];[chain];")
    });
    assert_eq!(uncached.count_with("wrong"), 0);
    // A pipe has no build ids. Only some file systems can tell by the inode.
    let piped = collapse(&lab, "piped.data");
    let is_refused = piped.count_with("wrong") == 0 && piped.stderr.contains("changed since");
    assert!(
        is_refused || piped.stderr.contains("no build id"),
        "{}",
        piped.stderr
    );

    succeed(&lab, "rm chain; mkfifo chain");
    assert!(
        collapse(&lab, "perf.data")
            .stderr
            .contains("not found here")
    );
}

#[test]
fn kernel_frames_are_named_only_from_the_recorded_kernel() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    perf(
        &lab,
        "-N -g dd if=/dev/zero of=/dev/null bs=1M count=8000 status=none",
    );
    let own = collapse(&lab, "perf.data");
    lab.rewrite("perf.data", |bytes| {
        let path = bytes
            .windows(18)
            .rposition(|it| it == b"[kernel.kallsyms]\0");
        bytes[path.unwrap() - 24] ^= 1;
    });
    let foreign = collapse(&lab, "perf.data");

    assert!(own.percent_with("vfs_read_[k]") > 50.0, "{:?}", own.stacks);
    assert_eq!(foreign.count_with("vfs_read_[k]"), 0);
    assert!(foreign.percent_with("[kernel]_[k]") > 50.0);
    assert!(
        foreign.stderr.contains("kernel frames have no names"),
        "{}",
        foreign.stderr
    );
}

#[test]
fn one_event_is_kept_and_the_others_are_counted() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("chain", &[]);
    perf(&lab, "-g -e page-faults/period=1/ ./chain");
    let listed = String::from_utf8(succeed(&lab, "perf script -G -F event").stdout).unwrap();
    let [clock, faults] = ["cpu-clock", "page-faults"].map(|it| listed.matches(it).count() as u64);

    let by_clock = collapse(&lab, "--event-filter cpu-clock perf.data");
    let by_faults = collapse(&lab, "--event-filter page-faults perf.data");
    let by_neither = shell(&lab, "$FLAMECTL collapse --event-filter cycles perf.data");

    assert_eq!((by_clock.samples(), by_faults.samples()), (clock, faults));
    assert!(
        by_clock
            .stderr
            .contains(&format!("left out {faults} samples of page-faults")),
        "{}",
        by_clock.stderr
    );
    assert!(stderr(&by_neither).contains("no samples of cycles"));
    let periods = succeed(
        &lab,
        "$FLAMECTL collapse --event-filter cpu-clock perf.data",
    );
    let periods = Recording::new(&String::from_utf8_lossy(&periods.stdout), &periods);
    assert_eq!(periods.samples(), clock * (1_000_000_000 / 999));
}

#[test]
fn lost_records_are_counted() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("chain", &[]);
    // The buffer overflows while perf is stopped.
    perf(
        &lab,
        &format!("-m 16 {DWARF} sh -c 'kill -STOP $PPID; ./chain; kill -CONT $PPID; ./chain'"),
    );

    let warnings = collapse(&lab, "perf.data").stderr;

    let (before, _) = warnings
        .split_once(" samples or other records were lost")
        .unwrap();
    let lost: u64 = before.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(lost > 300, "{warnings}");
}

#[test]
fn javascript_is_named_from_the_perf_map() {
    let Some(lab) = Lab::open(&["perf", "node"]) else {
        return;
    };
    let node = format!("node --perf-basic-prof {} 0.6", source("shop.js"));
    perf(&lab, &format!("-N -g sh -c 'echo $$ >pid; exec {node}'"));

    let recording = collapse(&lab, "perf.data");
    let stale = ["1 hour ago", "now"].map(|time| {
        succeed(&lab, &format!("touch -d '{time}' /tmp/perf-$(cat pid).map"));
        collapse(&lab, "perf.data")
    });
    succeed(&lab, "rm /tmp/perf-$(cat pid).map");

    for stale in stale {
        assert!(!format!("{:?}", stale.stacks).contains("checksum"));
        assert!(
            stale.stderr.contains("not written while"),
            "{}",
            stale.stderr
        );
    }

    recording.assert_share(50.0, "named", |stack| {
        stack.contains("checksum") && stack.contains("_[j]")
    });
}

#[test]
fn a_cut_or_damaged_file_gives_what_it_has_and_never_panics() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    lab.build("chain", &[]);
    perf(&lab, "-N --per-thread --call-graph dwarf,1024 ./chain");
    let whole = std::fs::read(lab.path("perf.data")).unwrap();
    let samples = collapse(&lab, "perf.data").samples();

    std::fs::write(lab.path("cut"), &whole[..whole.len() / 2]).unwrap();
    let half = collapse(&lab, "cut");
    assert!((samples / 3..samples * 2 / 3).contains(&half.samples()));
    assert!(half.percent_with(CHAIN) > 80.0, "{:?}", half.stacks);
    let told = format!("is cut short, so only its first {} samples", half.samples());
    assert!(half.stderr.contains(&told), "{}", half.stderr);

    // The size of the data, which a perf that is killed never fills in.
    let data_end = [40, 48].map(|at| u64::from_le_bytes(whole[at..at + 8].try_into().unwrap()));
    let mut killed = whole[..(data_end[0] + data_end[1]) as usize].to_vec();
    killed[48..56].fill(0);
    std::fs::write(lab.path("killed"), killed).unwrap();
    assert_eq!(collapse(&lab, "killed").samples(), samples);

    let start = &whole[..8 << 10];
    let mut options = flame_profile::formats::ReadOptions::default();
    options.format = flame_profile::formats::Format::named("perf-data");
    let read =
        |bytes: &[u8]| flame_profile::formats::read(bytes, &options).map(|it| it.profile.total(0));
    assert!((0..400).all(|length| read(&start[..length]).is_err()));
    // Every field of the header and the first records, too short to hold a sample that needs names.
    for at in (0..1600).step_by(4) {
        let mut damaged = start[..1600].to_vec();
        damaged[at..at + 4].fill(0xff);
        assert!(read(&damaged).unwrap_or(0.0) <= samples as f64);
    }
}
