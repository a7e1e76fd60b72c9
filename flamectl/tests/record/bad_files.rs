//! Files that are private, forged, damaged or huge cost only their own names.

use std::fs::File;

use crate::lab::{Lab, source};
use crate::linking::{assert_chains, offset_names};
use crate::recording::Recording;

/// Where the file header says that the section headers are.
fn section_headers(bytes: &[u8]) -> usize {
    u64::from_le_bytes(bytes[0x28..0x30].try_into().unwrap()) as usize
}

/// Runs `./chain` and then an intact copy, which must keep its names.
fn record_beside_intact(lab: &Lab, damage: impl FnOnce()) -> Recording {
    lab.build("chain", &[]);
    lab.run(&["cp", "chain", "intact"]);
    damage();

    let output = lab
        .recorder(&["--no-inline", "--", "sh", "-c", "./chain; ./intact"])
        .output()
        .unwrap();

    assert_chains(&lab.read(&output).of_process("intact"), str::to_owned);
    let recording = lab.read(&output).of_process("chain");
    assert!(recording.samples() >= 200, "{}", recording.stderr);
    recording
}

#[test]
fn a_private_program_is_named_by_a_helper_that_runs_as_nobody() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("chain", &[]);
    lab.run(&["chmod", "0700", "chain"]);
    let script = "./chain; for child in $(cat /proc/$PPID/task/*/children); do
                      if grep -q flame-parser /proc/$child/comm; then cat /proc/$child/status; fi
                  done";

    let recording = lab.record(&["--no-inline", "--", "sh", "-c", script]);

    for line in [
        "Uid:\t65534\t65534\t65534",
        "CapEff:\t0000000000000000",
        "NoNewPrivs:\t1",
    ] {
        assert!(recording.stdout.contains(line), "{}", recording.stdout);
    }
    assert_chains(&recording.of_process("chain"), str::to_owned);
}

#[test]
fn a_forged_build_id_gets_neither_the_table_nor_the_names_of_libc() {
    let Some(lab) = Lab::open(&[]) else { return };
    let libc = lab.run(&["cc", "-print-file-name=libc.so.6"]);
    let notes = lab.run(&["readelf", "--notes", libc.trim()]);
    let id = notes
        .split_once("Build ID: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    lab.build("chain", &[&format!("-Wl,--build-id=0x{id}")]);
    let names = offset_names(&lab);
    lab.run(&["strip", "chain"]);

    let recording = lab.record(&["--no-inline", "--", "./chain"]);

    assert_chains(&recording, &names);
    recording.assert_whole_with(30.0, &format!("{};__libc_start_main", names("_start")));
}

#[test]
fn a_program_cut_off_in_its_section_headers_is_still_walked() {
    let Some(lab) = Lab::open(&[]) else { return };
    let cut = || {
        lab.rewrite("chain", |bytes| {
            bytes.truncate(section_headers(bytes) + 100)
        })
    };

    record_beside_intact(&lab, cut).assert_whole(98.0);
}

#[test]
fn a_program_with_garbage_for_section_headers_is_still_walked() {
    let Some(lab) = Lab::open(&[]) else { return };
    let overwrite = |bytes: &mut Vec<u8>| {
        let start = section_headers(bytes);
        bytes[start..].fill(0xee);
    };

    record_beside_intact(&lab, || lab.rewrite("chain", overwrite)).assert_whole(98.0);
}

#[test]
fn a_huge_private_program_is_still_walked() {
    let Some(lab) = Lab::open(&[]) else { return };
    let grow = || {
        let file = File::options().write(true).open(lab.path("chain")).unwrap();
        file.set_len(64 << 30).unwrap();
        lab.run(&["chmod", "0700", "chain"]);
    };

    record_beside_intact(&lab, grow).assert_whole(98.0);
}

#[test]
fn a_library_truncated_again_and_again_while_it_is_read_costs_only_its_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    let library = ["-shared", "-fPIC", "-g", "-Dmain=library_main"];
    lab.build_with("cc", "chain.c", "libchain.so", &library);
    lab.run(&["cc", &source("shrinker.c"), "-o", "shrinker", "-pthread"]);
    lab.build("chain", &[]);

    let recording = lab.record(&["--", "sh", "-c", "./shrinker; ./chain"]);

    let in_library = recording.count(|it| it.starts_with(";shrinker;") && it.contains("inner"))
        + recording.count(|it| it.contains("[libchain.so"));
    assert!(in_library >= 100, "{}", recording.stderr);
    recording
        .of_process("chain")
        .assert_whole_with(96.0, "outer;middle;inner");
}
