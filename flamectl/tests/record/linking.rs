//! The ways in which C libraries, compilers and linkers lay out a program.

use std::collections::BTreeSet;

use crate::lab::Lab;
use crate::recording::Recording;

const NO_TABLES: [&str; 2] = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];

/// The frames below the process name, without the kernel's.
fn user_frames(stack: &str) -> Vec<&str> {
    let frames = stack.split(';').skip(2);
    Vec::from_iter(frames.filter(|frame| !frame.is_empty() && !frame.ends_with("_[k]")))
}

/// Checks both threads of `chain.c`, whose C library puts up to three frames above them.
#[track_caller]
pub fn assert_chains(recording: &Recording, name_of: impl Fn(&str) -> String) {
    let chain = |first| [first, "outer", "middle", "inner"].map(&name_of).join(";");
    let (main, worker) = (chain("main"), chain("worker"));
    recording.assert_whole(98.0);
    recording.assert_share(96.0, "with a known chain", |stack| {
        let frames = user_frames(stack);
        let has = |chain: &str, depth: usize| {
            (frames.get(depth..depth + 4)).is_some_and(|found| found.join(";") == chain)
        };
        let is_main =
            frames.first() == Some(&&*name_of("_start")) && (has(&main, 2) || has(&main, 3));
        !stack.contains("[truncated]") && (is_main || has(&worker, 2))
    });
    assert!(recording.percent_with(&main) > 30.0 && recording.percent_with(&worker) > 30.0);
}

fn check_chains(compiler: &str, flags: &[&str], needs: &[&str]) {
    let Some(lab) = Lab::open(&[needs, &[compiler]].concat()) else {
        return;
    };
    lab.build_with(compiler, "chain.c", "chain", flags);

    assert_chains(
        &lab.record(&["--no-inline", "--", "./chain"]),
        str::to_owned,
    );
}

/// What the functions of `./chain` are called once it is stripped.
pub fn offset_names(lab: &Lab) -> impl Fn(&str) -> String + use<> {
    let symbols = lab.run(&["nm", "chain"]);
    move |name| {
        let line = symbols.lines().find(|it| it.ends_with(&format!(" {name}")));
        let address = u64::from_str_radix(&line.unwrap()[..16], 16).unwrap();
        format!("[chain+{address:#x}]")
    }
}

fn check_stripped(compiler: &str, flags: &[&str], damage: fn(&mut [u8])) {
    let Some(lab) = Lab::open(&[compiler]) else {
        return;
    };
    lab.build_with(compiler, "chain.c", "chain", flags);
    let names = offset_names(&lab);
    lab.run(&["strip", "chain"]);
    lab.rewrite("chain", |bytes| damage(bytes));

    assert_chains(&lab.record(&["--no-inline", "--", "./chain"]), names);
}

#[test]
fn static_programs_are_whole() {
    check_chains("cc", &["-static"], &[]);
    check_chains("cc", &["-static-pie"], &[]);
}

#[test]
fn programs_at_a_fixed_address_are_whole() {
    check_chains("cc", &["-no-pie"], &[]);
}

#[test]
fn programs_from_lld_and_mold_are_whole() {
    check_chains("cc", &["-fuse-ld=lld"], &["ld.lld"]);
    check_chains("cc", &["-fuse-ld=mold"], &["ld.mold"]);
}

#[test]
fn programs_on_musl_are_whole() {
    check_chains("musl-gcc", &[], &[]);
    check_chains("musl-gcc", &["-static"], &[]);
}

#[test]
fn stripped_code_is_called_by_its_own_address() {
    check_stripped("cc", &[], |_| ());
}

#[test]
fn a_stripped_program_without_any_unwind_information_is_whole() {
    check_stripped("musl-gcc", &[&NO_TABLES[..], &["-static"]].concat(), |_| ());
}

#[test]
fn a_program_without_section_headers_is_whole() {
    check_stripped("cc", &[], |bytes| {
        // e_shoff, then e_shnum and e_shstrndx.
        bytes[0x28..0x30].fill(0);
        bytes[0x3c..0x40].fill(0);
    });
}

fn check_frames(compiler: &str, flags: &[&str]) -> Option<Recording> {
    let lab = Lab::open(&[compiler])?;
    lab.build_with(compiler, "frames.c", "frames", flags);

    let recording = lab.record(&["--no-inline", "--", "./frames"]);

    let recording = recording.between_start_and_exit();
    recording.assert_share(98.0, "from main through the handler", |stack| {
        let mut frames = user_frames(stack).into_iter();
        let chain = ["_start", "main", "raise", "handler", "compare", "leaf"];
        chain.iter().all(|name| frames.any(|frame| frame == *name))
    });
    assert!(recording.percent_with("compare;with_switch;realigned;with_alloca;leaf") > 15.0);
    Some(recording)
}

#[test]
fn realigned_stacks_and_alloca_are_walked() {
    if let Some(recording) = check_frames("cc", &["-DBOTH"]) {
        assert!(recording.percent_with("compare;with_both;leaf") > 15.0);
    }
}

