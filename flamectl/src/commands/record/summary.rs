//! The last lines of a recording: how much was sampled, how well, and what was lost.

use flame_profile::Profile;
use flame_sampler::{Batch, Mode};
use indicatif::{HumanBytes, HumanCount};

use crate::terminal::{self, percent};

pub fn print(Batch { profile, stats, .. }: &Batch, mode: Mode) {
    totals(profile, mode).into_iter().for_each(terminal::note);
    // Rounded down, so that 100% means all.
    let share = |part: u64, whole: u64| (percent(part as f64, whole as f64) * 10.0).floor() / 10.0;
    let losses = [
        (stats.lost_samples, "samples"),
        (
            stats.stacks_dropped,
            "stacks (their samples count under [truncated])",
        ),
        (stats.lost_events, "process events"),
    ];
    let losses: Vec<String> = (losses.into_iter())
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", HumanCount(count)))
        .collect();
    let lost = match losses.as_slice() {
        [] => "nothing lost".into(),
        some => format!("lost {}", some.join(", ")),
    };
    terminal::note(format_args!(
        "{} samples in {:.1} s: {:.1}% whole stacks, {:.1}% named frames, {lost}",
        HumanCount(stats.samples),
        profile.duration.unwrap_or_default().as_secs_f64(),
        share(stats.whole_stacks, stats.samples),
        share(stats.named_frames, stats.frames),
    ));
    if stats.lost_samples > 0 && matches!(mode, Mode::Alloc { .. }) {
        terminal::warn(
            "the totals lack what was lost; record fewer allocations with --sample-bytes",
        );
    }
}

/// The sums of the columns, where the number of samples does not tell them.
fn totals(profile: &Profile, mode: Mode) -> Option<String> {
    let total = |column| profile.total(column) as u64;
    let seconds = || profile.total(0) / 1e6;
    Some(match mode {
        Mode::Event(trigger) => format!("{} {}", HumanCount(total(0)), trigger.event),
        Mode::OffCpu => format!("{:.3} s off the CPU, over all threads", seconds()),
        Mode::Wall => format!("{:.3} s on and off the CPU, over all threads", seconds()),
        Mode::Alloc { sample_bytes } => format!(
            "{}{} in {} allocations: {} at the peak, {} not freed",
            if sample_bytes == 0 { "" } else { "about " },
            HumanBytes(total(0)),
            HumanCount(total(1)),
            HumanBytes(total(2)),
            HumanBytes(total(3)),
        ),
        _ => return None,
    })
}
