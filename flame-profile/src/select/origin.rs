//! Whose code a frame ran.

use crate::{Frame, FrameKind, Profile};

/// Without version and ending, as `libc` stands for `libc.so.6` and `libc-2.31.so`.
const SYSTEM_MODULES: &[&str] = &[
    "dyld",
    "genunix",
    "kernel",
    "kernel32",
    "kernelbase",
    "ld",
    "libc",
    "libc++",
    "libc++abi",
    "libdl",
    "libdyld",
    "libgcc_s",
    "libm",
    "libpthread",
    "librt",
    "libstdc++",
    "linux",
    "ntdll",
    "ucrtbase",
    "unix",
    "vdso",
    "vmlinux",
];
const SYSTEM_MODULE_PREFIX: &str = "libsystem_";
const PACKAGE_FOLDERS: &[&str] = &[
    "site-packages/",
    "dist-packages/",
    "/lib/python",
    "node_modules/",
    "node:",
];

/// Whether anything tells whose code a frame is, which a bare name does not.
pub fn has_known_origin(profile: &Profile, frame: &Frame) -> bool {
    !module(profile, frame).is_empty()
        || !profile.name(frame.file).is_empty()
        || frame.kind == FrameKind::Kernel
        || is_library(profile, frame)
}

/// Whether a frame is in the kernel, the loader, or the standard library of C or C++.
pub fn is_system(profile: &Profile, frame: &Frame) -> bool {
    let module = module(profile, frame).to_ascii_lowercase();
    let stem = module.split(['.', '-']).next().unwrap_or_default();
    // A program may be called `ld` or `kernel-tool` too.
    let is_program = !is_shared_library(&module) && (stem == "ld" || module.contains('-'));
    frame.kind == FrameKind::Kernel
        || stem.starts_with(SYSTEM_MODULE_PREFIX)
        || (SYSTEM_MODULES.contains(&stem) && !is_program)
}

/// Whether a frame is in a shared library, or in a package of Python or Node.
pub fn is_library(profile: &Profile, frame: &Frame) -> bool {
    let is_in_package = |name| {
        let text = profile.name(name);
        (PACKAGE_FOLDERS.iter()).any(|folder| {
            let mut places = text.match_indices(folder);
            places.any(|(at, _)| !text[at + folder.len()..].starts_with(':'))
        })
    };
    let module = module(profile, frame).to_ascii_lowercase();
    // `perf inject` makes a shared library of each JIT function.
    (is_shared_library(&module) && !module.starts_with("jitted-"))
        || is_in_package(frame.file)
        || is_in_package(frame.function)
}

fn is_shared_library(module: &str) -> bool {
    module.contains(".so.")
        || [".so", ".dylib", ".dll"]
            .iter()
            .any(|it| module.ends_with(it))
}

/// The frame's module, which may be only in its name: ``libc.so.1`read`` or `[libc.so.6+0x1a0]`.
fn module<'a>(profile: &'a Profile, frame: &Frame) -> &'a str {
    let name = profile.name(frame.function);
    let module = match profile.name(frame.module) {
        "" if frame.kind == FrameKind::Marker => "",
        "" if name.starts_with('[') => name.split("+0x").next().unwrap_or(name),
        "" => name.split_once('`').map_or("", |(module, _)| module),
        module => module,
    };
    module.trim_matches(['[', ']'])
}
