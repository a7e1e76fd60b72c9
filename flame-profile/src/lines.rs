//! The weights of each function's source lines.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::{Frame, FrameKind, LabelsId, NameId, Profile, StackId, View, printable};

/// A profile with a weight for each of its rows: one of its metrics, or one side of a comparison.
pub struct Column<'a> {
    /// Whose rows they are.
    pub profile: &'a Profile,
    /// Row after row.
    pub weights: Vec<f64>,
}

/// What a line or a function cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weight {
    /// Of the stacks that end in it.
    pub own: f64,
    /// Of the stacks that hold it, however many times.
    pub total: f64,
}

/// One function's lines in one file. Weights are by column.
#[derive(Debug, Default)]
pub struct Listing {
    /// The name as shown, but the same whether or not it was inlined.
    pub function: String,
    /// What its frames are called in the view.
    pub names: BTreeSet<String>,
    /// As it was recorded.
    pub path: String,
    /// The builds of its module.
    pub builds: BTreeSet<String>,
    /// Where it is defined, if the last column that has it knows one such line.
    pub start_line: Option<u32>,
    /// Whether it starts elsewhere in another column, whose lines are counted as if it had not.
    pub has_moved: bool,
    /// Of the whole function.
    pub weights: Vec<Weight>,
    /// By line, with 0 for code whose line is not known.
    pub lines: BTreeMap<u32, Vec<Weight>>,
}

impl<'a> Column<'a> {
    /// One of the profile's own.
    pub fn of_metric(profile: &'a Profile, metric: usize) -> Self {
        let weights = profile.rows().map(|row| row.values[metric]).collect();
        Self { profile, weights }
    }

    /// For each source file, the labels under which its code ran.
    pub fn labels_by_path(&self) -> HashMap<String, HashSet<LabelsId>> {
        let (profile, mut seen) = (self.profile, HashSet::default());
        let mut by_file: HashMap<[NameId; 2], HashSet<LabelsId>> = HashMap::default();
        for row in profile.rows() {
            let mut stack = row.stack;
            while let Some((callers, frame)) = profile
                .pop(stack)
                .filter(|_| seen.insert((row.labels, stack)))
            {
                let Frame { folder, file, .. } = *profile.frame(frame);
                by_file
                    .entry([folder, file])
                    .or_default()
                    .insert(row.labels);
                stack = callers;
            }
        }
        let mut by_path: HashMap<String, HashSet<LabelsId>> = HashMap::default();
        for (parts, labels) in by_file {
            by_path
                .entry(parts.map(|it| profile.name(it)).concat())
                .or_default()
                .extend(labels);
        }
        by_path
    }

    /// The weight of each of `count` groups of frames, given the group of each frame.
    fn sum(&self, groups: &[Option<usize>], count: usize) -> Vec<Weight> {
        let stacks = Vec::from_iter(self.profile.stack_table());
        let mut own = vec![0.0; stacks.len() + 1];
        for (row, weight) in self.profile.rows().zip(&self.weights) {
            own[row.stack.index()] += weight;
        }
        let (mut totals, mut first_callee) = (own.clone(), vec![0; own.len()]);
        let mut sibling = first_callee.clone();
        for (place, (callers, _)) in stacks.iter().enumerate().rev() {
            totals[callers.index()] += totals[place + 1];
            sibling[place + 1] = std::mem::replace(&mut first_callee[callers.index()], place + 1);
        }

        let (mut sums, mut under_way) = (vec![Weight::default(); count], vec![0_u32; count]);
        let mut pending = vec![(first_callee[StackId::EMPTY.index()], true)];
        while let Some((stack, is_entered)) = pending.pop() {
            let Some((_, frame)) = stack.checked_sub(1).map(|it| stacks[it]) else {
                continue;
            };
            if is_entered {
                pending.extend([
                    (sibling[stack], true),
                    (stack, false),
                    (first_callee[stack], true),
                ]);
            }
            match groups[frame.index()] {
                Some(group) if is_entered => {
                    sums[group].own += own[stack];
                    sums[group].total += if under_way[group] == 0 {
                        totals[stack]
                    } else {
                        0.0
                    };
                    under_way[group] += 1;
                }
                Some(group) => under_way[group] -= 1,
                None => {}
            }
        }
        sums
    }
}