#[test]
fn hard_frames_are_walked_without_unwind_information() {
    check_frames("cc", &NO_TABLES);
    check_frames("musl-gcc", &NO_TABLES);
    check_frames("musl-gcc", &[&NO_TABLES[..], &["-static"]].concat());
}

#[test]
fn the_assembly_of_libgmp_is_walked() {
    let Some(lab) = Lab::open(&["/usr/include/x86_64-linux-gnu/gmp.h"]) else {
        return;
    };
    lab.build("bignum", &["-lgmp"]);

    let recording = lab.record(&["--no-inline", "--", "./bignum"]);

    recording.assert_whole(98.0);
    recording.assert_whole_with(95.0, "main;multiply;__gmpz_mul");
}

#[test]
fn the_plt_of_every_linker_is_walked_and_named() {
    let Some(lab) = Lab::open(&["ld.lld", "ld.mold"]) else {
        return;
    };
    for flags in [
        &["-fuse-ld=bfd"][..],
        &["-fcf-protection", "-Wl,-z,ibtplt"],
        &["-fuse-ld=lld"],
        &["-fuse-ld=mold"],
        &["-static"],
    ] {
        lab.build("stubs", &[flags, &["-fno-builtin"]].concat());

        let recording = lab.record(&[
            "--event=page-faults",
            "--period=7",
            "--no-inline",
            "--",
            "./stubs",
        ]);

        recording.assert_whole(98.0);
        // Linked statically, `strlen` is among the unmapped code, and may fault too.
        let share = if flags == ["-static"] { 30.0 } else { 90.0 };
        recording.assert_whole_with(share, "main;through_plt;strlen@plt");
    }
}

#[test]
fn the_vdso_is_walked_and_named() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("vdso", &[]);

    let recording = lab.record(&["--no-inline", "--", "./vdso"]);

    recording.assert_whole(98.0);
    recording.assert_whole_with(95.0, "main;into_vdso");
    recording.assert_whole_with(60.0, "into_vdso;clock_gettime;__vdso_clock_gettime");
    recording.assert_whole_with(95.0, "_start;__libc_start_main");
}

#[test]
fn cpp_names_are_demangled_without_arguments() {
    let Some(lab) = Lab::open(&["c++"]) else {
        return;
    };
    for flags in [&[][..], &["-g"]] {
        lab.build_with("c++", "shop.cpp", "shop", flags);

        let chain = "main;shop::Cart::operator();shop::Cart::add<int>";
        lab.record(&["--", "./shop"]).assert_whole_with(95.0, chain);
    }
}

/// The chains of the program's own functions that hold at least 2% of the whole stacks.
fn common_chains(stacks: impl Iterator<Item = (Vec<String>, u64)>, own: &str) -> BTreeSet<String> {
    let mut chains = std::collections::BTreeMap::<String, u64>::new();
    for (frames, samples) in stacks {
        // Names inside the C library depend on which alias a tool picks; its depth does not.
        let end = frames
            .iter()
            .rposition(|it| own.contains(&format!(" {it}\n")));
        let frames = frames[..end.map_or(0, |end| end + 1)].iter();
        let frames = frames.map(|it| {
            if own.contains(&format!(" {it}\n")) {
                it
            } else {
                "libc"
            }
        });
        *chains.entry(Vec::from_iter(frames).join(";")).or_default() += samples;
    }
    let total: u64 = chains.values().sum();
    chains.retain(|_, samples| *samples * 50 >= total);
    chains.into_keys().collect()
}

#[test]
fn call_chains_are_those_that_perf_finds() {
    let Some(lab) = Lab::open(&["perf"]) else {
        return;
    };
    for (program, flags) in [("chain", &[][..]), ("frames", &["-DBOTH"])] {
        lab.build(program, flags);
        let (own, path) = (
            lab.run(&["nm", "--defined-only", program]),
            format!("./{program}"),
        );
        let perf = "perf record -o perf.data -q -N --no-bpf-event -e cpu-clock -F 999 --call-graph dwarf,16384";
        lab.run(&Vec::from_iter(perf.split(' ').chain([&*path])));
        let script = lab.run(&["perf", "script", "--no-inline", "-F", "ip,sym"]);
        let theirs = script.split("\n\n").map(|sample| {
            let names = sample.lines().filter_map(|it| it.split_whitespace().nth(1));
            (Vec::from_iter(names.rev().map(String::from)), 1)
        });
        let is_root = |frame: &String| frame == "_start" || frame.contains("clone");
        let theirs = theirs.filter(|(frames, _)| frames.first().is_some_and(is_root));

        let recording = lab.record(&["--no-inline", "--", &path]);

        let ours = recording.stacks.iter().map(|(stack, samples)| {
            (
                Vec::from_iter(user_frames(stack).into_iter().map(String::from)),
                *samples,
            )
        });
        let (ours, theirs) = (common_chains(ours, &own), common_chains(theirs, &own));
        println!(
            "{program}: {} chains of ours, {} of perf's",
            ours.len(),
            theirs.len()
        );
        assert!(
            !theirs.is_empty() && theirs.is_subset(&ours),
            "{theirs:#?} against {ours:#?}"
        );
    }
}
