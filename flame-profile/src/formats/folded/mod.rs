//! Folded stacks: a line `root;…;leaf weight` for each stack, or `root;…;leaf before after`.

mod columns;
mod evidence;
mod frames;
mod pair;
mod read;

use std::io::{self, Write};

pub use pair::{MissingMetric, PairOptions, pair};

use super::{Format, HEAD_BYTES, thinning_note};
use crate::quantity::tidy;
use crate::tree::{CallTree, Visit};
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

/// Writes a line for each stack that has weight, sorted by frame. A `;` in a name becomes `:`.
/// A stack that would be misread, as one that starts with `# ` would, gets a `;` at that end.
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
    let mut tree = CallTree::default();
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

    let lines = Lines {
        tree,
        columns,
        is_listed,
    };

    // A name that ends in a number or a space can make one weight look like two, or two like one.
    let mut ends_stacks = false;
    if lines
        .tree
        .names()
        .any(|name| columns::split_number(name).is_some() || name.ends_with(char::is_whitespace))
    {
        let mut head = vec![0; HEAD_BYTES as usize];
        let mut room = &mut head[..];
        // This fails once the head is full.
        let _ = lines.write(false, &mut room);
        let length = HEAD_BYTES as usize - room.len();
        let seems_two = Format::of(&head[..length]).is_ok_and(|it| it.name == DIFF_FORMAT.name);
        ends_stacks = seems_two != (lines.columns.len() == 2);
    }
    let note = thinning_note::text(profile.thinning_in(view.metric));
    if let (Some(note), 1) = (note, lines.columns.len()) {
        // To a script that knows no comments, this is a stack of no weight.
        writeln!(output, "# {note} 0")?;
    }
    lines.write(ends_stacks, &mut output)
}

struct Lines {
    tree: CallTree,
    columns: Vec<Vec<f64>>,
    /// By node, whether it has a line even without weight.
    is_listed: Vec<bool>,
}

impl Lines {
    /// Readers drop the empty frame that a `;` at either end of a stack makes.
    fn write(&self, ends_stacks: bool, output: &mut impl Write) -> io::Result<()> {
        let mut line = Vec::new();
        // Where the line ends at each depth on the way to the node at hand.
        let mut ends = vec![0];
        for Visit { node, depth } in self.tree.walk().skip(1) {
            let name = self.tree.name(node);
            ends.truncate(depth);
            line.truncate(ends[depth - 1]);
            if depth > 1 || columns::is_comment(name) || name.starts_with(is_trimmed) {
                line.push(b';');
            }
            line.extend(
                name.bytes()
                    .map(|byte| if byte == b';' { b':' } else { byte }),
            );
            ends.push(line.len());
            if self.is_listed[node] || self.columns.iter().any(|weights| weights[node] != 0.0) {
                let is_caption = depth == 1 && name.trim_end().ends_with([':', ';']);
                if ends_stacks || is_caption {
                    line.push(b';');
                }
                for weights in &self.columns {
                    push_weight(&mut line, weights[node])?;
                }
                line.push(b'\n');
                output.write_all(&line)?;
            }
        }
        Ok(())
    }
}

fn is_trimmed(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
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
