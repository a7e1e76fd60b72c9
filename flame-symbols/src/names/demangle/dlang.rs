//! D: `_D`, then each scope after its length. No kept crate reads it.

const MAX_SCOPES: usize = 32;

/// The scopes up to the first type. A template's are followed by its arguments, so they end there.
pub(super) fn demangle(symbol: &str) -> Option<String> {
    let mut position = symbol.starts_with("_D").then_some(2)?;
    let mut scopes = Vec::new();
    while scopes.len() < MAX_SCOPES {
        let is_template = symbol[position..].starts_with("__T");
        let Some((name, end)) = identifier(symbol, position + 3 * usize::from(is_template)) else {
            break;
        };
        scopes.push(name);
        position = end;
        if is_template {
            scopes.extend(member_of_template(symbol, position).filter(|it| *it != name));
            break;
        }
    }
    (scopes.len() > 1).then(|| scopes.join("."))
}

/// The arguments end in a `Z`, and a function's name is followed by its type.
fn member_of_template(symbol: &str, from: usize) -> Option<&str> {
    let mut member = None;
    for (at, _) in symbol[from..].match_indices('Z') {
        let mut position = from + at + 1;
        while let Some((name, end)) = identifier(symbol, position) {
            position = end;
            if symbol[end..].starts_with(['M', 'F']) {
                member = Some(name);
            }
        }
    }
    member
}

/// The one at `position`, and where the symbol goes on. `Q` refers back by a number in base 26.
fn identifier(symbol: &str, position: usize) -> Option<(&str, usize)> {
    let Some(number) = symbol.get(position..)?.strip_prefix('Q') else {
        return spelled_out(symbol, position);
    };
    let digits = number.bytes().take_while(u8::is_ascii_uppercase).count() + 1;
    let distance = number
        .get(..digits)?
        .bytes()
        .try_fold(0_usize, |sum, digit| {
            let value = digit.to_ascii_lowercase().checked_sub(b'a')?;
            sum.checked_mul(26)?.checked_add(value.into())
        })?;
    let (name, _) = spelled_out(symbol, position.checked_sub(distance)?)?;
    Some((name, position + 1 + digits))
}

fn spelled_out(symbol: &str, position: usize) -> Option<(&str, usize)> {
    let rest = symbol.get(position..)?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let end = digits.checked_add(rest[..digits].parse().ok()?)?;
    Some((
        rest.get(digits..end).filter(|it| !it.is_empty())?,
        position + end,
    ))
}
