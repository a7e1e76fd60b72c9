//! Profiles from elsewhere, kept apart from the host's own samples.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    io, iter,
    sync::Arc,
};

use flame_profile::{Profile, label};
use flame_proto::{ProfileReceiver, v1};
use prost::Message;

use super::{
    Answer, Manifest, Query, Shard, ShardError, Shelf, Store, bytes_in_service, in_service,
    next_number, value,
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
        is_undated: bool,
        labels: BTreeMap<String, String>,
        profile: &Profile,
    ) -> io::Result<Self> {
        let header = value::encode(&v1::ImportHeader {
            labels,
            undated: is_undated,
            ..Default::default()
        });
        let chunks = flame_proto::profile_chunks(profile).map(|chunk| value::encode(&chunk));
        let values = iter::once(header).chain(chunks).collect::<Result<_, _>>()?;
        Ok(Self { span, values })
    }
}

impl Store {
    /// Returns once the import is on the disk. It takes the place of an earlier copy.
    pub fn import(&mut self, import: Import, now: WallTime) -> Result<(), ImportError> {
        let bytes: usize = import.values.iter().map(Vec::len).sum();
        let is_copy = |earlier: &&Arc<Shard>| {
            let is_same = |values| Ok(values == import.values);
            earlier.manifest().span == Some(import.span)
                && earlier.read_file(FILE, is_same).unwrap_or(false)
        };
        let copies = Vec::from_iter(in_service(&self.imports).filter(is_copy).cloned());
        if bytes_in_service(&self.imports) - bytes_in_service(&copies) + bytes as u64
            > self.max_bytes() / PART_FOR_IMPORTS
        {
            return Err(ImportError::TooLarge);
        }
        self.folder.disk().check_room_to_write()?;
        let mut manifest = Manifest::default();
        manifest.add(import.span);
        let (number, files) = (next_number(&self.imports, now), vec![(FILE, import.values)]);
        let shard = (self.folder).create_shard(Shelf::Imports, number, manifest, files)?;
        self.imports.push(shard);
        copies.iter().for_each(|copy| copy.delete());
        // The running time lags by up to a window, so the next prune sets the birth.
        self.ages.births.imports.insert(number, i64::MAX);
        self.ages.save();
        Ok(())
    }
}

/// Sums the imports that the query names by a label, each profile once for a time, and says whether it is for imports at all.
pub fn answer(imports: &[Arc<Shard>], query: &Query, answer: &mut Answer) -> bool {
    let names_imports = query.filters.iter().any(|it| it.requires(label::IMPORT));
    let (mut failures, mut counted) = (Vec::new(), HashSet::new());
    for import in imports.iter().filter(|_| !query.filters.is_empty()) {
        let span = import.manifest().span;
        let Some(span) = span.filter(|&span| query.range.holds_midpoint_of(span)) else {
            continue;
        };
        match import.read_file(FILE, |values| read_if_named(&values, query)) {
            Ok(Some(found)) if counted.insert((found.digest, found.is_dated.then_some(span))) => {
                add(answer, span, found.profile)
            }
            Ok(_) => {}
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
    let shared = answer.profile.columns_shared_with(&profile);
    if answer.windows == 0 {
        answer.profile = profile;
    } else if !shared.is_empty() {
        answer.profile.keep_columns(shared);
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

struct Found {
    profile: Profile,
    /// Of its labels and all its rows.
    digest: u64,
    is_dated: bool,
}

/// The rows that pass the filters, if the import's own labels are asked for and pass them.
fn read_if_named(values: &[Vec<u8>], query: &Query) -> Result<Option<Found>, ShardError> {
    let (header, chunks) =
        (values.split_first()).ok_or_else(|| ShardError::damaged("it is empty"))?;
    let v1::ImportHeader {
        labels, undated, ..
    } = value::decode(header)?;
    let own_labels = || labels.iter().map(|(key, value)| (&**key, &**value));
    let mut naming = (query.filters.iter())
        .filter(|filter| labels.keys().any(|key| filter.requires(key)))
        .peekable();
    if naming.peek().is_none() || !naming.all(|filter| filter.passes(own_labels())) {
        return Ok(None);
    }
    let (mut receiver, mut digest) = (ProfileReceiver::default(), DefaultHasher::new());
    labels.hash(&mut digest);
    for chunk in chunks {
        let mut chunk: v1::ProfileChunk = value::decode(chunk)?;
        // Without the units, which format 1 gave to numbers that have none.
        let header = chunk.header.take();
        for metric in header.iter().flat_map(|header| &header.metrics) {
            metric.name.hash(&mut digest);
        }
        chunk.encode_to_vec().hash(&mut digest);
        (receiver.push(v1::ProfileChunk { header, ..chunk })).map_err(ShardError::damaged)?;
    }
    let stored = receiver.finish().map_err(ShardError::damaged)?;

    let mut profile = Profile::new(stored.metrics().to_vec());
    profile.duration = stored.duration;
    let (stacks, mut kept) = (profile.adopt_stacks(&stored), HashMap::new());
    for row in stored.rows() {
        let kept = kept.entry(row.labels).or_insert_with(|| {
            // A uid from elsewhere does not make the samples those of this host's user.
            let of_row = (stored.labels(row.labels))
                .filter(|&(key, _)| key != label::OWNER && !labels.contains_key(key));
            let all: Vec<_> = own_labels().chain(of_row).collect();
            let passes = (query.filters.iter()).all(|it| it.passes(all.iter().copied()));
            passes.then(|| profile.intern_labels(all))
        });
        if let Some(labels) = *kept {
            profile.add(labels, stacks[row.stack.index()], row.values);
        }
    }
    Ok(Some(Found {
        profile,
        digest: digest.finish(),
        is_dated: !undated,
    }))
}
