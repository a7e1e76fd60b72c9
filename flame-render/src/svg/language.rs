//! The palettes that guess from a name what language its code is in.

use super::hues::{AQUA, GREEN, ORANGE, PURPLE, RED, Role, YELLOW};
use flame_profile::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX};

const KERNEL: Role = ("kernel", ORANGE);
const CPP: Role = ("C++", YELLOW);
const SYSTEM: Role = ("system", RED);

/// Whether a name belongs to a role.
type Rule = (fn(&str) -> bool, Role);

fn first_match(name: &str, rules: &[Rule], otherwise: Role) -> Role {
    let rule = rules.iter().find(|(applies, _)| applies(name));
    rule.map_or(otherwise, |&(_, role)| role)
}

fn is_kernel(name: &str) -> bool {
    name.ends_with(KERNEL_SUFFIX)
}

fn is_scoped(name: &str) -> bool {
    name.contains("::")
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

pub(super) fn java(name: &str) -> Role {
    const JAVA: Role = ("Java", GREEN);
    const RULES: &[Rule] = &[
        (is_kernel, KERNEL),
        (|name| name.ends_with(INLINED_SUFFIX), ("inlined", AQUA)),
        (|name| name.ends_with(JIT_SUFFIX), JAVA),
        // perf-map-agent joins a class and its method with three colons.
        (|name| name.contains(":::"), JAVA),
        (is_scoped, CPP),
        (|name| starts_with_any(name, &["-[", "+["]), CPP),
        (|name| name.starts_with('['), SYSTEM),
        (|name| name.contains(['/', '.']), JAVA),
        (|name| name.starts_with(char::is_uppercase), JAVA),
    ];
    first_match(name, RULES, SYSTEM)
}

pub(super) fn javascript(name: &str) -> Role {
    const SCRIPT: Role = ("JavaScript", GREEN);
    const BUILT_IN: Role = ("built-in", AQUA);
    const RULES: &[Rule] = &[
        (is_kernel, KERNEL),
        (|name| name.contains("node_modules/"), ("packages", PURPLE)),
        (
            |name| name.ends_with(JIT_SUFFIX) && name.contains('/'),
            SCRIPT,
        ),
        (is_scoped, CPP),
        (
            |name| name.contains(".js") || name.trim().is_empty(),
            SCRIPT,
        ),
        (
            |name| name.ends_with(JIT_SUFFIX) || name.contains(':'),
            BUILT_IN,
        ),
    ];
    first_match(name, RULES, SYSTEM)
}

pub(super) fn perl(name: &str) -> Role {
    const RULES: &[Rule] = &[
        (is_kernel, KERNEL),
        (
            |name| name.contains("Perl") || name.contains(".pl"),
            ("Perl", GREEN),
        ),
        (is_scoped, CPP),
    ];
    first_match(name, RULES, SYSTEM)
}

pub(super) fn python(name: &str) -> Role {
    const LIBRARY: Role = ("standard library", YELLOW);
    const RULES: &[Rule] = &[
        (
            |name| name.contains("site-packages") || name.contains("dist-packages"),
            ("packages", AQUA),
        ),
        (
            |name| name.split(['/', '\\']).any(is_python_folder),
            LIBRARY,
        ),
        (
            |name| starts_with_any(name, &["<built-in", "<method"]),
            LIBRARY,
        ),
        (|name| name.contains("<frozen "), LIBRARY),
    ];
    first_match(name, RULES, ("other", RED))
}

/// Such as `python3.12` or `Python312`.
fn is_python_folder(folder: &str) -> bool {
    let unversioned = folder.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    unversioned.eq_ignore_ascii_case("python")
}

pub(super) fn rust(name: &str) -> Role {
    const RULES: &[Rule] = &[
        // Older compilers give this name to the program's own async functions.
        (
            |path| path.starts_with("core::future::from_generator::GenFuture"),
            ("Rust", AQUA),
        ),
        (
            |path| starts_with_any(path, &["core::", "std::", "alloc::"]),
            ("standard library", ORANGE),
        ),
        (is_scoped, ("Rust", AQUA)),
    ];
    let function = name.split_once('`').map_or(name, |(_module, rest)| rest);
    first_match(function.trim_start_matches('<'), RULES, ("other", YELLOW))
}
