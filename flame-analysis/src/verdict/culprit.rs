//! Saying which call is blamed, and where it is called from.

use flame_profile::printable;

use super::report::{Culprit, Unnamed};
use crate::sides::{Author, Origin, Sides, explaining_callers, function_at};

/// `parts` are the nodes of one function, each with its part in the change.
pub(super) fn culprit_at(
    sides: &Sides,
    parts: Vec<(usize, f64)>,
    [before, after]: [f64; 2],
    (origin, author): (Origin, Author),
) -> Option<Culprit> {
    let &(shown, _) = parts.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let is_named = |&node: &usize| {
        let code = sides.code_at(node);
        code.unnamed.is_none() && code.origin != Origin::Marker
    };
    let mut callers = sides.tree.ancestry(shown).skip(1).filter(is_named);
    let caller = callers.find(|&it| match (origin, sides.code_at(it)) {
        (Origin::System, _) => true,
        (Origin::Script | Origin::Jit, it) => it.origin.is_managed() && it.author <= author,
        (_, it) => it.origin != Origin::System,
    });
    let code = sides.code_at(shown);
    Some(Culprit {
        function: function_at(&sides.tree, shown).into(),
        caller: caller.map(|it| function_at(&sides.tree, it).into()),
        path: explaining_callers(&sides.tree, parts),
        before,
        after,
        is_own_code: false,
        unnamed: (code.unnamed.as_deref()).map(|[module, build]| match code.origin {
            Origin::Jit | Origin::Script => Unnamed::Generated,
            _ => Unnamed::InFile {
                module: printable(module).into(),
                build: printable(build).into(),
            },
        }),
    })
}
