//! Naming each distinct place, on every core.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use flame_symbols::{Binary, Location, unnamed_frame};
use flame_unwind::walk::{CodeAddress, FileOffset};
use object::{Object, ObjectSymbol};

use super::binary::{build_id_of, in_cache};
use super::header::Header;
use super::kernel::Kernel;
use super::map_age::Lives;
use super::modules::{Lack, Module};
use super::perf_map;
use super::stacks::{CodeSite, Places};
use crate::formats::{ReadOptions, Warning};
use crate::{Frame, FrameId, FrameKind, NameId, Profile, TRUNCATED, printable};

const MAX_LISTED_FILES: usize = 3;
/// Threads share a file that has more places than this. Each reads all its symbols.
const SMALLEST_SHARE: usize = 4096;

pub(super) struct Namer<'a> {
    pub header: &'a Header,
    pub kernel: &'a Kernel,
    pub modules: &'a [Module],
    pub lives: &'a Lives,
    pub options: &'a ReadOptions,
}

/// The places that one source names.
enum Job<'a> {
    Kernel,
    File(&'a Binary, bool),
    PerfMap(i32),
    None,
}

#[derive(Clone, Default)]
pub(super) struct Name {
    function: Option<String>,
    /// The address of a function with no name.
    start: Option<u64>,
    offset: Option<u64>,
}

impl Name {
    pub fn text(self, module: &str) -> String {
        (self.function).unwrap_or_else(|| unnamed_frame(module, self.start))
    }
}

impl Namer<'_> {
    /// The frame of each of `unsorted`.
    pub fn frames(
        &self,
        unsorted: &Places,
        profile: &mut Profile,
        warnings: &mut Vec<Warning>,
    ) -> Vec<FrameId> {
        let mut positions = Vec::from_iter(0..unsorted.len());
        positions.sort_unstable_by_key(|&position| unsorted[position]);
        let places = Vec::from_iter(positions.iter().map(|&position| unsorted[position]));
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let sources = places.chunk_by(|one, other| split(*one).0 == split(*other).0);
        let groups = Vec::from_iter(sources.flat_map(|places| match places[0] {
            CodeSite::File { .. } => {
                places.chunks(places.len().div_ceil(threads).max(SMALLEST_SHARE))
            }
            _ => places.chunks(usize::MAX),
        }));
        let jobs = Vec::from_iter(groups.iter().map(|it| (self.job(it[0]), *it)));
        let kernel = self.kernel;
        let answers = in_parallel(&jobs, threads, |(job, places)| {
            job.run(
                &Vec::from_iter(places.iter().map(|it| split(*it).1)),
                kernel,
            )
        });

        let mut frames = vec![FrameId::new(0); places.len()];
        let mut positions = positions.into_iter();
        for (places, names) in groups.iter().zip(answers) {
            if matches!(places[0], CodeSite::Kernel(_))
                && names.iter().all(|it| it.function.is_none())
            {
                warnings.push(Warning::Incomplete(
                    "kernel frames have no names: this user cannot see the symbols of the kernel \
                     that was recorded; read the file as root on its machine"
                        .into(),
                ));
            }
            let (module, kind) = self.module_and_kind(places[0]);
            let (module_id, mut function) = (profile.intern_name(&module), NameId::EMPTY);
            for ((place, name), position) in places.iter().zip(names).zip(&mut positions) {
                let offset = name.offset.filter(|_| self.options.offsets);
                // Neighbours are mostly in one function.
                let text = self.text(*place, &module, name);
                if text != profile.name(function) {
                    function = profile.intern_name(&text);
                }
                frames[position] = profile.intern_frame(Frame {
                    module: module_id,
                    offset: offset.and_then(|it| it.try_into().ok()),
                    ..Frame::new(function, kind)
                });
            }
        }
        warnings.extend(self.warn_of_files(&groups));
        frames
    }

    fn job(&self, place: CodeSite) -> Job<'_> {
        match place {
            CodeSite::Kernel(_) => Job::Kernel,
            CodeSite::File { module, .. } => {
                let module = &self.modules[module];
                let is_jitted = is_jitted(&module.file_name());
                (module.find(self.header)).map_or(Job::None, |it| Job::File(&it.binary, is_jitted))
            }
            CodeSite::Jit { pid, .. } if self.has_stale_map(pid) => Job::None,
            CodeSite::Jit { pid, .. } => Job::PerfMap(pid),
            CodeSite::Unmapped(_) | CodeSite::Truncated => Job::None,
        }
    }

    fn has_stale_map(&self, pid: i32) -> bool {
        let changed = perf_map::last_change(pid);
        changed.is_some_and(|changed| self.lives.rules_out(pid, changed, self.options.written))
    }

    fn module_and_kind(&self, place: CodeSite) -> (String, FrameKind) {
        let (module, kind) = match place {
            CodeSite::Kernel(_) => ("kernel".into(), FrameKind::Kernel),
            CodeSite::File { module, .. } => match self.modules[module].file_name() {
                name if is_jitted(&name) => (name, FrameKind::Jit),
                name => (name, FrameKind::Native),
            },
            CodeSite::Jit { .. } => (String::new(), FrameKind::Jit),
            CodeSite::Unmapped(_) => (String::new(), FrameKind::Native),
            CodeSite::Truncated => (String::new(), FrameKind::Marker),
        };
        match kind {
            FrameKind::Kernel if self.options.unmarked_kernel => (module, FrameKind::Native),
            FrameKind::Jit if self.options.unmarked_jit => (module, FrameKind::Native),
            kind => (module, kind),
        }
    }

    fn text(&self, place: CodeSite, module: &str, name: Name) -> String {
        let module = match place {
            CodeSite::Truncated => return TRUNCATED.into(),
            CodeSite::Jit { .. } => "anonymous",
            CodeSite::Unmapped(_) => "unknown",
            _ => module,
        };
        match name.function.is_none() && self.options.addresses {
            true => format!("[{module} <{:x}>]", split(place).1),
            false => name.text(module),
        }
    }

    fn warn_of_files(&self, groups: &[&[CodeSite]]) -> impl Iterator<Item = Warning> {
        const FAULTS: [&str; 4] = [
            "changed since the recording, and so left without names: {}; \
             put the recorded build in perf's cache with `perf buildid-cache --add`",
            "not found here, and so left without names: {}; \
             run `perf archive` where it was recorded, and unpack that into ~/.debug",
            "named as they are now, since the recording has no build id to check them by: {}; \
             record with `perf record --buildid-mmap`",
            "not written while the recorded process ran, and so not used for names: {}; \
             if it is a copy of the right map, date it with `touch -r perf.data`",
        ];
        let mut lists: [Vec<String>; 4] = Default::default();
        for group in groups {
            if let CodeSite::Jit { pid, .. } = group[0] {
                lists[3].extend(self.has_stale_map(pid).then(|| perf_map::path(pid)));
            }
            let CodeSite::File { module, .. } = group[0] else {
                continue;
            };
            let module = &self.modules[module];
            let list = match module.find(self.header) {
                Err(Lack::Changed) => &mut lists[0],
                Err(Lack::Missing) => &mut lists[1],
                Ok(found) if !found.is_checked => &mut lists[2],
                Ok(_) => continue,
            };
            list.push(printable(&String::from_utf8_lossy(&module.path)).into());
        }
        let faults = FAULTS.into_iter().zip(lists).filter(|it| !it.1.is_empty());
        faults.map(|(fault, mut paths)| {
            paths.sort_unstable();
            paths.dedup();
            let more = paths.drain(paths.len().min(MAX_LISTED_FILES)..).count();
            paths.extend((more > 0).then(|| format!("and {more} more")));
            Warning::Incomplete(fault.replace("{}", &paths.join(", ")))
        })
    }
}

