//! Refusing the flags that have no effect on any of a command's sources.

use anyhow::Result;
use flame_profile::formats::Format;
use flame_profile::select::{Services, has_known_origin};
use flame_profile::{Frame, FrameKind, NameId, Profile, Unit};

use super::{FileArgs, PID_AT_ROOT, Source};
use crate::time::RangeSpec;
use crate::typed::Typed;
use crate::view::ViewChoice;

/// What can be told before anything is read.
pub fn check_kinds<'a>(typed: &Typed, sources: impl IntoIterator<Item = &'a Source>) -> Result<()> {
    let (mut has_file, mut has_range, mut has_moment) = (false, false, false);
    for source in sources {
        has_range |= matches!(source, Source::History(_));
        has_moment |= matches!(
            source,
            Source::History(RangeSpec::From(_) | RangeSpec::Until(_))
        );
        has_file |= !matches!(source, Source::History(_));
    }
    if !has_file {
        refuse_file_flags(&typed.except(&["quiet", "verbose"]))?;
    }
    typed.only(&["mode", "fleet", "connect"]).refuse_if(
        !has_range,
        "it says where time ranges are read; give one, such as 15m, or leave it out",
    )?;
    typed.only(&["span"]).refuse_if(
        !has_moment,
        "no source is a moment such as 10:00; give one, or leave it out",
    )
}

pub fn refuse_file_flags(typed: &Typed) -> Result<()> {
    typed.only(&["unit"]).refuse(
        "it says what the numbers of a file count; \
         for a systemd unit use --service NAME",
    )?;
    (typed.among::<FileArgs>()).refuse("it is for files, and no source is one; leave it out")
}

/// What a source turned out to hold.
pub struct Content<'a> {
    pub profile: &'a Profile,
    /// `None` for a time range.
    pub format: Option<Format>,
}

impl Content<'_> {
    fn is(&self, formats: &[&str]) -> bool {
        self.format.is_some_and(|it| formats.contains(&it.name()))
    }

    fn has(&self, is_wanted: impl FnMut(&Frame) -> bool) -> bool {
        self.profile.frame_table().any(is_wanted)
    }
}

struct Need {
    flags: &'static [&'static str],
    is_met: fn(&Content) -> bool,
    otherwise: &'static str,
}

const PERF: &[&str] = &["perf", "perf-data"];

const NEEDS: &[Need] = &[
    Need {
        flags: &["unit"],
        is_met: |it| {
            // A banner of bcc gives several columns, or one of these.
            let is_open = matches!(it.profile.metrics(), [only] if !matches!((&*only.name, &only.unit), ("offcpu", _) | ("calls", Unit::Count)));
            it.is(&["folded", "diff-folded", "dtrace", "bpftrace"]) || (it.is(&["bcc"]) && is_open)
        },
        otherwise: "only folded stacks, DTrace, bpftrace and bcc without a banner leave their unit open; \
                    choose a column with --metric",
    },
    Need {
        flags: &["service"],
        is_met: |it| {
            let services = Services::of(it.profile);
            (it.profile.rows()).any(|row| services.name(it.profile, row.labels).is_some())
        },
        otherwise: "no source has labels; match its root frames with --focus",
    },
    Need {
        flags: &["event-filter"],
        is_met: |it| it.is(PERF) || it.is(&["perf-report"]),
        otherwise: "no source is from perf; choose a column with --metric",
    },
    Need {
        flags: &["addrs"],
        is_met: |it| it.is(PERF),
        otherwise: "no source is perf.data or the text of perf script; leave it out",
    },
    Need {
        flags: &["no-modules"],
        is_met: |it| it.is(&["sample", "vtune"]),
        otherwise: "no source is a report of sample or VTune; leave it out",
    },
    Need {
        flags: &["kernel", "jit", "all"],
        is_met: |it| {
            let is_marked =
                |frame: &Frame| matches!(frame.kind, FrameKind::Kernel | FrameKind::Jit);
            it.format.is_none() || it.is(PERF) || it.has(is_marked)
        },
        otherwise: "no source tells kernel and JIT frames from others; leave it out",
    },
    Need {
        flags: &["lines", "files"],
        is_met: |it| it.has(|frame| frame.file != NameId::EMPTY),
        otherwise: "no frame has a source file; start flamed with --source-lines, \
                    use `flamectl record` or `perf script -F +srcline`, or leave it out",
    },
    Need {
        flags: &["offsets"],
        is_met: |it| it.is(&["dtrace"]) || it.has(|frame| frame.offset.is_some()),
        otherwise: "no frame has an offset; use `flamectl record --offsets`, or leave it out",
    },
    Need {
        flags: &["hide-system", "hide-libraries"],
        is_met: |it| it.format.is_none() || it.has(|frame| has_known_origin(it.profile, frame)),
        otherwise: "no frame says whose code it is; match their names with --hide",
    },
    Need {
        flags: &["flamechart", "sort=time"],
        is_met: |it| {
            let text = [
                "folded",
                "diff-folded",
                "perf",
                "speedscope",
                "jstack",
                "gdb",
            ];
            it.is(&text) || it.profile.steps().any(|step| step.at.is_some())
        },
        otherwise: "no source keeps the order of its samples; \
                    use `flamectl record --flamechart`, or leave it out",
    },
];

/// The typed flags that no source so far gives an effect.
pub struct Unserved<'a> {
    typed: &'a Typed,
    needs: Vec<&'static Need>,
    has_roots: bool,
    has_stacks: bool,
}

impl<'a> Unserved<'a> {
    pub fn new(typed: &'a Typed) -> Self {
        Self {
            typed,
            needs: Vec::from_iter(NEEDS.iter().filter(|it| !typed.only(it.flags).is_empty())),
            has_roots: false,
            has_stacks: false,
        }
    }

    pub fn serve(&mut self, content: &Content, shown: Option<&ViewChoice>) {
        let profile = content.profile;
        let has_roots = |shown: &ViewChoice| {
            (profile.rows()).any(|row| shown.selection.chooses_roots(profile, row.labels))
        };
        self.needs.retain(|need| !(need.is_met)(content));
        self.has_roots |= self.root_flags().is_empty() || shown.is_some_and(has_roots);
        self.has_stacks |= !profile.is_empty();
    }

    fn root_flags(&self) -> Typed {
        (self.typed).only(&["group-by", "tid", &format!("pid={PID_AT_ROOT}")])
    }

    /// Sources without any stacks are the caller's to report.
    pub fn refuse(self) -> Result<()> {
        if !self.has_stacks {
            return Ok(());
        }
        for need in &self.needs {
            self.typed.only(need.flags).refuse(need.otherwise)?;
        }
        self.root_flags().refuse_if(
            !self.has_roots,
            "no source has such labels, and each keeps its own roots; leave it out",
        )
    }
}
