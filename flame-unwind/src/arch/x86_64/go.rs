//! Rules for Go, from the stack heights in its own table.

use std::ops::Range;

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::code;
use super::rule::{Rule, RuleKind};
use crate::Elf;
use crate::coverage::Coverage;
use crate::go::{Function, Table};

/// Where goroutines and threads start.
const ROOTS: [&str; 3] = ["runtime.goexit", "runtime.mstart", "runtime.rt0_go"];
/// These leave their stack for good: by the time of a sample, another thread may be running on it.
const ROOTS_ONCE_SWITCHED: [&str; 4] = [
    "runtime.mcall",
    "runtime.morestack",
    "runtime.clone",
    "gogo",
];
const PROLOGUE_INSTRUCTIONS: usize = 12;

pub(crate) fn cover(elf: &Elf<'_>, coverage: &mut Coverage) {
    let Some(table) = Table::find(elf) else {
        return;
    };
    // Ascending functions inside the code bound the work by the size of the file.
    let mut done_to = 0;
    for function in table.functions() {
        let extent = &function.extent;
        if extent.start < done_to || extent.is_empty() {
            continue;
        }
        done_to = extent.end;
        if elf.bytes_in(extent).len() as u64 == extent.end - extent.start {
            cover_function(elf, &function, coverage);
        }
    }
}

fn cover_function(elf: &Elf<'_>, function: &Function<'_>, coverage: &mut Coverage) {
    let heights = Vec::from_iter(function.stack_heights());
    let Some((last, _)) = heights.last() else {
        return;
    };
    let addresses = function.extent.start..last.end;
    let name = (function.is_assembly().then(|| function.name()).flatten()).unwrap_or_default();
    if ROOTS.contains(&name) {
        return coverage.add_uniform(addresses, Rule::of_kind(RuleKind::Root));
    }
    let instructions = || code::instructions(elf, addresses.clone());
    let saves_rbp =
        !function.is_assembly() || (instructions().take(PROLOGUE_INSTRUCTIONS)).any(stores_rbp);
    let rule_for = |height: i32| Rule {
        rbp_offset: if saves_rbp && height > 0 {
            -16
        } else {
            Rule::NOT_SAVED
        },
        ..Rule::stack_height(height.saturating_add(8))
    };
    let mut rows = Vec::from_iter(heights.iter().map(|(at, it)| (at.start, rule_for(*it))));

    if function.writes_stack_pointer()
        && let Some(switched) = on_other_stack(instructions(), &heights)
    {
        // `rbp` still points into the stack that was left.
        let (rule, end) = if ROOTS_ONCE_SWITCHED.contains(&name) {
            (Rule::of_kind(RuleKind::Root), addresses.end)
        } else {
            (Rule::FRAME_POINTER, switched.end)
        };
        let resumed = rows.iter().rfind(|(start, _)| *start <= end).copied();
        rows.retain(|(start, _)| !(switched.start..=end).contains(start));
        rows.push((switched.start, rule));
        rows.extend(resumed.map(|(_, rule)| (end, rule)));
        rows.sort_by_key(|(start, _)| *start);
    }
    coverage.add(addresses, rows);
}

/// From the first to the last change of `rsp` that `heights` does not tell of.
fn on_other_stack(
    instructions: impl Iterator<Item = Instruction>,
    heights: &[(Range<u64>, i32)],
) -> Option<Range<u64>> {
    let is_told = |end: &u64| (heights.binary_search_by_key(end, |(at, _)| at.start)).is_ok();
    let mut ends = instructions
        .filter(|it| it.op0_register() == Register::RSP && it.mnemonic() != Mnemonic::Cmp)
        .map(|it| it.next_ip())
        .filter(|end| !is_told(end));
    Some(ends.next()?..ends.last().unwrap_or(heights.last()?.0.end))
}

fn stores_rbp(instruction: Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Push => instruction.op0_register() == Register::RBP,
        Mnemonic::Mov => {
            instruction.op0_kind() == OpKind::Memory
                && instruction.memory_base() == Register::RSP
                && instruction.op1_register() == Register::RBP
        }
        _ => false,
    }
}
