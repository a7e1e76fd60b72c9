//! The name of what a process runs, and the part that it plays among ancestors.

use super::script::{self, Script};
use super::word_list::is_listed;

const MAX_NAME_BYTES: usize = 128;

/// They run a command for someone else.
const WRAPPERS: &str = "ash bash bwrap busybox catatonit chpst chronic chroot chrt csh dash doas \
    docker-init dumb-init env envdir fish flock gosu ionice ksh mksh nice nohup nsenter numactl \
    pkexec prlimit run-parts runuser setpriv setsid sh stdbuf su su-exec sudo taskset tcsh time \
    timeout tini unshare watch xargs zsh";
/// They start unrelated jobs and sessions.
const LAUNCHERS: &str = "anacron atd cron crond dropbear fcron login screen sshd sshd-session tmux";
const MANAGERS: &str = "conmon containerd-shim containerd-shim-runc-v2 crun flamectl init runc \
    runsv s6-supervise systemd systemd-executor";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    Script,
    Wrapper,
    /// A shell that reads its commands.
    Prompt,
    Launcher,
    /// A service manager or container runtime.
    Manager,
}

pub(super) struct Program {
    pub name: String,
    pub role: Role,
    pub script_digest: Option<[u8; 32]>,
    /// Not if the script that it may run could not be read as it was then.
    pub has_known_version: bool,
    /// Otherwise a later look may find a better name.
    pub is_final: bool,
}

impl Program {
    pub fn of_kernel_thread(name: &str) -> Self {
        let name = match name.split_once('/') {
            Some((kind, _)) => kind,
            None => name.trim_end_matches(|it: char| it.is_ascii_digit() || "-_:".contains(it)),
        };
        Self::new(name.into(), Role::Plain)
    }

    pub fn new(mut name: String, role: Role) -> Self {
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        Self {
            name,
            role,
            script_digest: None,
            has_known_version: true,
            is_final: true,
        }
    }

    pub fn native(name: &str, executable: &str) -> Self {
        // `#!/usr/bin/env` runs for a moment under the name of the script.
        let name = if executable == "env" { "env" } else { name };
        let role = match name {
            _ if is_listed(MANAGERS, name) => Role::Manager,
            _ if is_listed(LAUNCHERS, name) => Role::Launcher,
            _ if is_listed(WRAPPERS, name) => Role::Wrapper,
            _ => Role::Plain,
        };
        Self::new(script::without_version(name).into(), role)
    }

    pub fn of_script(interpreter: &str, script: &Script) -> Self {
        Self {
            script_digest: script.digest,
            has_known_version: script.digest.is_some(),
            ..Self::new(format!("{interpreter} {}", script.name), Role::Script)
        }
    }

    pub fn provisional(self) -> Self {
        Self {
            is_final: false,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_threads_lose_their_numbers() {
        for (thread, service) in [
            ("kworker/u8:3", "kworker"),
            ("irq/24-virtio0", "irq"),
            ("jbd2/vda1-8", "jbd2"),
            ("kswapd0", "kswapd"),
            ("scsi_eh_1", "scsi_eh"),
            ("rcu_preempt", "rcu_preempt"),
        ] {
            assert_eq!(Program::of_kernel_thread(thread).name, service);
        }
    }
}
