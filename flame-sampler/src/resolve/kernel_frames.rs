//! Which of a stack's kernel frames are shown. That takes their names.

use flame_ebpf::activity;
use flame_symbols::kernel::KernelName;
use flame_unwind::walk::CodeAddress;

/// What the kernel runs between the scheduler and our program, innermost first.
const TRACING_PREFIXES: [&str; 4] = ["bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_"];
/// A signature takes at most the bits above these.
const UNSIGNED_BITS: u32 = 36;
/// The kernel and its modules lie within so many bytes.
const REACH: u64 = 2 << 30;

/// Whether the second frame is the link register, as [`flame_ebpf::MAX_KERNEL_FRAMES`] says.
pub(super) fn has_link(activity: u32) -> bool {
    cfg!(target_arch = "aarch64") && activity == activity::RUNNING
}

/// Takes any signature off the link register. One that holds no code becomes the first frame, as
/// looking for its name would be slow.
pub(super) fn unsign_link(frames: &mut [CodeAddress]) {
    if let [own, link, ..] = frames {
        let unused = u64::BITS - UNSIGNED_BITS;
        let distance = (link.0.wrapping_sub(own.0) << unused) as i64 >> unused;
        // An event that is no interrupt leaves the register zero.
        let is_code = distance.unsigned_abs() < REACH && *link != CodeAddress::before_return(0);
        link.0 = own.0.wrapping_add_signed(distance * i64::from(is_code));
    }
}

/// Without the link register, unless it holds a caller that the others lack. Once a function has a
/// frame, the register holds the next frame, a place in the function itself, or any number.
pub(super) fn without_idle_link<'a>(
    frames: &[CodeAddress],
    name: impl Fn(CodeAddress) -> Option<&'a KernelName>,
) -> Vec<CodeAddress> {
    let mut shown = frames.to_vec();
    let function = |address| name(address).map(|it| &it.0);
    if let &[own, link, ref callers @ ..] = frames
        && (callers.first() == Some(&link) || [None, function(own)].contains(&function(link)))
    {
        shown.remove(1);
    }
    shown
}

/// Those of a wait, without the innermost that are there only because we look.
pub(super) fn without_tracing<'a>(
    frames: &[CodeAddress],
    name: impl Fn(CodeAddress) -> Option<&'a KernelName>,
) -> Vec<CodeAddress> {
    let is_tracing = |address: &CodeAddress| {
        name(*address)
            .is_some_and(|(name, _)| TRACING_PREFIXES.iter().any(|it| name.starts_with(it)))
    };
    let last = (frames.iter().take(TRACING_PREFIXES.len())).rposition(is_tracing);
    frames[last.map_or(0, |last| last + 1)..].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: u64 = 0xffff_8000_0800_0000;

    #[test]
    fn the_link_register_is_shown_only_where_it_holds_the_missing_caller() {
        let names = ["leaf", "caller", "root"].map(|it| (it.into(), 0));
        let name = |it: CodeAddress| names.get(it.0.checked_sub(TEXT)? as usize / 0x100);
        let shown = |link: u64| {
            let mut frames = Vec::from_iter(CodeAddress::of_chain([TEXT + 8, link, TEXT + 0x210]));
            unsign_link(&mut frames);
            let shown = without_idle_link(&frames, name).into_iter();
            Vec::from_iter(shown.map(|it| &*name(it).unwrap().0)).join(" ")
        };
        let signed = |address: u64| address ^ 0x5a35 << 48;
        for link in [TEXT + 0x110, signed(TEXT + 0x110)] {
            assert_eq!(shown(link), "leaf caller root");
        }
        for link in [TEXT + 4, TEXT + 0x210, signed(TEXT + 0x210), 0, 42] {
            assert_eq!(shown(link), "leaf root", "{link:x}");
        }
    }
}
