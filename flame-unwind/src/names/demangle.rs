//! From a linker's symbol to the name in the source, the same in every build.

use cpp_demangle::DemangleOptions;

/// What GCC and LLVM append to the specialized copies and split-off parts of a function.
const CLONE_SUFFIXES: [&str; 9] = [
    "cold",
    "constprop",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
    "specialized",
    "__uniq",
];

/// The readable name of `symbol`, without version, clone suffix, hash or argument list.
pub(super) fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffix(symbol.split_once('@').map_or(symbol, |(name, _)| name));
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // Without the prefix the parser takes short C names for types: `f` would become `float`.
    if symbol.starts_with("_Z")
        && let Ok(parsed) = cpp_demangle::Symbol::new(symbol)
        && let Ok(cpp) =
            parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type())
    {
        return cpp;
    }
    // glibc's alias for calls from inside the library.
    symbol.strip_prefix("__GI_").unwrap_or(symbol).to_owned()
}

fn without_clone_suffix(mut symbol: &str) -> &str {
    loop {
        let unnumbered = match symbol.rsplit_once('.') {
            Some((rest, number)) if number.bytes().all(|byte| byte.is_ascii_digit()) => rest,
            _ => symbol,
        };
        match unnumbered.rsplit_once('.') {
            Some((rest, suffix)) if !rest.is_empty() && CLONE_SUFFIXES.contains(&suffix) => {
                symbol = rest;
            }
            _ => return symbol,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_lose_hashes_arguments_versions_and_clone_suffixes() {
        for (symbol, name) in [
            ("f", "f"),
            ("parse.constprop.0.isra.0", "parse"),
            ("parse.cold", "parse"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("__GI___libc_write", "__libc_write"),
            ("_ZN4shop4Cart3addEiPKc", "shop::Cart::add"),
            ("_ZN4shop4Cart3addEiPKc.part.0", "shop::Cart::add"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZN4shop3add17h0123456789abcdefE.llvm.123", "shop::add"),
            ("_RNvCs1234_4shop3add", "shop::add"),
            ("main.init.0", "main.init.0"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
