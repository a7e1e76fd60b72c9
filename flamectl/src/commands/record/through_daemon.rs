//! Having the daemon take the samples.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use flame_proto::v1::{self, record_start};
use flame_sampler::{Held, Mode, Options, Target};

use super::recording::Recording;
use crate::daemon::{self, Daemon};
use crate::terminal;

/// Any `command` is held back until it is launched.
pub fn start(
    daemon: Daemon,
    options: &Options,
    duration: Option<Duration>,
    command: &[OsString],
) -> Result<Recording> {
    let mut held = None;
    let target = match (&options.target, command) {
        (Target::Process(pid), _) => record_start::Target::Pid(*pid),
        (Target::Cgroup(path), _) => record_start::Target::Cgroup(cgroup(path)?),
        (Target::All, _) => record_start::Target::All(true),
        (_, [program, arguments @ ..]) => {
            let mut command = std::process::Command::new(program);
            command.args(arguments);
            let forked = Held::fork_with_runtime(command)
                .context("cannot make a process for the command")?;
            record_start::Target::Pid(held.insert(forked).pid)
        }
        _ => bail!("the daemon cannot record this target; choose another --sampler"),
    };
    let session = daemon.record(v1::RecordStart {
        target: Some(target),
        hz: options.hz,
        duration: duration.map(TryInto::try_into).transpose()?,
        source_lines: options.source_lines,
        offsets: options.offsets,
        jvm_attach: options.jvm_attach,
        keep_order: options.keep_order,
        mode: mode(options.mode),
    })?;
    if let Some(uid) = session.started.owner {
        terminal::note(daemon::own_processes_only(uid));
    }
    Ok(Recording::InDaemon(session, held))
}

fn mode(mode: Mode) -> Option<record_start::Mode> {
    Some(match mode {
        Mode::Event(trigger) => record_start::Mode::Event(v1::EventMode {
            name: trigger.event.name().into(),
            period: trigger.period.map_or(0, u64::from),
            precise: trigger.precise,
        }),
        Mode::OffCpu => record_start::Mode::OffCpu(v1::OffCpuMode {}),
        Mode::Wall => record_start::Mode::Wall(v1::WallMode {}),
        Mode::Alloc { sample_bytes } => record_start::Mode::Alloc(v1::AllocMode { sample_bytes }),
        _ => return None,
    })
}

/// The daemon does not share our working folder.
fn cgroup(path: &Path) -> Result<String> {
    let folder = path.canonicalize().ok();
    let folder = folder.filter(|folder| folder.starts_with("/sys/fs/cgroup"));
    let text = folder.as_deref().unwrap_or(path).to_str();
    Ok(text
        .context("the cgroup's path is not UTF-8; rename it")?
        .into())
}
