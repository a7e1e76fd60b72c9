//! Names of Go code, from the runtime's own table.

use flame_unwind::Piece;
use flame_unwind::go::Table;

use super::location::{Found, Function};

pub(super) fn find(table: &Table<'_>, address: u64, with_source: bool) -> Option<Found> {
    let function = table.function_at(address)?;
    let addresses = function.extent.start..function.stack_heights().last()?.0.end;
    let name = function.name().filter(|_| addresses.contains(&address))?;
    if !with_source {
        return Some(Found::of(Piece::whole(addresses), Some(readable(name))));
    }
    let at = |name, start_line, address| {
        let (path, line) = function.place(address).unwrap_or_default();
        Function {
            name: readable(name),
            file: path.into(),
            line,
            start_line,
        }
    };
    let mut functions = Vec::new();
    let mut running = address;
    for call in function.inlined_calls(address).unwrap_or_default() {
        functions.push(at(call.name, call.start_line, running));
        running = call.site;
    }
    functions.push(at(name, function.start_line(), running));
    functions.reverse();
    Some(Found {
        start: addresses.start,
        applies_to: address..address + 1,
        functions,
    })
}

/// Type arguments become `[...]`, as in Go's own stack traces.
fn readable(name: &str) -> String {
    match (name.split_once('['), name.rsplit_once(']')) {
        (Some((before, _)), Some((_, after))) => format!("{before}[...]{after}"),
        _ => name.into(),
    }
}
