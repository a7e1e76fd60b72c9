use super::*;
use crate::arch::registers::RSP;
use crate::arch::rule::{Rule, RuleKind};
use crate::arch::{code, plt};
use crate::table::{eh_frame, encode};
use crate::walk::find_rule;

fn loaded_library(name: &str) -> Vec<u8> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mut paths = maps.lines().filter_map(|line| line.split(' ').next_back());
    std::fs::read(paths.find(|path| path.contains(name)).unwrap()).unwrap()
}

/// The analysis may use `rbp` where the compiler used `rsp` or the reverse, and notes a saved
/// register until it is restored, where the compiler may note it longer.
fn contradicts(found: Rule, written: Rule) -> bool {
    let differ = |a, b| a != b && a != Rule::NOT_SAVED && b != Rule::NOT_SAVED;
    (found.cfa_register == written.cfa_register && found.cfa_offset != written.cfa_offset)
        || differ(found.rbp_offset, written.rbp_offset)
        || differ(found.rbx_offset, written.rbx_offset)
        || (found.cfa_register == RSP && found.cfa_offset == 8 && written.cfa_register != RSP)
}

#[test]
fn the_analysis_of_the_c_library_agrees_with_its_unwind_information() {
    let data = loaded_library("/libc.so");
    let elf = Elf::parse(&data).unwrap();
    let (mut written, mut found) = (Coverage::default(), Coverage::default());
    eh_frame::cover(&elf, &mut written);
    plt::cover(&elf, &mut found);
    cover(&elf, &mut found);
    let tables = [&found, &written].map(|coverage| encode::encode(&elf, coverage).unwrap());

    let (mut total, mut unknown, mut wrong) = (0, 0, Vec::new());
    for (function, _) in written.functions() {
        for instruction in code::instructions(&elf, function).filter(|it| !code::is_padding(it)) {
            let offset = elf.code_offset(instruction.ip()).unwrap();
            let [found, written] = (tables.each_ref())
                .map(|table| find_rule(&table[..], offset).unwrap_or(Rule::FRAME_POINTER));
            if written.kind == RuleKind::Offset {
                total += 1;
                if found == Rule::FRAME_POINTER {
                    unknown += 1;
                } else if contradicts(found, written) {
                    wrong.push(instruction.ip());
                }
            }
        }
    }

    println!(
        "{total} instructions, {unknown} unknown, {} wrong",
        wrong.len()
    );
    assert!(
        total > 100_000 && unknown * 100 < total * 3,
        "{unknown} of {total} unknown"
    );
    assert!(wrong.len() * 1000 < total, "wrong at {wrong:x?}");
}
