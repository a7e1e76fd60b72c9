//! The weights at the end of a line, and whether a file has one or two.

use foldhash::HashSet;

use crate::formats::Head;
use crate::formats::malformed::BANNER_LINES;

/// Above any 64-bit counter, and low enough that sums stay finite.
const MAX_WEIGHT: f64 = 1e20;

pub(super) fn is_comment(line: &str) -> bool {
    line.is_empty() || line == "#" || line.starts_with("# ")
}

/// What comes before the last word of `line`, and that word as a weight.
pub(super) fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (names, weight) = line.rsplit_once(char::is_whitespace)?;
    let weight: f64 = weight.parse().ok()?;
    (0.0..=MAX_WEIGHT)
        .contains(&weight)
        .then(|| (names.trim_end(), weight))
}

/// Like [`split_weight`], but gives up early on a long name.
pub(super) fn split_number(names: &str) -> Option<(&str, f64)> {
    let stem = names.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    (stem.len() < names.len() && stem.ends_with(char::is_whitespace))
        .then(|| split_weight(names))?
}

/// Whether nearly every stack has two weights. `worker 1 20` may also be a thread's name and one weight,
/// which shows when `worker` comes up again with another number, or with a number as a caller.
pub(super) fn are_two(head: &Head) -> bool {
    let mut stacks = HashSet::default();
    let mut others = 0;
    let mut numbered_callers = HashSet::default();
    let lines = head.whole_lines().map(str::trim);
    for (names, _) in lines.filter(|it| !is_comment(it)).filter_map(split_weight) {
        let Some((stack, _)) = split_number(names) else {
            others += 1;
            if others > BANNER_LINES {
                return false;
            }
            continue;
        };
        if !stacks.insert(stack) {
            return false;
        }
        let callers = stack.rsplit(';').skip(1);
        numbered_callers.extend(callers.filter_map(split_number).map(|(stem, _)| stem));
    }
    let mut leaves = stacks.iter().filter_map(|stack| stack.rsplit(';').next());
    stacks.len() as u64 >= (3 * others).max(1)
        && !leaves.any(|leaf| !leaf.is_empty() && numbered_callers.contains(leaf))
}

/// Whether what comes before a number is like `Total samples:`, and so no stack.
pub(super) fn is_caption(names: &str) -> bool {
    names.ends_with(':') && !names.contains(';')
}
