//! What is watched as one.

use flame_profile::select::Services;
use flame_profile::{Profile, label};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// One user's processes of one service. Anyone can give a program another service's name, and must
/// neither cause that one's findings nor see them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// Its name.
    pub service: String,
    /// Its [`label::OWNER`], or nothing.
    pub owner: String,
}

/// The subjects of one profile.
pub(super) struct Subjects {
    /// Each with whether the rows of other services count towards it.
    pub all: IndexMap<Subject, bool, RandomState>,
    /// For each row, a position in `all`.
    pub of_rows: Vec<Option<usize>>,
}

impl Subjects {
    pub fn of(profile: &Profile) -> Self {
        let (services, mut all) = (Services::of(profile), IndexMap::default());
        let mut known = HashMap::default();
        let of_rows = profile.rows().map(|row| {
            *known.entry(row.labels).or_insert_with(|| {
                let name = services.name(profile, row.labels)?;
                let entry = all.entry(Subject {
                    service: name.into(),
                    owner: (profile.label(row.labels, label::OWNER).unwrap_or_default()).into(),
                });
                let place = entry.index();
                *entry.or_default() |= profile.label(row.labels, label::SERVICE) != Some(name);
                Some(place)
            })
        });
        let of_rows = of_rows.collect();
        Self { all, of_rows }
    }
}
