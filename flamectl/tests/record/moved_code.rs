//! Code that a program has moved from its file to anonymous memory.

use crate::lab::{Lab, wait_until};

const CHAIN: &str = "checkout;price";

/// `./in_program` moves its own code, and `./in_library` has its library do that.
fn build(lab: &Lab, linker: &str) {
    lab.build_with("cc", "moves_code.c", "in_program", &[linker]);
    lab.build_with(
        "cc",
        "moves_code.c",
        "libmoved.so",
        &["-shared", "-fPIC", linker],
    );
    lab.run(&[
        "cc",
        "-o",
        "in_library",
        "./libmoved.so",
        "-Wl,-rpath,$ORIGIN",
    ]);
}

#[test]
fn code_that_is_moved_while_it_is_recorded_keeps_its_names_and_callers() {
    let Some(lab) = Lab::open(&[]) else { return };
    build(&lab, "-fuse-ld=bfd");

    for program in ["./in_program", "./in_library"] {
        for sampler in ["--sampler=ebpf", "--sampler=perf"] {
            let recording = lab.record(&[sampler, "--", "env", "SECONDS=0.5", program]);

            recording.assert_whole_with(97.0, CHAIN);
        }
    }
}

#[test]
fn so_does_code_that_was_moved_before() {
    let Some(lab) = Lab::open(&["ld.lld"]) else {
        return;
    };
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        build(&lab, linker);
        for program in ["./in_program", "./in_library"] {
            let running = lab.start(&["env", "SECONDS=60", program]);
            wait_until("it has moved", || {
                std::fs::remove_file(lab.path("moved")).is_ok()
            });

            let recording = lab.record(&["--pid", &running.pid(), "-d", "400ms"]);

            recording.assert_whole_with(99.0, CHAIN);
        }
    }
}

#[test]
fn so_does_a_program_in_a_file_of_perf() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    build(&lab, "-fuse-ld=bfd");
    let perf = [
        "perf",
        "record",
        "-N",
        "-operf.data",
        "-e",
        "cpu-clock",
        "-F",
        "999",
        "--call-graph=dwarf",
    ];
    lab.run(&[&["env", "SECONDS=0.5"], &perf[..], &["./in_program"]].concat());

    let mut collapse = lab.command(crate::lab::FLAMECTL);
    collapse.args([
        "collapse",
        "perf.data",
        "--metric=samples",
        "-o",
        crate::lab::PROFILE,
    ]);

    lab.read(&collapse.output().unwrap())
        .assert_whole_with(97.0, CHAIN);
}

#[test]
fn other_code_in_the_place_of_a_closed_library_does_not_get_its_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    build(&lab, "-fuse-ld=bfd");
    lab.build("reuses_addresses", &[]);

    let recording = lab.record(&["--", "./reuses_addresses"]);

    assert_eq!(recording.count_with("checkout"), 0);
    assert!(recording.percent_with("[anonymous]_[j]") > 95.0);
}
