//! C++, in the Itanium ABI.

use cpp_demangle::{DemangleOptions, Symbol};

pub(super) fn demangle(symbol: &str) -> Option<String> {
    // Without the prefix the parser takes short C names for types: `f` would become `float`.
    let name = symbol.strip_prefix("_Z")?;
    in_full(symbol).or_else(|| {
        let scopes = in_full(&format!("_ZN{}Ev", plain_scopes(name)?))?;
        Some(match name.starts_with('Z') {
            true if name.contains("Ul") => scopes + "::{lambda}",
            true => scopes + "::{local}",
            false => scopes,
        })
    })
}

fn in_full(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    Symbol::new(symbol)
        .ok()?
        .demangle_with_options(&options)
        .ok()
}

/// The scopes and the name alone, for what cpp_demangle cannot parse, such as all of a module.
fn plain_scopes(mut rest: &str) -> Option<String> {
    rest = rest.trim_start_matches('L');
    if let Some(outer) = rest.strip_prefix('Z') {
        // A lambda or a local class goes by the function that it is in.
        return plain_scopes(outer.trim_start_matches('Z'));
    }
    let is_nested = rest.starts_with('N');
    if is_nested {
        rest = rest[1..].trim_start_matches(['r', 'V', 'K', 'R', 'O', 'H']);
    }
    let mut scopes = String::new();
    loop {
        let (length, is_kept) = match rest.as_bytes() {
            [b'E', ..] if is_nested => return Some(scopes),
            [b'W', b'P', ..] => (2 + identifier_length(&rest[2..])?, false),
            [b'W' | b'B', ..] => (1 + identifier_length(&rest[1..])?, false),
            [b'L' | b'F', ..] => (1, false),
            [b'I', ..] => (list_length(rest)?, false),
            [b'0'..=b'9', ..] => (identifier_length(rest)?, true),
            [b'S', b'a'..=b'z', ..] | [b'C' | b'D', b'0'..=b'9', ..] => (2, true),
            // It stands for the module, which was named before.
            [b'S', ..] => (rest.find('_')? + 1, false),
            [b'c', b'v', b'a'..=b'z', ..] => (3, true),
            [b'c', b'v', ..] => return Some(scopes + "8operator"),
            [b'a'..=b'z', b'A'..=b'z', ..] => (2, true),
            _ => return None,
        };
        let part;
        (part, rest) = rest.split_at_checked(length)?;
        if is_kept {
            scopes.push_str(part);
            if !is_nested && part != "St" {
                return Some(scopes);
            }
        }
    }
}

/// Of a number and as many bytes.
fn identifier_length(text: &str) -> Option<usize> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    digits.checked_add(text[..digits].parse().ok()?)
}

/// Of the template arguments that `text` starts with.
fn list_length(text: &str) -> Option<usize> {
    let (mut position, mut depth) = (0, 0);
    loop {
        let rest = text.get(position..)?;
        let (length, opened) = match rest.as_bytes() {
            [b'0'..=b'9', ..] => (identifier_length(rest)?, 0),
            [b'L', b'a'..=b'z', ..] => (rest.find('E')? + 1, 0),
            [b'S' | b'T' | b'A', b'0'..=b'9' | b'A'..=b'Z' | b'_', ..] => (rest.find('_')? + 1, 0),
            [b'L', b'_', b'Z', ..] => (3, 1),
            [b'U', b'l', ..] => (2, 1),
            [b'I' | b'N' | b'J' | b'X' | b'F' | b'L' | b'Z', ..] => (1, 1),
            [b'E', ..] => (1, -1),
            _ => (1, 0),
        };
        (position, depth) = (position + length, depth + opened);
        if depth == 0 {
            return Some(position);
        }
    }
}
