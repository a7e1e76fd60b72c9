//! From a runtime's symbol to a name that is the same at every tier of its compiler.

/// V8 writes one of these kinds, a colon, and then a mark for the tier.
const V8_KINDS: [&str; 6] = [
    "JS",
    "LazyCompile",
    "Function",
    "InterpretedFunction",
    "Script",
    "Eval",
];
const V8_TIERS: [char; 4] = ['~', '^', '+', '*'];

pub(super) fn readable(symbol: &str) -> String {
    javascript(symbol)
        .or_else(|| java(symbol))
        .unwrap_or_else(|| symbol.into())
}

/// `JS:*parse /srv/app.js:10:3` becomes `parse (app.js)`. A function without a name keeps its line.
fn javascript(symbol: &str) -> Option<String> {
    let (_, rest) = symbol
        .split_once(':')
        .filter(|(kind, _)| V8_KINDS.contains(kind))?;
    // Newer versions add a quote for code that is specialized to its context.
    let rest = rest
        .strip_prefix(V8_TIERS)
        .map_or(rest, |rest| rest.trim_start_matches('\''));
    // Both the name (`get size`) and the path can hold spaces.
    let path_start = [" /", " file:"].iter().find_map(|start| rest.find(start));
    let (name, place) = rest.split_at(path_start.or_else(|| rest.rfind(' '))?);
    let place = place[1..].rsplit('/').next()?;
    let mut parts = place.rsplitn(3, ':');
    let (_column, line, file) = (parts.next()?, parts.next()?, parts.next()?);
    Some(match (name, file) {
        ("", _) => format!("(anonymous) ({file}:{line})"),
        (_, "") => name.into(),
        _ => format!("{name} ({file})"),
    })
}

/// `long shop.Cart.total(int, boolean)` becomes `shop.Cart.total`.
fn java(symbol: &str) -> Option<String> {
    let (signature, _arguments) = symbol.strip_suffix(')')?.split_once('(')?;
    let (_result, method) = signature.split_once(' ')?;
    (method.contains('.') && !method.contains(' ')).then(|| method.into())
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn tiers_paths_and_argument_lists_are_dropped() {
        for (symbol, name) in [
            ("JS:*parse /srv/app.js:10:3", "parse (app.js)"),
            ("JS:~parse /srv/my app/app.js:10:3", "parse (app.js)"),
            ("JS:*'parse file:///srv/app.mjs:10:3", "parse (app.mjs)"),
            (
                "LazyCompile:^get size node:internal/fs/utils:7:1",
                "get size (utils)",
            ),
            ("JS:~emit node:events:465:44", "emit (node:events)"),
            ("JS:* /srv/app.js:12:9", "(anonymous) (app.js:12)"),
            ("JS:~made :1:1", "made"),
            (
                "long shop.Cart.total(int, java.lang.String[])",
                "shop.Cart.total",
            ),
            ("StubRoutines (1)", "StubRoutines (1)"),
            ("RegExp:a (b.c)", "RegExp:a (b.c)"),
            ("py::fib:/srv/app.py", "py::fib:/srv/app.py"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }
}
