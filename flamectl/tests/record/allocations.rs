//! `--mode alloc`, on programs with known allocations and against heaptrack.

use std::fs;
use std::process::Command;

use flame_profile::Profile;
use flame_sampler::{Error, Mode, Options, Sampler, Target};

use crate::go;
use crate::lab::{Lab, stderr, wait_until};
use crate::recording::{Recording, assert_near};

const JEMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2";
const TCMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libtcmalloc_minimal.so.4";
const MIMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libmimalloc.so.2";
/// For each function of `heap.c`: bytes, allocations, peak and leaked.
const KNOWN: [(&str, [u64; 4]); 10] = [
    ("before_main", [77, 1, 77, 77]),
    ("churn", [100_000, 1000, 0, 0]),
    ("zeroed", [3000, 10, 0, 0]),
    ("grown", [8176, 9, 0, 0]),
    ("aligned", [2140, 3, 0, 0]),
    ("refused", [55, 1, 55, 55]),
    ("leaky", [8638, 7, 8638, 8638]),
    ("spike", [4_000_000, 4, 4_000_000, 0]),
    ("in_thread", [96_000, 2000, 0, 0]),
    ("too_late", [3000, 1, 0, 3000]),
];

fn start(target: Target, sample_bytes: u32) -> Sampler {
    let mut options = Options::new(target, 999);
    options.mode = Mode::Alloc { sample_bytes };
    Sampler::start(options).unwrap()
}

/// All four columns of one run, where `record` would write one.
fn profile_of(command: Command, sample_bytes: u32) -> Profile {
    let sampler = start(Target::Spawned, sample_bytes);
    assert!(sampler.spawn(command).unwrap().wait().unwrap().success());
    let batch = sampler.stop().unwrap();
    assert_eq!(batch.stats.lost_samples, 0);
    batch.profile
}

fn columns_of(profile: &Profile, function: &str) -> [u64; 4] {
    let rows = Vec::from_iter(profile.rows().filter(|row| {
        let mut frames = profile.frames_leaf_first(row.stack);
        frames.any(|frame| profile.name(profile.frame(frame).function) == function)
    }));
    std::array::from_fn(|column| rows.iter().map(|row| row.values[column] as u64).sum())
}

#[track_caller]
fn assert_known(command: Command) {
    let profile = profile_of(command, 0);
    assert_eq!(KNOWN.map(|(it, _)| (it, columns_of(&profile, it))), KNOWN);
}

#[test]
fn glibc_is_exact_from_the_first_allocation() {
    let Some(lab) = Lab::open(&[]) else { return };
    for linking in ["-pie", "-static"] {
        lab.build("heap", &["-fno-builtin", linking]);
        assert_known(lab.command("./heap"));
    }
}

#[test]
fn musl_is_exact_from_the_first_allocation() {
    let Some(lab) = Lab::open(&["musl-gcc"]) else {
        return;
    };
    for linking in ["-pie", "-static"] {
        lab.build_with("musl-gcc", "heap.c", "heap", &["-fno-builtin", linking]);
        assert_known(lab.command("./heap"));
    }
}

#[test]
fn a_preloaded_allocator_is_exact_from_the_first_allocation() {
    let Some(lab) = Lab::open(&[JEMALLOC, TCMALLOC, MIMALLOC]) else {
        return;
    };
    lab.build("heap", &["-fno-builtin"]);
    for library in [JEMALLOC, TCMALLOC, MIMALLOC] {
        let mut command = lab.command("./heap");
        command.env("LD_PRELOAD", library);

        assert_known(command);
    }
}

#[test]
fn new_and_delete_count_once_with_each_allocator() {
    let Some(lab) = Lab::open(&["c++", JEMALLOC, TCMALLOC, MIMALLOC]) else {
        return;
    };
    for library in ["-lc", JEMALLOC, TCMALLOC, MIMALLOC] {
        lab.build_with("c++", "heap.cpp", "heap", &[library]);

        let profile = profile_of(lab.command("./heap"), 0);

        let found = columns_of(&profile, "objects");
        assert_eq!(found, [23_300, 301, 500, 500], "{library}");
    }
}

