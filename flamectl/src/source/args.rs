//! The flags that every reading command takes.

use std::path::{Path, PathBuf};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use flame_profile::formats::{Format, ReadOptions};
use flame_profile::select::{GroupBy, Selection};
use flame_profile::{Metric, Unit, label};
use jiff::SignedDuration;

use super::{Detail, Loader};
use crate::daemon::Address;
use crate::lens::Lens;
use crate::time::{Clock, parse_duration};

/// The value that stands for a bare `--pid`, which `collapse` allows.
pub const PID_AT_ROOT: &str = "<root>";

const CGROUP_MOUNTS: [&str; 2] = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"];

#[derive(clap::Args)]
#[command(next_help_heading = "Sources")]
pub struct SourceArgs {
    /// How long a range that starts at a moment lasts [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    span: Option<SignedDuration>,
    #[command(flatten)]
    files: FileArgs,
    /// Keep only this process
    #[arg(long, value_delimiter = ',', value_parser = parse_pid, help_heading = "Filters and frames")]
    pid: Vec<Pid>,
    /// Keep only this cgroup and those below it
    #[arg(long, value_name = "PATH", help_heading = "Filters and frames")]
    cgroup: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct FileArgs {
    /// The format of the files
    #[arg(long, value_name = "FORMAT")]
    #[arg(value_parser = PossibleValuesParser::new(Format::ALL.iter().map(Format::name)))]
    from: Option<String>,
    /// What the weights of folded stacks count, such as us or bytes [default: samples]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    unit: Option<String>,
}

impl FileArgs {
    pub fn read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.from.as_deref().and_then(Format::named);
        options.folded_metric = self.unit.as_deref().map(metric_in);
        options
    }
}

#[derive(Clone, Copy)]
enum Pid {
    Only(u32),
    AtRoot,
}

impl SourceArgs {
    /// Adds the filters among these flags to `lens`.
    pub fn narrow(&self, lens: &mut Lens) {
        for pid in &self.pid {
            match pid {
                Pid::Only(pid) => lens.keep_only(label::PID, [pid]),
                Pid::AtRoot => lens.selection.group_by = vec![GroupBy::Pid],
            }
        }
        lens.keep_only(
            label::CGROUP,
            self.cgroup.iter().map(|path| cgroup_label(path)),
        );
    }

    pub fn loader<'a>(&self, address: &'a Address, lens: &'a Lens) -> Loader<'a> {
        let Selection {
            focus,
            ignore,
            hide,
            group_by,
            ..
        } = &lens.selection;
        Loader {
            address,
            lens,
            clock: Clock::system(),
            span: self.span,
            read_options: self.files.read_options(),
            detail: Detail {
                slices: 0,
                whole_stacks: [focus, ignore, hide]
                    .iter()
                    .any(|pattern| pattern.is_some())
                    || group_by
                        .iter()
                        .any(|root| matches!(root, GroupBy::Pid | GroupBy::Thread)),
            },
        }
    }
}

fn parse_pid(text: &str) -> Result<Pid, &'static str> {
    match text {
        PID_AT_ROOT => Ok(Pid::AtRoot),
        _ => text
            .parse()
            .map(Pid::Only)
            .map_err(|_| "expected a process id; for a name use --comm"),
    }
}

/// Takes a path with or without the mount point and the slashes at its ends.
fn cgroup_label(path: &Path) -> String {
    let below_mount = CGROUP_MOUNTS
        .iter()
        .find_map(|mount| path.strip_prefix(mount).ok());
    format!(
        "/{}",
        below_mount
            .unwrap_or(path)
            .to_string_lossy()
            .trim_matches('/')
    )
}

fn metric_in(unit: &str) -> Metric {
    match unit {
        Metric::SAMPLES => Metric::samples(),
        "ns" | "nanoseconds" => Metric::time(),
        "bytes" => Metric {
            name: unit.into(),
            unit: Unit::Bytes,
        },
        _ => Metric {
            name: unit.into(),
            unit: Unit::Other(unit.into()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_may_be_named_by_its_mounted_path() {
        for path in [
            "/a/b",
            "a/b/",
            "/sys/fs/cgroup/a/b",
            "/sys/fs/cgroup/unified/a/b",
        ] {
            assert_eq!(cgroup_label(Path::new(path)), "/a/b");
        }
    }
}
