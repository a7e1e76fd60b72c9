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
    let at = |name, address| {
        let (path, line) = function.place(address).unwrap_or_default();
        Function {
            name: readable(name),
            file: path.rsplit('/').next().unwrap_or_default().into(),
            line,
        }
    };
    let mut functions = Vec::new();
    let mut running = address;
    for (inlined, call_site) in function.inlined_calls(address).unwrap_or_default() {
        functions.push(at(inlined, running));
        running = call_site;
    }
    functions.push(at(name, running));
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