#[test]
fn a_program_may_leave_a_call_in_any_way_and_its_counts_stay_exact() {
    let Some(lab) = Lab::open(&["c++"]) else {
        return;
    };
    lab.build_with("c++", "escapes.cpp", "escapes", &["-fno-builtin"]);
    for (way, returns) in [
        ("exception", 0),
        ("longjmp", 0),
        ("pthread_exit", 0),
        ("coroutine", 20),
        ("moving_coroutine", 20),
        ("sigaltstack", 20),
        ("backtrace", 20),
    ] {
        let mut command = lab.command("./escapes");
        command.arg(way);

        let profile = profile_of(command, 0);

        let counts = |function| {
            let [bytes, allocations, _, leaked] = columns_of(&profile, function);
            [bytes, allocations, leaked]
        };
        assert_eq!(counts("meanwhile"), [600, 20, 0], "{way}");
        assert_eq!(counts("afterwards"), [140, 20, 140], "{way}");
        let is_own = |stack| {
            let leaf = profile.frames_leaf_first(stack).next().unwrap();
            profile.name(profile.frame(leaf).function) == "_rjem_malloc"
        };
        let own = profile.rows().filter(|row| is_own(row.stack));
        let bytes: f64 = own.map(|row| row.values[0]).sum();
        assert_eq!(bytes as u64, 100 * returns, "{way}");
    }
}

#[test]
fn a_call_that_throws_lends_nothing_to_the_next_from_its_place() {
    let Some(lab) = Lab::open(&["c++", JEMALLOC, TCMALLOC]) else {
        return;
    };
    for library in ["-lc", JEMALLOC, TCMALLOC] {
        let flags = ["-fno-builtin", "-foptimize-sibling-calls", library];
        lab.build_with("c++", "one_site.cpp", "one_site", &flags);

        let profile = profile_of(lab.command("./one_site"), 0);

        // The exceptions take memory too, and give it back.
        let [bytes, _, _, leaked] = columns_of(&profile, "site");
        let thrown = columns_of(&profile, "__cxa_allocate_exception")[0];
        assert_eq!([bytes - thrown, leaked], [4000; 2], "{library}");
    }
}

#[test]
fn the_rarer_ways_to_resize_and_free_count_once() {
    let Some(lab) = Lab::open(&[JEMALLOC, TCMALLOC, MIMALLOC]) else {
        return;
    };
    for library in ["-lc", JEMALLOC, TCMALLOC, MIMALLOC] {
        lab.build("resizes", &["-fno-builtin", library]);

        let profile = profile_of(lab.command("./resizes"), 0);

        let counts = |function| {
            let [bytes, allocations, _, leaked] = columns_of(&profile, function);
            [bytes, allocations, leaked]
        };
        assert_eq!(counts("with_reallocarray"), [3210, 3, 3000], "{library}");
        assert_eq!(counts("with_cfree"), [10, 1, 0], "{library}");
        if library == MIMALLOC {
            assert_eq!(counts("with_reallocf"), [3210, 3, 0]);
            assert_eq!(counts("with_reallocarr"), [3210, 3, 3000]);
        }
    }
}

#[test]
fn a_running_program_on_jemalloc_still_catches_bad_alloc() {
    let Some(lab) = Lab::open(&["c++", JEMALLOC]) else {
        return;
    };
    lab.build_with("c++", "escapes.cpp", "escapes", &["-fno-builtin", JEMALLOC]);
    let mut target = lab.start(&["./escapes", "bad_alloc", "go"]);
    wait_until("it has started", || lab.path("ready").exists());
    let sampler = start(Target::Process(target.0.id()), 0);

    fs::write(lab.path("go"), "").unwrap();

    assert!(target.0.wait().unwrap().success());
    let profile = sampler.stop().unwrap().profile;
    assert_eq!(columns_of(&profile, "afterwards")[..2], [140, 20]);
    assert!(profile.total(0) < 1e6, "a refused block was counted");
}

