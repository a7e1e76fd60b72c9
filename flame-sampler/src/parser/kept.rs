//! What the helper remembers of files, so that no request repeats the work of another.

use std::fs::File;
use std::time::{Duration, Instant};

use flame_runtimes::Memo;
use flame_symbols::{DebugPart, Image, Location, Symbolizer};
use flame_unwind::table::OnDemand;
use flame_unwind::walk::FileOffset;
use indexmap::IndexMap;

use crate::track::FileKey;

const MAX_ANALYSIS_BYTES: usize = 8 << 20;
const MAX_NAMERS: usize = 16;
/// A namer holds memory and keeps its file's mount busy. It stays for so many times the time that
/// it has taken, so making it again never costs more than that part of a core.
const NAMER_LIFETIME: u32 = 1000;

/// The maps are in order of last use.
#[derive(Default)]
pub(super) struct Kept {
    analyses: IndexMap<FileKey, OnDemand>,
    analysis_bytes: usize,
    /// By file, whether it has a debug file, and whether DWARF is read.
    namers: IndexMap<(FileKey, bool, bool), Namer>,
    pub memo: Memo,
}

impl Kept {
    fn take_analysis(&mut self, file: FileKey) -> OnDemand {
        let kept = self.analyses.shift_remove(&file);
        self.analysis_bytes -= kept.as_ref().map_or(0, OnDemand::size_in_bytes);
        kept.unwrap_or_default()
    }

    pub fn keep_analysis(&mut self, file: FileKey, analysis: OnDemand) {
        self.take_analysis(file);
        if self.analysis_bytes > MAX_ANALYSIS_BYTES {
            let older = self.analyses.drain(..self.analyses.len().div_ceil(2));
            self.analysis_bytes -= older.map(|(_, it)| it.size_in_bytes()).sum::<usize>();
        }
        self.analysis_bytes += analysis.size_in_bytes();
        self.analyses.insert(file, analysis);
    }

    /// Names `offsets` with the arguments of a new [`Symbolizer`], unless one is kept.
    pub fn locate(
        &mut self,
        file: FileKey,
        (binary, debug_file, with_source): (Image, Option<Image>, bool),
        offsets: &[FileOffset],
        open: &mut dyn FnMut(&DebugPart) -> Option<File>,
    ) -> Vec<Location> {
        let (key, started) = ((file, debug_file.is_some(), with_source), Instant::now());
        let mut namer = self.namers.shift_remove(&key).unwrap_or_else(|| Namer {
            symbolizer: Symbolizer::new(binary, debug_file, with_source),
            spent: Duration::ZERO,
            expires: started,
        });
        let mut analysis = self.take_analysis(file);
        let locations = namer.symbolizer.locate(offsets, &mut analysis, open);
        self.keep_analysis(file, analysis);
        if namer.symbolizer.has_index() {
            namer.spent += started.elapsed();
            namer.expires = Instant::now() + namer.spent * NAMER_LIFETIME;
            self.namers.insert(key, namer);
            (self.namers).drain(..self.namers.len().saturating_sub(MAX_NAMERS));
        }
        locations
    }

    /// Returns when to call it again.
    pub fn drop_expired(&mut self) -> Option<Instant> {
        let now = Instant::now();
        self.namers.retain(|_, namer| namer.expires > now);
        self.namers.values().map(|namer| namer.expires).min()
    }
}

struct Namer {
    symbolizer: Symbolizer,
    spent: Duration,
    expires: Instant,
}
