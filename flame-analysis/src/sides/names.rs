//! What the text of a function's name gives away.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// What compilers number or add. A group is what stays.
static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \.(?:isra|constprop|part|cold|lto_priv|llvm|__uniq|localalias)\b(?:\.\d+)?
        | \x20\[clone\x20[.\w]+\]
        | (\$\$Lambda)(?:\$\d+)?(?:[/.](?:0x)?[0-9a-f]+\b)?
        | ((?:lambda|anonfun)(?:\$[A-Za-z_]\w*)?)[$-]\d+
        | (\x23|\$_|'lambda)\d+
        | (\.(?:func|gowrap|deferwrap))\d+(?:\.\d+)*\b
        | \.<locals>\.<(?:listcomp|dictcomp|setcomp|genexpr)>";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Allocators and standard libraries that are linked into the program itself.
const RUNTIME_PREFIXES: &[&str] = &[
    "__gnu_cxx::",
    "__rdl_",
    "__rust",
    "_int_",
    "alloc::",
    "core::",
    "hashbrown::",
    "internal/",
    "je_",
    "mi_",
    "operator delete",
    "operator new",
    "runtime.",
    "std::",
    "syscall.",
    "tc_",
    "tcmalloc::",
];
const RUNTIME_FUNCTIONS: &[&str] = &[
    "calloc", "free", "malloc", "memcmp", "memcpy", "memmove", "memset", "realloc",
];
const JVM_PACKAGES: &[&str] = &["java", "javax", "jdk", "kotlin", "scala", "sun"];
const SCRIPT_ENDINGS: &[&str] = &[".py", ".rb", ".php", ".pl", ".pm"];
const JIT_ENDINGS: &[&str] = &[".java", ".kt", ".scala", ".js", ".mjs", ".cjs", ".ts"];
const ENTRY_POINTS: &[&str] = &["all", "clone", "clone3", "main", "root", "start_thread"];
const MOST_PROCESS_NAME_BYTES: usize = 24;

/// The name without what changes from build to build: the numbers of lambdas, and the marks of a
/// compiler's copies. A comprehension is part of its function.
pub(super) fn stable(name: &str) -> Cow<'_, str> {
    match name.contains(['.', '$', '#', '\'']) && !name.starts_with('[') {
        true => UNSTABLE.replace_all(name, "$1$2$3$4"),
        false => Cow::Borrowed(name),
    }
}

/// What `libssl.so.3` and `libssl.so.1.1` have in common.
pub(super) fn without_version(name: &str) -> String {
    name.replace(|it: char| it.is_ascii_digit() || it == '.', "")
}

/// The module of `[module+0x1a0]` or `[module]`.
pub(super) fn module_of_unnamed(name: &str) -> Option<&str> {
    let (inside, _) = name.strip_prefix('[')?.split_once(']')?;
    Some(
        inside
            .split_once("+0x")
            .map_or(inside, |(module, _)| module),
    )
}

/// That of `[module+0x1a0]`.
pub(crate) fn address_of(name: &str) -> Option<u64> {
    let (digits, _) = name.split_once("+0x")?.1.split_once(']')?;
    u64::from_str_radix(digits, 16).ok()
}

pub(super) fn is_runtime(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    name.ends_with("@plt")
        || RUNTIME_FUNCTIONS.contains(&name)
        || RUNTIME_PREFIXES.iter().any(|it| path.starts_with(it))
}

/// Whether a method is of a class that comes with Java, Kotlin or Scala.
pub(super) fn is_of_the_jvm(name: &str) -> bool {
    (name.split_once(['.', '/'])).is_some_and(|(package, _)| JVM_PACKAGES.contains(&package))
}

/// The file of `total (shop.py)` or `total (shop.py:41)`.
pub(super) fn file_in(name: &str) -> Option<&str> {
    let (_, place) = name.strip_suffix(')')?.rsplit_once(" (")?;
    Some(place.trim_end_matches(|it: char| it.is_ascii_digit() || it == ':'))
}

/// Whether a source file is in a language that is only interpreted.
pub(super) fn is_script(file: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|it| file.ends_with(it))
}

/// Whether it is in one that is compiled as it runs.
pub(super) fn is_for_a_jit(file: &str) -> bool {
    file.starts_with("node:") || JIT_ENDINGS.iter().any(|it| file.ends_with(it))
}

/// Whether the root of a stack without labels is likelier a process than a function.
pub(super) fn is_process(root: &str) -> bool {
    root.len() <= MOST_PROCESS_NAME_BYTES
        && !root.starts_with('_')
        && !root.contains(['[', '(', '<', '`', '!'])
        && !root.contains("::")
        && !is_runtime(root)
        && !is_of_the_jvm(root)
        && !ENTRY_POINTS.contains(&root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_compilers_choose_are_no_part_of_a_name() {
        for [one, other] in [
            ["parse.isra.0", "parse.constprop.3.cold"],
            ["parse [clone .part.1]", "parse"],
            [
                "f::{lambda(int)#1}::operator()",
                "f::{lambda(int)#12}::operator()",
            ],
            ["f::$_0::operator()", "f::$_7::operator()"],
            ["app::run::{closure#0}", "app::run::{closure#2}"],
            [
                "Shop$$Lambda$41/0x0000000800c0a.run",
                "Shop$$Lambda/0x00007f3.run",
            ],
            ["Shop.lambda$total$0", "Shop.lambda$total$3"],
            ["main.serve.func1", "main.serve.func2.1"],
            ["total.<locals>.<listcomp> (shop.py)", "total (shop.py)"],
        ] {
            assert_eq!(stable(one), stable(other));
        }
        for [one, other] in [
            ["sha1.block", "sha256.block"],
            ["Shop.lambda$total$0", "Shop.lambda$price$0"],
            ["cart.partition", "cart"],
            ["[app+0x10]", "[app+0x20]"],
        ] {
            assert_ne!(stable(one), stable(other));
        }
    }
}