/// A function and its file.
type Key = (String, String);

/// Every function that has weight and a line, in each of its files.
pub fn listings(columns: &[Column<'_>], view: &View) -> Vec<Listing> {
    let mut found: IndexMap<Key, Listing> = IndexMap::new();
    // From the last, to whose lines those of the others are moved.
    for (number, column) in columns.iter().enumerate().rev() {
        let profile = column.profile;
        if profile.frame_table().all(|frame| frame.line == 0) {
            continue;
        }
        let renamed = successors(&found, profile);
        let mut starts: HashMap<usize, BTreeSet<u32>> = HashMap::default();
        let places = Vec::from_iter(profile.frame_table().map(|frame| {
            (frame.file != NameId::EMPTY && frame.kind != FrameKind::Marker).then_some(())?;
            let key = key_of(profile, frame);
            let entry = found.entry(renamed.get(&key).cloned().unwrap_or(key));
            let (place, listing) = (entry.index(), entry.or_default());
            listing.names.insert(view.frame_text(profile, frame));
            let build = Some(profile.name(frame.build)).filter(|it| !it.is_empty());
            listing.builds.extend(build.map(|it| printable(it).into()));
            starts.entry(place).or_default().insert(frame.start_line);
            Some(place)
        }));

        let mut shifts = vec![0; found.len()];
        for (place, starts) in starts {
            let listing = &mut found[place];
            // Lambdas and overloads share a name.
            let start = starts
                .first()
                .copied()
                .filter(|&it| it > 0 && starts.len() == 1);
            match start.zip(listing.start_line) {
                Some((start, later)) => shifts[place] = later.wrapping_sub(start),
                None if listing.weights.is_empty() => listing.start_line = start,
                None => {}
            }
            listing.has_moved |= shifts[place] != 0;
            listing.weights.resize(columns.len(), Weight::default());
        }
        for (place, weight) in column.sum(&places, found.len()).into_iter().enumerate() {
            found[place].weights[number] = weight;
        }

        let mut lines: IndexMap<(usize, u32), ()> = IndexMap::new();
        let groups = Vec::from_iter(profile.frame_table().zip(&places).map(|(frame, place)| {
            let line = match frame.line {
                0 => 0,
                line => line.saturating_add_signed(shifts[(*place)?].cast_signed()),
            };
            Some(lines.insert_full(((*place)?, line), ()).0)
        }));
        for (&(place, line), weight) in lines.keys().zip(column.sum(&groups, lines.len())) {
            if weight.total != 0.0 {
                let weights = found[place].lines.entry(line);
                weights.or_insert_with(|| vec![Weight::default(); columns.len()])[number] = weight;
            }
        }
    }
    let named = found
        .into_iter()
        .map(|((function, path), listing)| Listing {
            function,
            path,
            ..listing
        });
    named
        .filter(|it| it.lines.keys().any(|&line| line > 0))
        .collect()
}

fn key_of(profile: &Profile, frame: &Frame) -> Key {
    let plain = Frame {
        inlined: false,
        ..*frame
    };
    (
        View::default().frame_text(profile, &plain),
        profile.source_path(frame),
    )
}

/// For the functions of `profile` that `later` has only in another folder, such as that of the next
/// release, their keys there.
fn successors(later: &IndexMap<Key, Listing>, profile: &Profile) -> HashMap<Key, Key> {
    if later.is_empty() {
        return HashMap::default();
    }
    let own = HashSet::from_iter(profile.frame_table().map(|frame| key_of(profile, frame)));
    let mut strays: HashMap<(&str, &str), [Vec<&Key>; 2]> = HashMap::default();
    let old = own
        .iter()
        .filter(|it| !later.contains_key(*it))
        .map(|it| (0, it));
    for (side, key) in old.chain(
        later
            .keys()
            .filter(|it| !own.contains(it))
            .map(|it| (1, it)),
    ) {
        let file = key.1.rsplit('/').next().unwrap_or_default();
        strays.entry((&key.0, file)).or_default()[side].push(key);
    }
    let pairs = strays
        .into_values()
        .filter_map(|[old, new]| match (&*old, &*new) {
            (&[old], &[new]) => Some((old.clone(), new.clone())),
            _ => None,
        });
    pairs.collect()
}
