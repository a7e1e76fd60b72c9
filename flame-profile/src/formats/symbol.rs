//! Tidying the function names that perf, DTrace and bpftrace print.
//!
//! Each function takes a bare name, so split off a ``module` `` first. A `;` may stay: the writer
//! of folded stacks replaces it.

use std::borrow::Cow;

const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";
const OPERATOR: &str = "operator";
const RUST_HASH_DIGITS: usize = 16;

/// A name and the offset after it: `read+0x1c` or `read+28`.
pub(super) fn split_offset(symbol: &str) -> (&str, Option<u64>) {
    let split = symbol.rsplit_once('+').and_then(|(name, digits)| {
        let offset = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        Some((name, Some(offset.ok()?))).filter(|_| !name.is_empty())
    });
    split.unwrap_or((symbol, None))
}

/// The tidy names in a symbol that has no offset, outermost first. All but the first were inlined.
/// There are none in a symbol that is only the tail of an argument list.
pub(super) fn functions(symbol: &str) -> impl Iterator<Item = Cow<'_, str>> {
    inlined_parts(symbol)
        .map(|part| match without_rust_escapes(part) {
            Cow::Borrowed(name) => Cow::Borrowed(without_arguments(name)),
            Cow::Owned(name) => Cow::Owned(without_arguments(&name).to_owned()),
        })
        .filter(|name| !name.is_empty())
}

/// The parts of `outer->inlined`, as Java's perf-map-agent joins them.
pub(super) fn inlined_parts(symbol: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(symbol);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(arrow) = inlining_arrow(text) else {
            return Some(text);
        };
        rest = Some(&text[arrow + 2..]);
        Some(&text[..arrow])
    })
}

fn inlining_arrow(symbol: &str) -> Option<usize> {
    memchr::memchr(b'>', symbol.as_bytes())?;
    let mut parentheses = 0_usize;
    outside_brackets(symbol).find(|&at| {
        match symbol.as_bytes()[at..] {
            [b'(', ..] => parentheses += 1,
            [b')', ..] => parentheses = parentheses.saturating_sub(1),
            // A return type has spaces around its arrow.
            [b'-', b'>', next, ..] => return parentheses == 0 && at > 0 && next != b' ',
            _ => {}
        }
        false
    })
}

/// `name` up to its argument list. Go's `.(*T)` and `(anonymous namespace)` are not such lists.
pub(super) fn without_arguments(name: &str) -> &str {
    if !name.contains('(') {
        return name;
    }
    let list = outside_brackets(name).find(|&at| {
        name.as_bytes()[at] == b'('
            && !name[..at].ends_with('.')
            && !name[at..].starts_with(ANONYMOUS_NAMESPACE)
    });
    list.map_or(name, |at| name[..at].trim_end())
}

/// The positions of the bytes outside `<>`, `{}` and `[]`, without those that spell an operator.
fn outside_brackets(name: &str) -> impl Iterator<Item = usize> {
    let bytes = name.as_bytes();
    let mut depth = 0_usize;
    let mut resume = 0;
    (0..bytes.len()).filter(move |&at| {
        if at < resume {
            return false;
        }
        let before = &bytes[..at];
        if matches!(bytes[at], b'<' | b'>' | b'-') && ends_in_operator_keyword(before) {
            resume = at + operator_length(&bytes[at..]);
            return false;
        }
        match bytes[at] {
            b'>' if before.ends_with(b"-") && resume != at => {}
            b'<' | b'{' | b'[' => depth += 1,
            b'>' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    })
}

fn ends_in_operator_keyword(text: &[u8]) -> bool {
    text.strip_suffix(OPERATOR.as_bytes())
        .is_some_and(|before| {
            (before.last()).is_none_or(|&last| !last.is_ascii_alphanumeric() && last != b'_')
        })
}

fn operator_length(text: &[u8]) -> usize {
    let longest_first = ["<=>", "<<=", ">>=", "->*", "<<", ">>", "->", "--"];
    let found = (longest_first.iter()).find(|sign| text.starts_with(sign.as_bytes()));
    found.map_or(1, |sign| sign.len())
}

/// A Rust legacy name that a C++ demangler has half undone, without its hash and its `$LT$`
/// escapes. Any other name stays as it is.
pub(super) fn without_rust_escapes(name: &str) -> Cow<'_, str> {
    let is_half_undone =
        || name.contains("$LT$") && !name.trim_start_matches('_').starts_with("ZN");
    let Some(path) = without_rust_hash(name).or_else(|| is_half_undone().then_some(name)) else {
        return Cow::Borrowed(name);
    };
    let mut rest = if path.starts_with("_$") {
        &path[1..]
    } else {
        path
    };
    let mut plain = String::with_capacity(rest.len());
    while let Some(at) = rest.find(['$', '.']) {
        plain.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(after) = rest.strip_prefix("..") {
            plain.push_str("::");
            rest = after;
        } else if let Some((character, after)) = rust_escape(rest) {
            plain.push(character);
            rest = after;
        } else {
            plain.push_str(&rest[..1]);
            rest = &rest[1..];
        }
    }
    Cow::Owned(plain + rest)
}

