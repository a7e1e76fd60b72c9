//! The gaps between the functions of a large program, most of which are never read.

use std::process::Command;

use flame_unwind::walk::{Rule, RuleKind, find_rule};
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

/// The rules after the first byte of `in_padding` and of `bare`.
fn rules(linking: &str) -> [Rule; 2] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), PROGRAM).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["a.s", "-Wl,-z,noexecstack", linking]);
    assert!(cc.current_dir(&folder).status().unwrap().success());
    let bytes = std::fs::read(folder.path().join("a.out")).unwrap();
    let elf = Elf::parse(&bytes).unwrap();
    let table = table::build(&elf).unwrap();
    ["in_padding", "bare"].map(|name| {
        let (offset, _) = elf.functions().find(|it| it.1 == name).unwrap();
        find_rule(&table[..], offset + 1).unwrap()
    })
}

#[test]
fn padding_is_not_read_but_an_aligned_function_is() {
    let [in_padding, bare] = rules("-pie");
    assert_eq!(in_padding, Rule::FRAME_POINTER);
    assert_eq!((bare.kind, bare.cfa_offset), (RuleKind::Offset, 16));
}

#[test]
fn a_static_program_is_read_in_full() {
    for linking in ["-static", "-static-pie"] {
        assert_eq!(rules(linking)[0].kind, RuleKind::Clone, "{linking}");
    }
}
