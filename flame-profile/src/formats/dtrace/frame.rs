//! From the text of a frame to its names.

use crate::formats::call_tree::frames;
use crate::formats::symbol;
use crate::{Frame, FrameId, FrameKind, Profile};

/// The core of illumos, the BSDs, macOS, Linux and Windows, in which a kernel stack starts.
const KERNELS: [&str; 8] = [
    "unix",
    "genunix",
    "kernel",
    "netbsd",
    "mach_kernel",
    "vmlinux",
    "nt",
    "ntoskrnl",
];

/// The frames in ``module`function+0x1a``, innermost first.
pub(super) fn frames_of(profile: &mut Profile, text: &str) -> Box<[FrameId]> {
    let (module, function) = text.split_once('`').unwrap_or(("", text));
    let module_id = profile.intern_name(module);
    let parts = symbol::inlined_parts(function).enumerate();
    let mut frames: Box<[_]> = (parts.map(|(index, part)| {
        let part = without_last_list(part);
        let (bare, _) = symbol::split_offset(part);
        let offset = &part[bare.len()..];
        let name = symbol::without_rust_escapes(bare);
        let name = match name.strip_prefix('L') {
            _ if index == 0 && !module.is_empty() => format!("{module}`{name}{offset}"),
            Some(java_class) if name.contains('/') => format!("{java_class}{offset}"),
            _ if name.is_empty() => frames::UNKNOWN.into(),
            _ => format!("{name}{offset}"),
        };
        let frame = Frame {
            module: module_id,
            inlined: index > 0,
            ..Frame::new(profile.intern_name(&name), FrameKind::Native)
        };
        profile.intern_frame(frame)
    }))
    .collect();
    frames.reverse();
    frames
}

/// Cuts a name at the last `(` or `<` after its first `::`, as the FlameGraph scripts do.
fn without_last_list(name: &str) -> &str {
    let start = name.find("::").and_then(|scope| {
        let at = scope + name[scope..].rfind(['(', '<'])?;
        let starts_a_name = name[..at].ends_with("::") || name[..at].ends_with("operator");
        (!starts_a_name).then_some(at)
    });
    start.map_or(name, |at| name[..at].trim_end())
}

pub(super) fn is_in_kernel(frame: &str) -> bool {
    match frame.split_once('`') {
        // As in `kernel.release.t6000`.
        Some((module, _)) => KERNELS.contains(&module.split('.').next().unwrap_or(module)),
        None => frame.len() == "0xffffffff81000000".len() && frame.starts_with("0xff"),
    }
}
