//! Reading and writing profile files.

mod bpftrace;
mod call_tree;
mod cpuprofile;
mod dtrace;
mod error;
pub mod folded;
mod gdb;
mod ghcprof;
mod input;
mod instruments;
mod jstack;
mod malformed;
mod perf;
mod perf_data;
mod perf_report;
pub mod pprof;
mod sample;
pub mod speedscope;
mod symbol;
mod vsprof;
mod vtune;
mod xctrace;

use std::io::Read;

pub use error::{ReadError, Warning};

use crate::{Metric, Profile};

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 32 << 20;
/// The deepest stack that is read, in frames.
pub const MAX_DEPTH: usize = 1_000_000;
/// The most that compressed input may expand to, in bytes.
pub const MAX_DECOMPRESSED_BYTES: u64 = 16 << 30;

/// A format that can be read.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    name: &'static str,
    detect: fn(&Head) -> bool,
    /// Takes decompressed bytes.
    read: fn(&mut dyn Read, &ReadOptions) -> Result<Loaded, ReadError>,
}

/// The start of a decompressed input, from which its format is told.
struct Head<'a> {
    bytes: &'a [u8],
    /// The same as text. Its last line may be cut short.
    text: &'a str,
}

const HEAD_BYTES: u64 = 256 << 10;

const FOLDED: Format = Format {
    name: "folded",
    detect: |_| true,
    read: folded::read,
};

impl Format {
    /// Every format that can be read, in the order in which they are tried.
    pub const ALL: &[Self] = &[
        perf_data::FORMAT,
        pprof::FORMAT,
        speedscope::FORMAT,
        cpuprofile::FORMAT,
        xctrace::FORMAT,
        ghcprof::FORMAT,
        sample::FORMAT,
        instruments::FORMAT,
        vtune::FORMAT,
        vsprof::FORMAT,
        perf_report::FORMAT,
        jstack::FORMAT,
        gdb::FORMAT,
        bpftrace::FORMAT,
        perf::FORMAT,
        dtrace::FORMAT,
        FOLDED,
    ];

    /// The format that `--from` calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.name == name)
    }

    /// What `--from` calls this format.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// What a file does not say about itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, where the caller knows it.
    pub format: Option<Format>,
    /// What the weights of folded stacks count, if not samples.
    pub folded_metric: Option<Metric>,
    /// Keeps the order and the times of the samples, for [`Profile::steps`].
    pub keep_order: bool,
    /// perf: the event to keep, in place of the first.
    pub event: Option<String>,
    /// perf: names an unknown function with its address.
    pub addresses: bool,
    /// DTrace: keeps the offsets in frames.
    pub offsets: bool,
    /// `sample` and VTune: leaves the module out of each name.
    pub without_modules: bool,
}

impl ReadOptions {
    /// An empty profile for a reader to fill.
    fn profile(&self, metrics: Vec<Metric>) -> Profile {
        let mut profile = Profile::new(metrics);
        if self.keep_order {
            profile.keep_order();
        }
        profile
    }
}

/// A profile, and what was wrong with the file that it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// All that could be read. It has at least one row.
    pub profile: Profile,
    /// For the user to see.
    pub warnings: Vec<Warning>,
    /// The column that the format's own tools fold by, such as perf's period.
    pub folding_metric: usize,
}

impl Loaded {
    fn new(profile: Profile, warnings: Vec<Warning>) -> Result<Self, ReadError> {
        if profile.is_empty() {
            return Err(ReadError::Empty);
        }
        Ok(Self {
            profile,
            warnings,
            folding_metric: 0,
        })
    }
}

/// Reads a profile, which may be compressed with gzip or zstd.
pub fn read(input: impl Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut input = input::decompressed(input)?;
    let mut bytes = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let format = options.format.unwrap_or_else(|| {
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let head = Head {
            bytes: &bytes,
            text: &text,
        };
        let found = Format::ALL.iter().find(|format| (format.detect)(&head));
        *found.unwrap_or(&FOLDED)
    });
    (format.read)(&mut bytes.as_slice().chain(input), options)
}
