//! What is worked out on demand agrees with the whole table.

use std::path::PathBuf;

use flame_unwind::Elf;
use flame_unwind::arch::rule::Rule;
use flame_unwind::table::{self, OnDemand};
use flame_unwind::walk::{FileOffset, find_rule};

/// The C library and the loader, which have hand-written code and gaps in their unwind information.
fn libraries() -> Vec<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths = code.filter_map(|line| line.split_whitespace().nth(5));
    let found = Vec::from_iter(
        paths
            .filter(|it| it.contains("/libc.") || it.contains("/ld-"))
            .map(PathBuf::from),
    );
    assert!(!found.is_empty());
    found
}

fn code_offsets(elf: &Elf, bytes: &[u8], step: usize) -> Vec<FileOffset> {
    let offsets = (0..bytes.len() as u64).step_by(step).map(FileOffset);
    offsets
        .filter(|it| elf.code_address(*it).is_some())
        .collect()
}

#[test]
fn rules_are_those_of_the_whole_table() {
    for path in libraries() {
        let bytes = std::fs::read(&path).unwrap();
        let elf = Elf::parse(&bytes).unwrap();
        let whole = table::build(&elf).unwrap();
        let words = |rule: Option<Rule>| rule.unwrap_or(Rule::FRAME_POINTER).to_words();
        // A fresh start every few bytes, so that gaps are analysed on their own.
        for offsets in code_offsets(&elf, &bytes, 13).chunks(100) {
            let mut rules = OnDemand::default();
            for &offset in offsets {
                let (found, wanted) = (rules.rule_at(&elf, offset), find_rule(&whole[..], offset));
                assert_eq!(words(found), words(wanted), "{path:?} at {offset:x?}");
            }
        }
    }
}

#[test]
fn names_are_those_after_the_whole_table() {
    for path in libraries() {
        let bytes = std::fs::read(&path).unwrap();
        let elf = Elf::parse(&bytes).unwrap();
        let offsets = code_offsets(&elf, &bytes, 97);
        let (_, mut whole) = table::build_in_steps(&elf, || ()).unwrap();
        let wanted = crate::common::locate(&bytes, &offsets, &mut whole).unwrap();

        let found = crate::common::locate(&bytes, &offsets, &mut OnDemand::default()).unwrap();

        assert!(found.iter().any(|it| !it.functions.is_empty()));
        for (found, wanted) in found.iter().zip(&wanted) {
            assert_eq!(found, wanted, "{path:?}");
        }
    }
}
