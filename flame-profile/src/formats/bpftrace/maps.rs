//! The entries of all maps, kept until it is known which maps have stacks.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::key::Key;
use crate::formats::call_tree::{add_weight, frames};
use crate::formats::malformed::Malformed;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning};
use crate::{FrameId, Metric, StackId, Unit, printable};

/// More maps than this get no columns of their own.
const MOST_COLUMNS: usize = 16;

pub struct Maps {
    /// Each map's name, and whether any of its keys has a stack.
    maps: IndexMap<Box<str>, bool, RandomState>,
    /// Each frame's name, and whether it is a function.
    names: IndexSet<(Box<str>, bool), RandomState>,
    /// By map and by names, outermost first.
    values: IndexMap<(usize, Box<[usize]>), f64, RandomState>,
    pub lost_events: f64,
    pub malformed: Malformed,
}

/// One key of one map.
#[derive(Clone, Copy)]
pub struct Entry(usize);

impl Maps {
    pub fn new(expected: &'static str) -> Self {
        Self {
            maps: IndexMap::default(),
            names: IndexSet::default(),
            values: IndexMap::default(),
            lost_events: 0.0,
            malformed: Malformed::new(expected),
        }
    }

    /// The entry for a key that was read on line `line`, unless it has no room for a stack.
    pub fn entry(&mut self, line: u64, map: &str, key: &Key) -> Result<Option<Entry>, ReadError> {
        if !key.has_stack() && !key.has_empty_part {
            return Ok(None);
        }
        let map = self.maps.entry(map.into());
        let map_index = map.index();
        *map.or_default() |= key.has_stack();

        let labels = key.labels.iter().map(|&label| (label.into(), false));
        let names: Box<[_]> = (labels.chain(key.functions().map(|name| (name.into(), true))))
            .map(|name| self.names.insert_full(name).0)
            .collect();
        ReadError::check_depth(names.len(), line)?;
        let value = self.values.entry((map_index, names));
        let entry = Entry(value.index());
        value.or_default();
        Ok(Some(entry))
    }

    pub fn add(&mut self, entry: Entry, value: f64) {
        self.values[entry.0] += value;
    }

    /// The first column adds up all maps. Where there are several, each has a column too.
    pub fn finish(self, options: &ReadOptions) -> Result<Loaded, ReadError> {
        let with_stacks: Vec<usize> = (0..self.maps.len()).filter(|&it| self.maps[it]).collect();
        let columns = match with_stacks.len() {
            2..=MOST_COLUMNS => &with_stacks[..],
            _ => &[],
        };
        let name = |map: usize| printable(&self.maps.keys()[map]).into_owned();
        let sum = options.folded_metric.clone();
        let mut metrics = vec![sum.unwrap_or_else(Metric::unstated)];
        metrics.extend(columns.iter().map(|&map| Metric {
            name: name(map),
            unit: Unit::Other(format!("in {}", name(map))),
        }));

        let mut profile = options.profile(metrics);
        let frames: Vec<FrameId> = (self.names.iter())
            .map(|(name, is_function)| match is_function {
                true => frames::function(&mut profile, name),
                false => frames::marker(&mut profile, name),
            })
            .collect();
        for ((map, names), &value) in self.values.iter().filter(|((map, _), _)| self.maps[*map]) {
            let stack = (names.iter()).fold(StackId::EMPTY, |callers, &name| {
                profile.push(callers, frames[name])
            });
            let own = columns.iter().map(|it| if it == map { value } else { 0.0 });
            let values: Vec<f64> = [value].into_iter().chain(own).collect();
            add_weight(&mut profile, stack, &values);
        }

        let mut warnings = Vec::new();
        if with_stacks.len() > 1 {
            let count = with_stacks.len();
            let hint = (columns.first())
                .map(|&map| format!("; to see one, name it, as in --metric {}", name(map)));
            let hint = hint.unwrap_or_default();
            warnings.push(format!("{count} maps have stacks and are added up{hint}"));
        }
        if self.lost_events > 0.0 {
            warnings.push(format!("bpftrace lost {} events", self.lost_events));
        }
        let mut loaded = self
            .malformed
            .finish(profile)
            .map_err(|error| match error {
                ReadError::Empty => ReadError::Broken {
                    cause: "no map has a stack as its key".into(),
                    advice: "count stacks, as in `@[kstack, ustack, comm] = count()`",
                },
                other => other,
            })?;
        (loaded.warnings).extend(warnings.into_iter().map(Warning::Incomplete));
        Ok(loaded)
    }
}