#[test]
fn goroutines_that_call_c_as_their_stacks_move_are_exact() {
    let Some(lab) = Lab::open(&[go::DEBIAN_GO]) else {
        return;
    };
    go::build(&lab, go::DEBIAN_GO, &["malloc.go"], &[]);

    let profile = profile_of(lab.command("./program"), 0);

    let [bytes, allocations, _, leaked] = columns_of(&profile, "in_c");
    assert_eq!([bytes, allocations, leaked], [20_000, 500, 0]);
}

#[test]
fn a_call_that_another_serves_counts_once_also_when_sampled() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("forwards", &["-fno-builtin", "-foptimize-sibling-calls"]);

    let exact = profile_of(lab.command("./forwards"), 0);
    let sampled = profile_of(lab.command("./forwards"), 400);

    assert_eq!(columns_of(&exact, "forwarded"), [500, 10, 500, 500]);
    assert_eq!(columns_of(&exact, "hidden")[..2], [200, 10]);
    let parted = [400_000, 4000, 400_000, 400_000];
    assert_eq!(columns_of(&exact, "parted"), parted);
    // 1,000 samples have a standard error of 2.7%.
    assert_near("bytes", columns_of(&sampled, "parted")[0], 400_000, 15.0);
}

#[test]
fn the_names_that_jemalloc_has_in_rust_are_probed() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("prefixed", &[]);

    let profile = profile_of(lab.command("./prefixed"), 0);

    assert_eq!(columns_of(&profile, "vectors"), [3009, 21, 200, 9]);
}

#[test]
fn sampling_a_running_process_estimates_small_blocks_and_misses_no_large_one() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("heap", &["-fno-builtin"]);
    let mut target = lab.start(&["./heap", "go"]);
    let bystander = lab.start(&["./heap", "never"]);
    let maps = |pid: String| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    wait_until("it has started", || maps(target.pid()).contains("[heap]"));
    wait_until("so has the other", || {
        maps(bystander.pid()).contains("[heap]")
    });
    let sampler = start(Target::Process(target.0.id()), 1000);

    // A breakpoint makes a private copy of its page of code.
    let has_breakpoints = |pid: String| {
        let pages = fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
        let mut mappings = pages.split(" r-xp ").skip(1);
        mappings.any(|it| {
            !it.split("Anonymous:")
                .nth(1)
                .unwrap()
                .trim()
                .starts_with("0 ")
        })
    };
    assert!(has_breakpoints(target.pid()) && !has_breakpoints(bystander.pid()));
    fs::write(lab.path("go"), "").unwrap();
    target.0.wait().unwrap();
    let batch = sampler.stop().unwrap();

    // 2,000 samples have a standard error of 2.1%.
    let [bytes, allocations, _, leaked] = columns_of(&batch.profile, "churn");
    assert_near("bytes", bytes, 2_000_000, 10.0);
    assert_near("allocations", allocations, 20_000, 10.0);
    assert_near("walks", batch.stats.samples, 2000, 10.0);
    assert_eq!(leaked, 0);
    assert_eq!(
        columns_of(&batch.profile, "spike"),
        [4_000_000, 4, 4_000_000, 0]
    );
}

#[test]
fn python_agrees_with_heaptrack() {
    let Some(lab) = Lab::without_compiler(&["heaptrack", "/usr/bin/python3"]) else {
        return;
    };
    let work = "import json; kept = [json.dumps({'n': list(range(n))}) for n in range(60)]";
    let python = ["/usr/bin/python3", "-Sc", work];
    let command = |words: &[&str]| {
        let mut command = lab.command(words[0]);
        command.args(&words[1..]);
        command.envs([("PYTHONMALLOC", "malloc"), ("PYTHONHASHSEED", "0")]);
        command
    };
    let output = command(&[&["heaptrack", "-o", "peer"], &python[..]].concat()).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let data = ["peer.zst", "peer.gz"]
        .into_iter()
        .find(|it| lab.path(it).exists());

    // Totals, as a starved recorder cuts some stacks short but still counts their blocks.
    let profile = profile_of(command(&python), 0);
    let [allocations, peak, leaked] = [1, 2, 3].map(|column| profile.total(column) as u64);
    let named = columns_of(&profile, "Py_BytesMain")[1];
    println!("{named} of {allocations} allocations under Py_BytesMain");
    assert!(named > allocations / 2, "{named} of {allocations}");

    for (cost, found) in [
        ("allocations", allocations),
        ("peak", peak),
        ("leaked", leaked),
    ] {
        let flags = [
            "--disable-builtin-suppressions",
            "--flamegraph-cost-type",
            cost,
            "-F",
            "folded",
        ];
        lab.run(&[&["heaptrack_print", data.unwrap()], &flags[..]].concat());
        let peer = Recording::new(&fs::read_to_string(lab.path("folded")).unwrap(), &output);
        // heaptrack brings in libstdc++, which sets memory aside as it is loaded.
        assert_near(cost, found, peer.count(|it| !it.contains("_dl_init")), 1.0);
    }
}

