//! Which of a service's functions are the user's, in a language with a runtime.

use super::calls::{Calls, Function, Node};
use crate::sides::Author;

/// A service is written in such a language once so much of it runs below its frames.
const MANAGED_SHARE: f64 = 0.5;

/// With less of that below the user's code, the program is itself a package or a tool of the language.
const USERS_SHARE: f64 = 0.05;

/// The languages' names for the top level of a file.
const TOP_LEVELS: &[&str] = &["<module> ", "<main> ", "<top (required)> ", "{main} "];

/// A top level that does less of its work itself only starts the program.
const LAUNCHERS_SHARE: f64 = 0.02;

/// Sets the runtime and the libraries apart, as far as that leaves a function to blame.
pub(super) fn find_users_code(calls: &mut Calls<'_>) {
    if !calls.functions.iter().any(|it| it.origin.is_managed()) {
        return;
    }
    for launcher in launchers(calls) {
        calls.functions[launcher].author = Author::Language;
    }
    let below = |author: Author| {
        let is_its = |it: &Function| it.origin.is_managed() && it.author <= author;
        let stacks =
            calls.below(|node| node.function.is_some_and(|it| is_its(&calls.functions[it])));
        size(calls.weights(&stacks))
    };
    let managed = below(Author::Language);
    let has_native_code = managed < MANAGED_SHARE * size(calls.weights(&calls.all()));
    let nearest = [Author::User, Author::Package]
        .into_iter()
        .find(|&it| below(it) >= USERS_SHARE * managed);
    for function in &mut calls.functions {
        function.is_users &= match function.origin.is_managed() {
            true => function.author <= nearest.unwrap_or(Author::Language),
            false => has_native_code,
        };
    }
}

/// They are in every stack, and would take the blame for a whole framework.
fn launchers(calls: &Calls<'_>) -> Vec<usize> {
    let managed = |node: &Node| {
        node.function
            .filter(|&it| calls.functions[it].origin.is_managed())
    };
    let top_level = |node: &Node| {
        let name = calls.sides.tree.name(node.source);
        managed(node).filter(|_| TOP_LEVELS.iter().any(|it| name.starts_with(it)))
    };
    let all = calls.all();
    let (own, totals) = (
        calls.sums_by(&all, &calls.innermost(managed)),
        calls.totals(&all, top_level),
    );
    Vec::from_iter((0..own.len()).filter(|&it| size(own[it]) < LAUNCHERS_SHARE * size(totals[it])))
}

fn size([before, after]: [f64; 2]) -> f64 {
    before + after
}
