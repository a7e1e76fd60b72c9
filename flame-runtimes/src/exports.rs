//! Finding a runtime's functions and variables in a file that may be stripped.

use std::ops::Range;

use flame_unwind::Elf;
use flame_unwind::arch::code::jumps;
use flame_unwind::table::OnDemand;
use object::{Object, ObjectSymbol};

/// The addresses of each of these symbols that the file defines.
pub(crate) fn extents_of<const N: usize>(
    elf: &Elf<'_>,
    names: [&str; N],
) -> [Option<Range<u64>>; N] {
    let symbols = match elf.object.dynamic_symbols().nth(1) {
        Some(_) => elf.object.dynamic_symbols(),
        None => elf.object.symbols(),
    };
    let mut found = [const { None }; _];
    for symbol in symbols.filter(ObjectSymbol::is_definition) {
        let name = symbol.name_bytes().unwrap_or_default();
        if let Some(index) = names.iter().position(|wanted| wanted.as_bytes() == name) {
            found[index] = Some(symbol.address()..symbol.address().saturating_add(symbol.size()));
        }
    }
    found
}

/// From the start of the file's first code to the end of its last.
pub(crate) fn all_code(elf: &Elf<'_>) -> Option<[u64; 2]> {
    let code = Vec::from_iter(elf.code_placement().map(|(addresses, _)| addresses));
    Some([code.first()?.start, code.last()?.end])
}

/// The rarely run code that the compiler has moved out of `function` and left without a symbol, and
/// then the function itself.
pub(crate) fn with_cold_part(elf: &Elf<'_>, function: Range<u64>) -> [[u64; 2]; 2] {
    let away = jumps(elf, function.clone())
        .find(|(to, has_condition)| *has_condition && !function.contains(to));
    let cold = away.and_then(|(target, _)| OnDemand::default().piece_at(elf, target));
    [cold.map_or(0..0, |it| it.addresses), function].map(|it| [it.start, it.end])
}
