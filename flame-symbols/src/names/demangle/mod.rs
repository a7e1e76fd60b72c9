//! From a linker's symbol to the name in the source, the same in every build.

mod cpp;
mod dlang;
mod others;

use symbolic_common::{Language, Name, NameMangling};
use symbolic_demangle::{Demangle, DemangleOptions};

/// What GCC and LLVM append to the specialized copies and split-off parts of a function, and to the
/// parts of a coroutine.
const CLONE_SUFFIXES: &str = "actor cleanup cold constprop destroy isra llvm localalias lto_priv part resume specialized __uniq";
/// Of those, the ones that Go and Zig could have for a function's name.
const OF_COROUTINES: [&str; 4] = ["actor", "cleanup", "destroy", "resume"];

/// Each knows its own symbols by their form.
const LANGUAGES: [fn(&str) -> Option<String>; 8] = [
    rust,
    cpp::demangle,
    swift,
    scala,
    dlang::demangle,
    others::ocaml,
    others::fortran,
    others::haskell,
];
/// Some of their parsers recurse without a limit.
const MAX_FOREIGN_BYTES: usize = 1024;

/// The readable name of `symbol`, without version, clone suffix, hash or argument list.
pub(crate) fn demangle(symbol: &str) -> String {
    let unversioned = symbol.split_once('@').map(|(name, _)| name);
    let symbol = without_clone_suffix(unversioned.filter(|it| !it.is_empty()).unwrap_or(symbol));
    let name = LANGUAGES.iter().find_map(|language| language(symbol));
    // glibc's alias for calls from inside the library.
    let plain = || symbol.strip_prefix("__GI_").unwrap_or(symbol).to_owned();
    name.filter(|it| !it.is_empty()).unwrap_or_else(plain)
}

/// C has such names too, so the file must prove to be Nim's.
pub(super) fn nim(symbol: &str) -> Option<String> {
    others::nim(without_clone_suffix(symbol))
}

fn rust(symbol: &str) -> Option<String> {
    Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?))
}

fn swift(symbol: &str) -> Option<String> {
    (symbol.starts_with('$') && symbol.len() <= MAX_FOREIGN_BYTES).then_some(())?;
    Name::new(symbol, NameMangling::Mangled, Language::Swift).demangle(DemangleOptions::name_only())
}

fn scala(symbol: &str) -> Option<String> {
    (symbol.starts_with("_SM") && symbol.len() <= MAX_FOREIGN_BYTES).then_some(())?;
    // It indexes without checks.
    let parse = || scala_native_demangle::demangle_with_defaults(symbol).ok();
    let signature = std::panic::catch_unwind(parse).ok()??;
    Some(signature.split(['(', ':']).next()?.into())
}

fn without_clone_suffix(mut symbol: &str) -> &str {
    loop {
        let unnumbered = match symbol.rsplit_once('.') {
            Some((rest, number)) if number.bytes().all(|byte| byte.is_ascii_digit()) => rest,
            _ => symbol,
        };
        match unnumbered.rsplit_once('.') {
            Some((rest, suffix)) if OF_COROUTINES.contains(&suffix) && !rest.starts_with("_Z") => {
                return symbol;
            }
            Some((rest, suffix))
                if !rest.is_empty() && CLONE_SUFFIXES.split(' ').any(|it| it == suffix) =>
            {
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

    #[test]
    fn each_language_is_told_by_its_symbols() {
        let (symbols, names): (Vec<_>, Vec<_>) = [
            ("_ZW4shop5totali", "total"),
            ("_ZN4cartW4shop4Cart3addEi", "cart::Cart::add"),
            ("_ZN4shop3sumIiQ8IntegralIT_EEES1_S1_", "shop::sum<int>"),
            ("_Z5servePZ5servevE15_Z5servev.Frame.actor", "serve"),
            ("_ZN2nsW4shop4CartcvbEv", "ns::Cart::operator bool"),
            (
                "_ZNW4shop12_GLOBAL__N_1S_6hiddenES_4Item",
                "(anonymous namespace)::hidden",
            ),
            (
                "_ZN2nsW4shop4callIZNS_S0_4Cart3addES0_4ItemEUlvE_EEvT_",
                "ns::call",
            ),
            (
                "_ZZN2nsW4shop4Cart3addES0_4ItemENKUlvE_clEv",
                "ns::Cart::add::{lambda}",
            ),
            ("_Z5servev.resume", "serve"),
            ("$s4shop4CartV5totalSiyF", "Cart.total"),
            ("_SM9shop.CartD5totaliEO", "shop.Cart.total"),
            ("_D4shop4Cart5totalMFZi", "shop.Cart.total"),
            ("camlShop__Cart.total_123", "Shop.Cart.total"),
            ("__cart_MOD_total", "cart::total"),
            ("base_GHCziBase_map_info", "GHC.Base.map"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(Vec::from_iter(symbols.into_iter().map(demangle)), names);
    }

    #[test]
    fn plain_names_that_look_mangled_stay() {
        for symbol in [
            "main.resume",
            "vec__push_u24",
            "Serializing_type_info",
            "caml_alloc",
            "get_Cpu_info",
            "_DYNAMIC",
            "_SM",
            "$x",
        ] {
            assert_eq!(demangle(symbol), symbol);
        }
    }
}