impl Job<'_> {
    fn run(&self, addresses: &[u64], kernel: &Kernel) -> Vec<Name> {
        let listed = |names: Vec<Option<(String, u32)>>| {
            let parts = names.into_iter().map(Option::unzip);
            parts
                .map(|(function, offset)| Name {
                    function,
                    start: None,
                    offset: offset.map(u64::from),
                })
                .collect()
        };
        let names = match *self {
            Self::Kernel => Some(listed(kernel.names(addresses))),
            Self::PerfMap(pid) => perf_map::read(pid).map(|index| {
                listed(
                    addresses
                        .iter()
                        .map(|it| index.name_at(CodeAddress(*it)))
                        .collect(),
                )
            }),
            Self::File(binary, true) => only_function(binary).map(|it| vec![it; addresses.len()]),
            Self::File(binary, false) => Some(names_in_file(
                binary,
                &Vec::from_iter(addresses.iter().copied().map(FileOffset)),
            )),
            Self::None => None,
        };
        names.unwrap_or_else(|| vec![Name::default(); addresses.len()])
    }
}

pub(super) fn names_in_file(binary: &Binary, offsets: &[FileOffset]) -> Vec<Name> {
    let cached = build_id_of(binary).map(|id| in_cache(&id, "debug"));
    let name = |(location, offset): (Location, &FileOffset)| Name {
        start: location.function_start.map(|it| it.address),
        offset: location.offset_in_function(*offset),
        function: location.functions.into_iter().next().map(|it| it.name),
    };
    let locations = binary.locate(offsets, &cached.unwrap_or_default());
    locations.into_iter().zip(offsets).map(name).collect()
}

/// `perf inject --jit` writes a file for each function, which need not have segments.
fn is_jitted(file_name: &str) -> bool {
    file_name.starts_with("jitted-") && file_name.ends_with(".so")
}

fn only_function(binary: &Binary) -> Option<Name> {
    let file = object::File::parse(binary.image.as_ref()).ok()?;
    let name = file
        .symbols()
        .find_map(|it| it.name().ok().filter(|name| !name.is_empty()))?;
    Some(Name {
        function: Some(name.into()),
        ..Name::default()
    })
}

/// A place as its source of names, and the address or offset in that.
fn split(place: CodeSite) -> (CodeSite, u64) {
    match place {
        CodeSite::Kernel(address) => (CodeSite::Kernel(0), address),
        CodeSite::File { module, offset } => (
            CodeSite::File {
                module,
                offset: FileOffset(0),
            },
            offset.0,
        ),
        CodeSite::Jit { pid, address } => (CodeSite::Jit { pid, address: 0 }, address),
        CodeSite::Unmapped(address) => (CodeSite::Unmapped(0), address),
        CodeSite::Truncated => (place, 0),
    }
}

fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(positions.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let helpers = 1..threads.min(items.len());
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let helpers = Vec::from_iter(helpers.filter_map(spawn));
        let mut results = take_turns();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
