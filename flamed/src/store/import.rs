//! Profiles from elsewhere, kept apart from the host's own samples.

use std::{collections::BTreeMap, io, iter, sync::Arc};

use flame_profile::{Profile, StackId, label};
use flame_proto::{ProfileReceiver, v1};

use super::{
    Answer, Manifest, Query, Shard, ShardError, Shelf, Store, bytes_in_service, next_number, value,
};
use crate::time::{Span, WallTime};

const FILE: &str = "profile";

/// Imports take at most this part of the store, so that they cannot push the host's history out.
const PART_FOR_IMPORTS: u64 = 4;

/// A profile that is ready to be stored.
pub struct Import {
    span: Span,
    values: Vec<Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("imports would take more than a quarter of the store; raise flamed's --max-size")]
    TooLarge,
    #[error("cannot store the import: {0}; free some space on the store's disk")]
    Io(#[from] io::Error),
}

impl Import {
    pub fn new(
        span: Span,
        labels: BTreeMap<String, String>,
        profile: &Profile,
    ) -> io::Result<Self> {
        let header = value::encode(&v1::ImportHeader {
            labels,
            ..Default::default()
        });
        let chunks = flame_proto::profile_chunks(profile).map(|chunk| value::encode(&chunk));
        let values = iter::once(header).chain(chunks).collect::<Result<_, _>>()?;
        Ok(Self { span, values })
    }
}

impl Store {
    /// Returns once the import is on the disk.
    pub fn import(&mut self, import: Import, now: WallTime) -> Result<(), ImportError> {
        let bytes: usize = import.values.iter().map(Vec::len).sum();
        if bytes_in_service(&self.imports) + bytes as u64 > self.max_bytes() / PART_FOR_IMPORTS {
            return Err(ImportError::TooLarge);
        }
        self.folder.disk().check_room_to_write()?;
        let mut manifest = Manifest::default();
        manifest.add(import.span);
        let (number, files) = (next_number(&self.imports, now), vec![(FILE, import.values)]);
        let shard = (self.folder).create_shard(Shelf::Imports, number, manifest, files)?;
        self.imports.push(shard);
        Ok(())
    }
}

/// Sums the imports that the query names by a label, and says whether it is for imports at all.
pub fn answer(imports: &[Arc<Shard>], query: &Query, answer: &mut Answer) -> bool {
    let names_imports = query.filters.iter().any(|it| it.requires(label::IMPORT));
    let mut failures = Vec::new();
    for import in imports.iter().filter(|_| !query.filters.is_empty()) {
        let span = import.manifest().span;
        let Some(span) = span.filter(|&span| query.range.holds_midpoint_of(span)) else {
            continue;
        };
        match import.read_file(FILE, |values| read_if_named(&values, query)) {
            Ok(Some(profile)) => add(answer, span, profile),
            Ok(None) => {}
            Err(error) => failures.push((import, error)),
        }
    }
    let is_for_imports = names_imports || answer.windows > 0;
    if is_for_imports {
        // Imports are moments, with nothing missing between them.
        answer.covered.push(query.range);
        for (import, error) in failures {
            answer.report(import, &error, false);
        }
    }
    is_for_imports
}

fn add(answer: &mut Answer, span: Span, profile: Profile) {
    if answer.windows == 0 {
        answer.profile = profile;
    } else if answer.profile.metrics() == profile.metrics() {
        let all_timed = answer.profile.duration.is_some() && profile.duration.is_some();
        answer.profile.merge(&profile);
        answer.profile.duration = answer.profile.duration.filter(|_| all_timed);
    } else {
        let advice = "choose one with --label import=NAME";
        return answer.warn(format!(
            "imports that measure something else are left out; {advice}"
        ));
    }
    answer.windows += 1;
    answer.resolved = Some(answer.resolved.map_or(span, |resolved| resolved.hull(span)));
}

/// The rows that pass the filters, if the import's own labels are asked for and pass them.
fn read_if_named(values: &[Vec<u8>], query: &Query) -> Result<Option<Profile>, ShardError> {
    let (header, chunks) =
        (values.split_first()).ok_or_else(|| ShardError::damaged("it is empty"))?;
    let labels = value::decode::<v1::ImportHeader>(header)?.labels;
    let own_labels = || labels.iter().map(|(key, value)| (&**key, &**value));
    let mut naming = (query.filters.iter())
        .filter(|filter| labels.keys().any(|key| filter.requires(key)))
        .peekable();
    if naming.peek().is_none() || !naming.all(|filter| filter.passes(own_labels())) {
        return Ok(None);
    }
    let mut receiver = ProfileReceiver::default();
    for chunk in chunks {
        (receiver.push(value::decode(chunk)?)).map_err(ShardError::damaged)?;
    }
    let stored = receiver.finish().map_err(ShardError::damaged)?;

    let mut profile = Profile::new(stored.metrics().to_vec());
    profile.duration = stored.duration;
    for row in stored.rows() {
        // A uid from elsewhere does not make the samples those of this host's user.
        let of_row = (stored.labels(row.labels))
            .filter(|&(key, _)| key != label::OWNER && !labels.contains_key(key));
        let all: Vec<_> = own_labels().chain(of_row).collect();
        if query
            .filters
            .iter()
            .all(|it| it.passes(all.iter().copied()))
        {
            let frames: Vec<_> = stored.frames_leaf_first(row.stack).collect();
            let stack = frames.iter().rfold(StackId::EMPTY, |callers, &frame| {
                let frame = profile.adopt_frame(&stored, stored.frame(frame));
                profile.push(callers, frame)
            });
            let labels = profile.intern_labels(all);
            profile.add(labels, stack, row.values);
        }
    }
    Ok(Some(profile))
}
