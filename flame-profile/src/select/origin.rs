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
const PACKAGE_FOLDERS: &[&str] = &["site-packages/", "dist-packages/", "node_modules/"];

/// A version follows each, which tells them from a folder such as `/var/lib/python-shop`.
const PYTHON_FOLDERS: &[&str] = &["/lib/python", "/lib64/python"];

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

/// Whether a frame is in a shared library, or in a package or the library of Python or Node.
pub fn is_library(profile: &Profile, frame: &Frame) -> bool {
    let module = module(profile, frame).to_ascii_lowercase();
    // `perf inject` makes a shared library of each JIT function.
    (is_shared_library(&module) && !module.starts_with("jitted-"))
        || is_in_package(profile, frame)
        || is_in_standard_library(profile, frame)
}

/// Whether a frame is in the library that comes with Python or Node.
pub fn is_in_standard_library(profile: &Profile, frame: &Frame) -> bool {
    let has = |text: &str, start: &str, goes_on: fn(char) -> bool| {
        let mut places = text.match_indices(start);
        places.any(|(at, _)| text[at + start.len()..].starts_with(goes_on))
    };
    let is_standard = |text: &str| {
        (PYTHON_FOLDERS.iter()).any(|folder| has(text, folder, |it| it.is_ascii_digit()))
            || text.contains("<frozen ")
            || has(text, "node:", |it| it != ':')
    };
    places(profile, frame).into_iter().any(is_standard) && !is_in_package(profile, frame)
}

fn is_in_package(profile: &Profile, frame: &Frame) -> bool {
    let is_in = |text: &str| PACKAGE_FOLDERS.iter().any(|it| text.contains(it));
    places(profile, frame).into_iter().any(is_in)
}

/// The texts that may hold the path of a frame's source.
fn places<'a>(profile: &'a Profile, frame: &Frame) -> [&'a str; 2] {
    [frame.file, frame.function].map(|it| profile.name(it))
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
