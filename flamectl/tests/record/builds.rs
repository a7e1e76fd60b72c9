//! The builds of modules, and the fingerprints that find a function without a name in the next one.

use std::collections::{BTreeMap, BTreeSet};

use flame_profile::{Profile, label};
use flame_sampler::Backend;

use crate::lab::{Lab, source};
use crate::services::{sample, values};

/// The sampled functions of a stripped copy of `program`, by the names that `program` has for them.
/// Each comes with its address and fingerprint.
fn fingerprints(lab: &Lab, program: &str) -> BTreeMap<String, (u64, u32)> {
    let symbols = lab.run(&["nm", "--demangle", "--defined-only", program]);
    let symbols = BTreeMap::from_iter(symbols.lines().map(|line| {
        let address = u64::from_str_radix(&line[..16], 16).unwrap();
        (address, line[19..].to_owned())
    }));
    lab.run(&["strip", "-o", "stripped", program]);
    let profile = sample(lab, Backend::Ebpf, &["./stripped"]);
    let unnamed = profile.frame_table().filter_map(|frame| {
        let name = profile.name(frame.function).strip_prefix("[stripped+0x");
        let Some(address) = name.and_then(|it| it.strip_suffix(']')) else {
            let is_unnamed = profile.name(frame.function).starts_with('[');
            assert!(is_unnamed || frame.fingerprint == 0);
            return None;
        };
        let address = u64::from_str_radix(address, 16).unwrap();
        assert_ne!(frame.fingerprint, 0);
        Some((symbols.get(&address)?.clone(), (address, frame.fingerprint)))
    });
    unnamed.collect()
}

#[track_caller]
fn assert_matched(lab: &Lab, kept: &[&str], changed: &str) {
    let [old, new] = ["old", "new"].map(|program| fingerprints(lab, program));
    for function in kept {
        let (old, new) = (old[*function], new[*function]);
        assert!(
            old.0 != new.0 && old.1 == new.1,
            "{function}: {old:x?} {new:x?}"
        );
    }
    assert_ne!(old[changed].1, new[changed].1);
    let all = kept.iter().chain([&changed]).map(|it| new[*it].1);
    assert_eq!(BTreeSet::from_iter(all).len(), kept.len() + 1);
}

#[test]
fn unchanged_c_functions_keep_their_fingerprints_when_every_address_moves() {
    let Some(lab) = Lab::open(&["nm", "strip"]) else {
        return;
    };
    for linking in [["-fpie", "-pie"], ["-fno-pie", "-no-pie"]] {
        for (program, change) in [("old", "-DPLAIN"), ("new", "-DSHIFT")] {
            lab.build_with(
                "cc",
                "shifted.c",
                program,
                &[linking[0], linking[1], change],
            );
        }
        assert_matched(&lab, &["leaf", "calls", "divides"], "changed");
    }
}

#[test]
fn unchanged_rust_functions_keep_their_fingerprints_when_every_address_moves() {
    let Some(lab) = Lab::open(&["rustc", "nm", "strip"]) else {
        return;
    };
    for (program, change) in [("old", "--cfg=plain"), ("new", "--cfg=shift")] {
        lab.run(&[
            "rustc",
            "--edition=2024",
            "-O",
            change,
            "-o",
            program,
            &source("shifted.rs"),
        ]);
    }
    assert_matched(
        &lab,
        &["shifted::gathers", "std::rt::lang_start_internal"],
        "shifted::changed",
    );
}

/// That of the executable's frames, and the label.
fn builds(profile: &Profile) -> [String; 2] {
    let frames = profile.frame_table();
    let own = frames.filter(|it| profile.name(it.module) == "shifted");
    let own = BTreeSet::from_iter(own.map(|it| profile.name(it.build)));
    [own, values(profile, "shifted", label::BUILD)].map(|mut found| {
        // The executable is not mapped yet in the first moments of `execve`.
        found.remove("");
        assert_eq!(found.len(), 1, "{found:?}");
        found.pop_first().unwrap().into()
    })
}

#[test]
fn a_build_is_the_linkers_id_or_else_follows_the_content() {
    let Some(lab) = Lab::open(&[]) else { return };
    let builds_with = |flags: &[&str]| {
        lab.build("shifted", flags);
        builds(&sample(&lab, Backend::Ebpf, &["./shifted"]))
    };
    let id = "0123456789abcdef0123456789abcdef01234567";
    assert_eq!(
        builds_with(&[&format!("-Wl,--build-id=0x{id}")]),
        [id, &id[..12]]
    );

    let [first, again, next] =
        ["-DPLAIN", "-DPLAIN", "-DSHIFT"].map(|it| builds_with(&["-Wl,--build-id=none", it]));
    assert!(first == again && first[1] != next[1] && first[0].starts_with(&first[1]));
}
