//! From the ids of stacks to their frames.

use std::collections::BTreeMap;

use anyhow::Result;
use flame_profile::{Frame, FrameId, FrameKind, Profile, StackId};
use flame_proto::v1;
use foldhash::{HashMap, HashSet};

use crate::fleet::{
    binary::FromRowBinary,
    database::Database,
    sql,
    tables::{FRAMES, STACKS, Table},
};

const IDS_A_QUERY: usize = 250_000;
/// They are in the URL, which a server limits to 16 KB.
const HOURS_A_QUERY: u32 = 256;
/// A stack's base has none itself, unless a roll-up had shortened it.
const DEEPEST_BASE: usize = 8;

/// The name of a stack or frame that the server lacks.
pub const MISSING: &str = "[missing]";

/// By id, an hour under which each is filed.
pub type Wanted = HashMap<u64, u32>;

#[derive(Default)]
pub struct Stacks {
    /// The base and the frames of each.
    stored: HashMap<u64, (u64, Vec<u64>)>,
    frames: HashMap<u64, FrameId>,
    built: HashMap<u64, StackId>,
    pub is_incomplete: bool,
}

impl Stacks {
    /// Fetches these stacks, and puts their frames into `profile`.
    pub fn fetch(database: &Database, mut wanted: Wanted, profile: &mut Profile) -> Result<Self> {
        let (mut stacks, mut frames) = (Self::default(), Wanted::default());
        let mut part = "";
        for _ in 0..DEEPEST_BASE {
            let mut bases = Wanted::default();
            let columns = "hour, base, frames";
            look_up(database, STACKS, columns, part, &wanted, |id, stack| {
                let (hour, base, own): (u32, u64, Vec<u64>) = stack;
                bases.insert(base, hour);
                frames.extend(own.iter().map(|&frame| (frame, hour)));
                stacks.stored.insert(id, (base, own));
            })?;
            bases.retain(|base, _| *base != 0 && !stacks.stored.contains_key(base));
            (wanted, part) = (bases, "AND rare = 0");
        }
        let added = match database.is_current() {
            true => "build, fingerprint, folder, start_line",
            false => {
                "materialize(''), materialize(toUInt32(0)), materialize(''), materialize(toUInt32(0))"
            }
        };
        let columns = &format!("name, module, file, line, code_offset, kind, inlined, {added}");
        let mut found = BTreeMap::new();
        look_up(database, FRAMES, columns, "", &frames, |id, columns| {
            found.insert(id, columns);
        })?;
        // In order, as thinning depends on their numbers.
        let interned = found.into_iter().map(|(id, it)| (id, intern(profile, it)));
        stacks.frames.extend(interned);
        Ok(stacks)
    }

    pub fn build(&mut self, id: u64, profile: &mut Profile) -> StackId {
        if let Some(&stack) = self.built.get(&id) {
            return stack;
        }
        // Taking it out also ends a ring of bases.
        let stack = match self.stored.remove(&id) {
            Some((base, frames)) => {
                let callers = match base {
                    0 => StackId::EMPTY,
                    _ => self.build(base, profile),
                };
                frames
                    .iter()
                    .fold(callers, |callers, frame| match self.frames.get(frame) {
                        Some(&frame) => profile.push(callers, frame),
                        None => self.push_missing(profile, callers),
                    })
            }
            None => self.push_missing(profile, StackId::EMPTY),
        };
        self.built.insert(id, stack);
        stack
    }

    fn push_missing(&mut self, profile: &mut Profile, callers: StackId) -> StackId {
        self.is_incomplete = true;
        let marker = Frame::new(profile.intern_name(MISSING), FrameKind::Marker);
        let marker = profile.intern_frame(marker);
        profile.push(callers, marker)
    }
}

fn look_up<Columns: FromRowBinary>(
    database: &Database,
    table: Table,
    columns: &str,
    part: &str,
    wanted: &Wanted,
    mut visit: impl FnMut(u64, Columns),
) -> Result<()> {
    let table = database.table(table);
    let mut keys = Vec::from_iter(wanted.iter().map(|(&id, &hour)| (hour, id)));
    keys.sort_unstable();
    let spans = keys.chunk_by(|a, b| a.0 / HOURS_A_QUERY == b.0 / HOURS_A_QUERY);
    for keys in spans.flat_map(|keys| keys.chunks(IDS_A_QUERY)) {
        let hours = sql::set(HashSet::from_iter(keys.iter().map(|&(hour, _)| hour)));
        let query = format!(
            "id, {columns} FROM {table} WHERE hour IN {hours} {part} AND id IN ids LIMIT 1 BY id"
        );
        let ids = keys.iter().map(|&(_, id)| id);
        database.server.each_among(&query, ids, |(id, columns)| {
            visit(id, columns);
            Ok(())
        })?;
    }
    Ok(())
}

type FrameColumns = (
    (String, String, String),
    (u32, i64, u8, u8),
    (String, u32, String, u32),
);

fn intern(profile: &mut Profile, columns: FrameColumns) -> FrameId {
    let (names, (line, offset, kind, inlined), (build, fingerprint, folder, start_line)) = columns;
    let kind = v1::FrameKind::try_from(i32::from(kind)).unwrap_or_default();
    let frame = Frame {
        module: profile.intern_name(&names.1),
        file: profile.intern_name(&names.2),
        build: profile.intern_name(&build),
        fingerprint,
        folder: profile.intern_name(&folder),
        line,
        start_line,
        offset: offset.try_into().ok(),
        inlined: inlined != 0,
        ..Frame::new(profile.intern_name(&names.0), kind.into())
    };
    profile.intern_frame(frame)
}
