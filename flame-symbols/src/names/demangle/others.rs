//! The languages whose symbols are a module and a name with some marks between.

/// The characters that GHC writes as `z` or `Z` and a letter.
const Z_CODES: [(&str, &str); 2] = [
    ("abcdeghilmnpqrstuvz", "&|^$=>#.<-!+'\\/*_%z"),
    ("LRMNCZ", "()[]:Z"),
];

/// `camlShop__Cart.total_123`, where OCaml 4 has `__` for the dot, and 5.4 a `$`.
pub(super) fn ocaml(symbol: &str) -> Option<String> {
    let name = symbol.strip_prefix("caml")?;
    name.starts_with(|it: char| it.is_ascii_uppercase())
        .then_some(())?;
    let name = without_number(name, "_").unwrap_or(name).replace("__", ".");
    let name = if name.contains('.') {
        name
    } else {
        name.replacen('$', ".", 1)
    };
    name.contains('.').then_some(name)
}

/// GNU Fortran's `__cart_MOD_total`.
pub(super) fn fortran(symbol: &str) -> Option<String> {
    let (module, name) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{name}"))
}

/// `total__shopZcart_u123`, in which a `Z` parts folders.
pub(super) fn nim(symbol: &str) -> Option<String> {
    let (name, path) = without_number(symbol, "_u")?.rsplit_once("__")?;
    let module = path.rsplit('Z').next()?;
    (!name.is_empty()).then(|| format!("{module}.{name}"))
}

/// `base_GHCziBase_map_info`, with or without its package.
pub(super) fn haskell(symbol: &str) -> Option<String> {
    let (scopes, name) = symbol.strip_suffix("_info")?.rsplit_once('_')?;
    let (package, module) = scopes.rsplit_once('_').unwrap_or(("", scopes));
    let is_module = (module.split("zi"))
        .all(|part| part.starts_with(|it: char| it.is_ascii_uppercase()))
        && (module == "Main" || module.contains("zi") || package.contains("zm"));
    (is_module && !package.contains('_'))
        .then(|| Some(z_decoded(module)? + "." + &z_decoded(name)?))?
}

fn z_decoded(text: &str) -> Option<String> {
    let (mut decoded, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        let (codes, meanings) = match character {
            'z' => Z_CODES[0],
            'Z' => Z_CODES[1],
            plain => {
                decoded.push(plain);
                continue;
            }
        };
        decoded.push(meanings.as_bytes()[codes.find(characters.next()?)?].into());
    }
    Some(decoded)
}

/// The number changes with each build.
fn without_number<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    let rest = text.trim_end_matches(|it: char| it.is_ascii_digit());
    rest.strip_suffix(mark).filter(|_| rest.len() < text.len())
}
