//! Keeping apart functions that have one name and different source files.
//!
//! Each gets as much of its path as tells it from the others: `run (billing.py)`.

use foldhash::{HashMap, HashSet};

use super::{Frame, FrameKind, Profile};

const SEPARATORS: [char; 2] = ['/', '\\'];
/// Paths that differ only further up are copies of one file.
const MOST_PARTS: usize = 16;

/// By bare name: how many parts of their paths its functions show.
type Parts = HashMap<String, usize>;

impl Profile {
    /// For a reader whose frames have the file in which their function is defined.
    pub(crate) fn tell_namesakes_apart(&mut self) {
        let mut paths: HashMap<&str, HashSet<String>> = HashMap::default();
        for frame in self.frames.iter().filter(|it| self.has_file(it)) {
            let name = self.bare_name(frame).0;
            paths.entry(name).or_default().insert(self.path(frame));
        }
        let shared = paths.into_iter().filter(|(_, paths)| paths.len() > 1);
        let parts = shared.filter_map(|(name, paths)| {
            let distinct = |parts| HashSet::from_iter(paths.iter().map(|it| tail(it, parts))).len();
            let all = distinct(MOST_PARTS);
            let parts = (1..=MOST_PARTS).find(|&parts| distinct(parts) == all)?;
            (all > 1).then(|| (name.to_owned(), parts))
        });
        self.show_paths(&parts.collect());
    }

    /// Gives a function the same name in both profiles, where only one of them has its namesake.
    pub fn name_alike(&mut self, other: &mut Self) {
        let mut parts = Parts::default();
        for profile in [&*self, &*other] {
            for frame in &profile.frames {
                if let (name, Some(path)) = profile.bare_name(frame) {
                    let known = parts.entry(name.into()).or_default();
                    *known = path.split(SEPARATORS).count().max(*known);
                }
            }
        }
        self.show_paths(&parts);
        other.show_paths(&parts);
    }

    /// A function's name, and the end of its path if that was added to it.
    pub(crate) fn bare_name(&self, frame: &Frame) -> (&str, Option<&str>) {
        let name = self.name(frame.function);
        let file = tail(self.name(frame.file), 1);
        let start = name.strip_suffix(')').and_then(|it| it.strip_suffix(file));
        let parts = start
            .filter(|_| self.has_file(frame))
            .and_then(|it| it.rsplit_once(" ("));
        match parts {
            Some((bare, folders)) if folders.is_empty() || folders.ends_with(SEPARATORS) => {
                (bare, Some(&name[bare.len() + 2..name.len() - 1]))
            }
            _ => (name, None),
        }
    }

    /// Of `(anonymous) (app.js:12)` or `{closure} (app.php:12)`: the name, the file, and the file with the line that defines it.
    pub(crate) fn name_by_place(&self, frame: &Frame) -> Option<(&str, &str, &str)> {
        let (name, place) = (self.name(frame.function).strip_suffix(')')?).rsplit_once(" (")?;
        let (file, line) = place.rsplit_once(':')?;
        let is_place = file == tail(self.name(frame.file), 1) && line.parse::<u32>().is_ok();
        (is_place && name.ends_with([')', '}'])).then_some((name, file, place))
    }

    fn has_file(&self, frame: &Frame) -> bool {
        !self.name(frame.file).is_empty()
    }

    /// A script's folder may be its module.
    fn path(&self, frame: &Frame) -> String {
        let (folder, file) = (self.name(frame.module), self.name(frame.file));
        match frame.kind == FrameKind::Interpreted && folder.ends_with(SEPARATORS) {
            true => [folder, file].concat(),
            false => file.trim_start_matches("./").into(),
        }
    }

    fn show_paths(&mut self, parts: &Parts) {
        for index in 0..self.frames.len() {
            let frame = self.frames[index];
            let name = self.bare_name(&frame).0;
            if let Some(&parts) = parts.get(name).filter(|_| self.has_file(&frame)) {
                let name = format!("{name} ({})", tail(&self.path(&frame), parts));
                let function = self.intern_name(&name);
                // This fails if the source has that very frame too, and both may then stay.
                let _ = (self.frames).replace_index(index, Frame { function, ..frame });
            }
        }
    }
}

/// The last so many parts of a path.
fn tail(path: &str, parts: usize) -> &str {
    let separator = path.rmatch_indices(SEPARATORS).nth(parts - 1);
    separator.map_or(path, |(at, _)| &path[at + 1..])
}
