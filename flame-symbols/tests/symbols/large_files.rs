//! The gaps between the functions of a large program, most of which are never read.

use std::process::Command;

use flame_unwind::arch::rule::{Rule, RuleKind};
use flame_unwind::walk::{FileOffset, find_rule};
use flame_unwind::{Elf, table};

/// `in_padding` is like the middle of glibc's `clone`. Only it and `bare` lack unwind information.
const PROGRAM: &str = r"
    .macro function name
    .globl \name; .type \name, @function; \name:
    .endm
    .text; .p2align 4
    function main; .cfi_startproc; .fill 5 << 20, 1, 0x90; ret; .cfi_endproc
    function in_padding; syscall; ret
    .p2align 4
    function described; .cfi_startproc; ret; .cfi_endproc
    .p2align 4
    function bare; push %rbx; pop %rbx; ret
";

fn assemble(source: &str, linking: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["a.s", "-Wl,-z,noexecstack", linking]);
    assert!(cc.current_dir(&folder).status().unwrap().success());
    std::fs::read(folder.path().join("a.out")).unwrap()
}

/// The rules after the first byte of two functions.
fn rules(source: &str, linking: &str, functions: [&str; 2]) -> [Rule; 2] {
    let bytes = assemble(source, linking);
    let elf = Elf::parse(&bytes).unwrap();
    let table = table::build(&elf).unwrap();
    functions.map(|name| {
        let (offset, _) = elf.functions().find(|it| it.1 == name).unwrap();
        find_rule(&table[..], FileOffset(offset.0 + 1)).unwrap()
    })
}

#[test]
fn padding_is_not_read_but_an_aligned_function_is() {
    let [in_padding, bare] = rules(PROGRAM, "-pie", ["in_padding", "bare"]);
    assert_eq!(in_padding, Rule::FRAME_POINTER);
    assert_eq!((bare.kind, bare.cfa_offset), (RuleKind::Offset, 16));
}

#[test]
fn a_static_program_is_read_in_full() {
    for linking in ["-static", "-static-pie"] {
        let [in_padding, _] = rules(PROGRAM, linking, ["in_padding", "bare"]);
        assert_eq!(in_padding.kind, RuleKind::Clone, "{linking}");
    }
}

#[test]
fn only_the_short_gaps_of_a_huge_program_are_followed() {
    let source = format!(
        "{PROGRAM}; .p2align 4; .cfi_startproc; ret; .cfi_endproc; .p2align 4
         function in_long_gap; push %rbx; pop %rbx; ret; .fill 60 << 20, 1, 0xcc\n"
    );
    let [in_long_gap, bare] = rules(&source, "-pie", ["in_long_gap", "bare"]);
    assert_eq!(in_long_gap, Rule::FRAME_POINTER);
    assert_eq!((bare.kind, bare.cfa_offset), (RuleKind::Offset, 16));
}

#[test]
fn naming_does_not_follow_the_code_that_the_table_has_followed() {
    let mut bytes = assemble(PROGRAM, "-pie");
    let elf = Elf::parse(&bytes).unwrap();
    let (bare, _) = elf.functions().find(|it| it.1 == "bare").unwrap();
    let (_, mut analysis) = table::build_in_steps(&elf, || ()).unwrap();

    // Followed again, the function would end at once.
    bytes[bare.0 as usize] = 0xc3;
    let found = crate::common::locate(&bytes, &[FileOffset(bare.0 + 1)], &mut analysis).unwrap();

    assert_eq!(found[0].functions[0].name, "bare");
    assert_eq!(found[0].applies_to, bare..FileOffset(bare.0 + 3));
}
