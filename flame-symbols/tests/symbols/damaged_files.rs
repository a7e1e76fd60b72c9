//! Building tables and naming code in damaged files never panics or hangs.

use std::process::Command;
use std::sync::LazyLock;

use flame_unwind::walk::FileOffset;
use flame_unwind::{Elf, table};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// Small programs, so that most damage hits something that is read.
static PROGRAMS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <stdio.h>\nint main(int n, char **v) { while (n--) puts(v[n]); }";
    std::fs::write(folder.path().join("a.c"), source).unwrap();
    let build = |flag| {
        let mut cc = Command::new("cc");
        cc.args(["a.c", "-O2", "-Wl,-z,noseparate-code,-z,norelro", flag]);
        assert!(cc.current_dir(&folder).status().unwrap().success());
        std::fs::read(folder.path().join("a.out")).unwrap()
    };
    ["-pie", "-no-pie", "-g", "-fno-asynchronous-unwind-tables"]
        .map(build)
        .into()
});

fn telling_word() -> impl Strategy<Value = u64> {
    prop_oneof![
        any::<u64>(),
        0..0x2000_u64,
        (0..64_u64).prop_map(|it| !it),
        Just(1 << 32)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_instruction_of_a_damaged_file_gets_an_answer(
        program in any::<Index>(),
        damage in prop::collection::vec((any::<Index>(), telling_word()), 1..60),
    ) {
        let mut bytes = program.get(&PROGRAMS).clone();
        let words = bytes.as_chunks_mut::<8>().0;
        for (place, word) in damage {
            *place.get_mut(words) = word.to_le_bytes();
        }
        let Ok(elf) = Elf::parse(&bytes) else { return Ok(()) };

        let _ = (table::build(&elf), elf.identity());
        let offsets = Vec::from_iter((0..bytes.len() as u64).step_by(5).map(FileOffset));
        let locations = crate::common::locate(&bytes, &offsets, &mut table::OnDemand::default()).unwrap();

        prop_assert_eq!(locations.len(), offsets.len());
        for (location, offset) in locations.iter().zip(&offsets) {
            prop_assert!(location.applies_to.contains(offset));
        }
    }
}
