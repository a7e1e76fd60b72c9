//! The samples between a start and a stop, and what can be made of them.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::OnceLock;
use std::time::Duration;

use flame_profile::formats::folded;
use flame_profile::{Frame, FrameId, FrameKind, LabelsId, Profile, StackId, TRUNCATED, View};
use flame_render::svg;
use foldhash::{HashMap, HashSet};

use super::feed::Taken;
use super::sample::Sample;
use super::symbols::{self, CodeSite, Symbol};
use crate::Mode;

/// What [`SelfSampler::stop`](super::SelfSampler::stop) returns. Symbols are read at first need.
pub struct Recording {
    taken: Taken,
    mode: Mode,
    duration: Duration,
    /// Of every place in the samples.
    symbols: OnceLock<HashMap<CodeSite, Symbol>>,
}

impl Recording {
    pub(super) fn new(taken: Taken, mode: Mode, duration: Duration) -> Self {
        Self {
            taken,
            mode,
            duration,
            symbols: OnceLock::new(),
        }
    }

    /// Oldest first.
    pub fn samples(&self) -> &[Sample] {
        &self.taken.samples
    }

    /// The samples that found a buffer full, or that the kernel declined to take so often.
    pub fn lost_samples(&self) -> u64 {
        self.taken.lost_samples
    }

    /// The code at `address` when sampling stopped, or `None` if there was none. An address that is
    /// in no sample takes a fresh reading of its module's symbols.
    pub fn resolve(&self, address: u64) -> Option<Symbol> {
        let place = CodeSite::of(address, &self.taken.space)?;
        (self.symbols().get(&place).cloned())
            .or_else(|| symbols::resolve([place]).into_values().next())
    }

    /// Writes `thread;outer;inner weight` for each stack: samples of the CPU clock, or else events.
    pub fn write_folded(&self, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        folded::write(&self.profile(), &View::default(), &mut output)?;
        output.flush()
    }

    /// Writes a flame graph with threads as roots.
    pub fn write_svg(&self, output: impl Write) -> io::Result<()> {
        let mut options = svg::Options::default();
        if self.lost_samples() > 0 {
            let (kept, lost) = (self.samples().len(), self.lost_samples());
            options.subtitle = Some(format!("{kept} samples; {lost} more were lost"));
        }
        let mut output = BufWriter::new(output);
        svg::flame_graph(&self.profile(), &View::default(), &options, &mut output)?;
        output.flush()
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::new(self.mode.metrics());
        profile.duration = Some(self.duration);
        let mut frames: HashMap<&CodeSite, FrameId> = HashMap::default();
        for (place, symbol) in self.symbols() {
            let (name, kind) = symbol.frame();
            frames.insert(place, intern(&mut profile, &name, kind));
        }
        let unknown = intern(&mut profile, "[unknown]", FrameKind::Native);
        let truncated = intern(&mut profile, TRUNCATED, FrameKind::Marker);
        for sample in self.samples() {
            let thread = intern(&mut profile, &sample.thread_name(), FrameKind::Marker);
            let calls =
                (sample.places().rev()).map(|place| place.map_or(unknown, |it| frames[&it]));
            let from_root = [thread].into_iter();
            let from_root = from_root.chain((!sample.is_whole).then_some(truncated));
            let stack =
                (from_root.chain(calls)).fold(StackId::EMPTY, |up, it| profile.push(up, it));
            let values = match self.mode {
                Mode::Cpu => [1.0, sample.period as f64],
                _ => [sample.period as f64, 1.0],
            };
            profile.add(LabelsId::EMPTY, stack, &values);
        }
        profile
    }

    fn symbols(&self) -> &HashMap<CodeSite, Symbol> {
        self.symbols.get_or_init(|| {
            let places = self.samples().iter().flat_map(Sample::places).flatten();
            symbols::resolve(HashSet::from_iter(places))
        })
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Recording"))
            .field("samples", &self.samples().len())
            .field("lost_samples", &self.lost_samples())
            .finish_non_exhaustive()
    }
}

fn intern(profile: &mut Profile, name: &str, kind: FrameKind) -> FrameId {
    let name = profile.intern_name(name);
    profile.intern_frame(Frame::new(name, kind))
}