#[test]
fn record_writes_bytes_with_files_and_says_what_it_costs() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("heap", &["-fno-builtin", "-g"]);

    let recording = lab.record(&["--mode=alloc", "--files", "--", "./heap"]);

    let in_spike = |stack: &str| stack.contains(";spike (") && stack.contains("heap.c);malloc");
    assert_eq!(
        recording.count(in_spike),
        4_000_000,
        "{:?}",
        recording.stacks
    );
    for words in [
        "about 10 microseconds",
        "3.82 MiB at the peak",
        "nothing lost",
    ] {
        assert!(recording.stderr.contains(words), "{}", recording.stderr);
    }
}

#[test]
fn a_child_is_probed_late_and_the_warning_says_so() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("heap", &["-fno-builtin"]);
    let script =
        "./heap go & until grep -A12 'r-xp.*libc' /proc/$!/smaps | grep -q 'Anonymous: *[1-9]'
                  do sleep 1; done; sleep 3; : >go; wait";

    let recording = lab.record(&["--mode=alloc", "--no-inline", "--", "sh", "-c", script]);

    assert_eq!(recording.count_with("main;spike"), 4_000_000);
    assert!(recording.stderr.contains("first allocations are missing"));
}

#[test]
fn the_recorder_never_probes_itself() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    let mut options = Options::new(Target::Process(std::process::id()), 999);
    options.mode = Mode::Alloc { sample_bytes: 0 };
    assert!(matches!(
        Sampler::start(options),
        Err(Error::OwnAllocations(_))
    ));

    // The shell is the recorder's ancestor, and allocates in each round.
    let recording = lab.record_in_namespace(
        "{ $RECORD --mode=alloc --no-inline -d 300ms --pid $$ || :; : >ended; } &
         until [ -e ended ]; do set -- *; done",
    );

    assert!(recording.samples() > 0);
    assert_eq!(recording.count(|stack| stack.starts_with(";flame")), 0);
}

#[test]
fn running_processes_past_the_limit_are_counted() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("heap", &["-static", "-s"]);

    // With the shell they are 35. Having no symbols, they leave no probes to remove.
    let recording = lab.record_in_namespace(
        "sh -c 'for it in $(seq 34); do ./heap never & done; while :; do set -- *; done' &
         until [ $(cat /proc/[0-9]*/comm | grep -cx heap) = 34 ]; do sleep 0.1; done
         $RECORD --mode=alloc --no-inline -d 100ms --pid $!",
    );

    assert!(
        recording.stderr.contains("32 others had probes: 3;"),
        "{}",
        recording.stderr
    );
}

#[test]
fn what_cannot_be_probed_is_refused_with_the_cause() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("heap", &["-static", "-s"]);
    let stripped = lab.start(&["./heap", "never"]);

    for (flags, status, cause) in [
        (&["--all"][..], 2, "give one --pid"),
        (&["--sampler=perf", "--", "true"], 1, "only with eBPF"),
        (&["--pid", &stripped.pid()], 1, "not stripped"),
    ] {
        let output = lab
            .recorder(&["--mode=alloc"])
            .args(flags)
            .output()
            .unwrap();

        assert_eq!(output.status.code(), Some(status), "{}", stderr(&output));
        assert!(stderr(&output).contains(cause), "{}", stderr(&output));
    }
}