fn without_rust_hash(name: &str) -> Option<&str> {
    let (path, tail) = name.rsplit_once("::h")?;
    let (hash, suffix) = tail.split_at_checked(RUST_HASH_DIGITS)?;
    // LLVM marks a function that it has copied or split: `.llvm.123`, ` (.llvm.123)`, `.cold`.
    let ends_there = suffix.is_empty() || suffix.starts_with(['.', ' ']);
    (ends_there && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(path)
}

/// The character that `text` starts with an escape for, and what follows.
fn rust_escape(text: &str) -> Option<(char, &str)> {
    let (code, after) = text.strip_prefix('$')?.split_once('$')?;
    let character = match code {
        "SP" => '@',
        "BP" => '*',
        "RF" => '&',
        "LT" => '<',
        "GT" => '>',
        "LP" => '(',
        "RP" => ')',
        "C" => ',',
        _ => char::from_u32(u32::from_str_radix(code.strip_prefix('u')?, 16).ok()?)?,
    };
    Some((character, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidy(symbol: &str) -> String {
        functions(symbol).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn offsets_are_split_off() {
        assert_eq!(split_offset("read+0x1c"), ("read", Some(28)));
        assert_eq!(split_offset("read+28"), ("read", Some(28)));
        assert_eq!(split_offset("operator++0x8"), ("operator+", Some(8)));
        for whole in ["operator+", "operator++", "a+b", "+0x10", "g++-12"] {
            assert_eq!(split_offset(whole), (whole, None));
        }
    }

    #[test]
    fn argument_lists_are_cut() {
        for (symbol, name) in [
            ("Db::get(Key const&) const", "Db::get"),
            ("Slot<void (int)>::emit(int)", "Slot<void (int)>::emit"),
            ("f::{lambda(int)#2}::call()", "f::{lambda(int)#2}::call"),
            ("operator<(A const&, A const&)", "operator<"),
            ("A::operator<<(int)", "A::operator<<"),
            ("operator<< <char>(Out&)", "operator<< <char>"),
            ("A::operator<=>(A)", "A::operator<=>"),
            ("A::operator[](int)", "A::operator[]"),
            (
                "F<&A::operator>, int (B)>::f()",
                "F<&A::operator>, int (B)>::f",
            ),
            ("my_operator<int (A)>::f()", "my_operator<int (A)>::f"),
            ("(anonymous namespace)::f(int)", "(anonymous namespace)::f"),
            ("net/http.(*conn).serve", "net/http.(*conn).serve"),
            ("main.Map[func(int)]", "main.Map[func(int)]"),
            ("<fn() -> (u8, u8) as A>::f", "<fn() -> (u8, u8) as A>::f"),
            ("größe(ü)", "größe"),
            ("(int, char)", ""),
        ] {
            assert_eq!(tidy(symbol), name);
        }
    }

    #[test]
    fn only_arrows_between_names_mean_inlining() {
        assert_eq!(
            tidy("La;::f(I)V->Lb;::<init>->c"),
            "La;::f | Lb;::<init> | c"
        );
        assert_eq!(tidy("Ptr<A>::operator->() const"), "Ptr<A>::operator->");
        assert_eq!(tidy("Ptr::operator->*(int)"), "Ptr::operator->*");
        assert_eq!(tidy("call<fn()->u8>"), "call<fn()->u8>");
        assert_eq!(tidy("f(decltype(a->b))"), "f");
    }

    #[test]
    fn rust_legacy_names_lose_hashes_and_escapes() {
        for (symbol, name) in [
            ("app::run::h0123456789abcdef", "app::run"),
            ("app::run::h0123456789abcdef.llvm.42", "app::run"),
            ("app::run::h0123456789abcdef (.llvm.42)", "app::run"),
            (
                "_$LT$$LP$A$C$$RF$B$RP$$u20$as$u20$a..Z$GT$::f::h0123456789abcdef",
                "<(A,&B) as a::Z>::f",
            ),
            ("app::handle_connection", "app::handle_connection"),
            ("Outer$Inner..x", "Outer$Inner..x"),
            (
                "_ZN9_$LT$A$GT$1f17h0123456789abcdefE",
                "_ZN9_$LT$A$GT$1f17h0123456789abcdefE",
            ),
        ] {
            assert_eq!(tidy(symbol), name);
        }
    }
}
