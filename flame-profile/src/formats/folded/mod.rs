//! Folded stacks: a line `root;…;leaf weight` for each stack, or `root;…;leaf before after`.

mod columns;
mod frames;
mod pair;
mod read;

use std::io::{self, Write};

pub use pair::{PairOptions, pair};

use super::Format;
use crate::quantity::tidy;
use crate::tree::CallTree;
use crate::{Profile, View};

/// Has no mark of its own, so it takes what no other format claims.
pub(super) const FORMAT: Format = Format {
    name: "folded",
    detect: |_| true,
    read: read::one_column,
};

pub(super) const DIFF_FORMAT: Format = Format {
    name: "diff-folded",
    detect: columns::are_two,
    read: read::two_columns,
};

/// Every whole number up to this is exact as an `f64`.
const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Writes a line for each stack that has weight, sorted by frame. A `;` in a name becomes `:`,
/// and `_` goes before a root that is blank or would start a comment.
///
/// A profile with [`Profile::before_and_after`] gets both weights on each line.
///
/// ```
/// use flame_profile::{View, formats};
///
/// let profile = formats::read(&b"b 1\na;c 0.5\nb 2\n"[..], &Default::default())?.profile;
/// let mut text = Vec::new();
/// formats::folded::write(&profile, &View::default(), &mut text)?;
/// assert_eq!(text, b"a;c 0.5\nb 3\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write(profile: &Profile, view: &View, mut output: impl Write) -> io::Result<()> {
    let mut tree = CallTree::new();
    let leaves = tree.insert(profile, view);
    let metrics = (profile.before_and_after()).map_or_else(|| vec![view.metric], Vec::from);
    let columns: Vec<Vec<f64>> = (metrics.into_iter())
        .map(|metric| tree.self_weights(profile, &leaves, metric))
        .collect();
    // GHC's report lists the cost centres that cost nothing too, and its folded form keeps them.
    let mut is_listed = vec![false; tree.len()];
    if profile.metric_index("entries").is_some() {
        leaves.nodes().for_each(|node| is_listed[node] = true);
    }

    let mut line = Vec::new();
    // Where the line ends at each depth on the way to the node at hand.
    let mut ends = vec![0];
    for visit in tree.walk().skip(1) {
        ends.truncate(visit.depth);
        line.truncate(ends[visit.depth - 1]);
        if visit.depth > 1 {
            line.push(b';');
        } else if hides_its_line(tree.name(visit.node)) {
            line.push(b'_');
        }
        let name = tree.name(visit.node).bytes();
        line.extend(name.map(|byte| if byte == b';' { b':' } else { byte }));
        ends.push(line.len());
        if is_listed[visit.node] || columns.iter().any(|weights| weights[visit.node] != 0.0) {
            for weights in &columns {
                push_weight(&mut line, weights[visit.node])?;
            }
            line.push(b'\n');
            output.write_all(&line)?;
        }
    }
    Ok(())
}

fn hides_its_line(root: &str) -> bool {
    columns::is_comment(root.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}'))
}

fn push_weight(line: &mut Vec<u8>, weight: f64) -> io::Result<()> {
    let whole = weight as u64;
    if whole as f64 == weight && weight <= MAX_EXACT {
        line.push(b' ');
        line.write_all(itoa::Buffer::new().format(whole).as_bytes())
    } else {
        write!(line, " {}", tidy(weight))
    }
}
