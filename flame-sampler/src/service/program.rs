//! The name of what a process runs, and the part that it plays among ancestors.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interpreter::{Interpreter, SHELL, Target};
use super::lineage::Run;
use super::script::{self, Script};
use crate::track::{Deadline, file_name, procfs};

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

    fn new(mut name: String, role: Role) -> Self {
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        Self {
            name,
            role,
            script_digest: None,
            has_known_version: true,
            is_final: true,
        }
    }

    fn native(name: &str, executable: &str) -> Self {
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

    fn of_script(interpreter: &str, script: &Script) -> Self {
        Self {
            script_digest: script.digest,
            has_known_version: script.digest.is_some(),
            ..Self::new(format!("{interpreter} {}", script.name), Role::Script)
        }
    }

    fn provisional(self) -> Self {
        Self {
            is_final: false,
            ..self
        }
    }
}

/// Whether `word` is one of those between the spaces of `list`.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}

#[derive(Default)]
pub(super) struct Programs {
    /// By pid: a process can hold the lock on its memory as long as it likes.
    memory: Deadline,
    /// By user, whose script may be on their own FUSE mount.
    files: Deadline,
}

impl Programs {
    /// `member` is a process that runs it now.
    pub fn of(&mut self, run: &Run, member: Option<u32>) -> Arc<Program> {
        if let Some(known) = run.program.get() {
            return Arc::clone(known);
        }
        let program = Arc::new(self.read(run, member));
        if program.is_final {
            run.program.get_or_init(|| Arc::clone(&program));
        }
        program
    }

    fn read(&mut self, run: &Run, member: Option<u32>) -> Program {
        let Some(executable) = run.executable.get().map(|it| &*it.name) else {
            return Program::native(&run.executed, "").provisional();
        };
        // Through `/proc/self/exe` or a descriptor.
        let is_nameless = run.executed == "exe" || run.executed.parse::<u32>().is_ok();
        let executed = match &*run.executed {
            name if is_nameless || (run.is_cut && executable.starts_with(name)) => executable,
            name => name,
        };
        if let Some((name, interpreter)) = Interpreter::behind(executed, executable) {
            let by_shebang = [Some(executed), run.through_env.as_deref()].into_iter();
            let by_shebang = (by_shebang.flatten()).find(|it| Interpreter::called(it).is_none());
            return self.interpreted(run, member, (name, interpreter), by_shebang);
        }
        if !run.is_cut || executed == executable {
            return Program::native(executed, executable);
        }
        let read = |pid: u32| (self.memory).run(pid.into(), move || procfs::executed_path(pid));
        let Some(path) = member.and_then(read) else {
            return Program::native(executed, executable).provisional();
        };
        let whole = (path.map(|it| file_name(&it))).filter(|it| it.starts_with(executed));
        Program::native(whole.as_deref().unwrap_or(executed), executable)
    }

    /// `by_shebang` is the start of the name of the script that was executed, if one was.
    fn interpreted(
        &mut self,
        run: &Run,
        member: Option<u32>,
        (name, interpreter): (&str, &'static Interpreter),
        by_shebang: Option<&str>,
    ) -> Program {
        let is_shell = std::ptr::eq(interpreter, &SHELL);
        let bare = |role| Program::new(name.into(), if is_shell { role } else { Role::Plain });
        let unread = || Program {
            has_known_version: false,
            ..match by_shebang {
                Some(script) => Program::of_script(name, &Script::unread(script.as_ref())),
                None => bare(Role::Wrapper),
            }
        };
        let executable = run.executable.get().map(|it| it.name.clone());
        let script = by_shebang.map(String::from);
        let call = member.and_then(|pid| {
            let read = move || Call::read(pid, &executable?, interpreter, script.as_deref());
            self.memory.run(pid.into(), read)?
        });
        let Some(Call { process, target }) = call else {
            return unread().provisional();
        };
        match target {
            Target::File(path) => {
                let (began, is_sure) =
                    (run.began, by_shebang.is_some() || interpreter.reads(&path));
                let (user, sought) = (process.user, path.clone());
                let find = move || process.find(&sought, interpreter.completions, began);
                match self.files.run(user.into(), find) {
                    Some(Some(script)) => Program::of_script(name, &script),
                    // Anything else that is no file may be a word that we took wrongly for a script.
                    _ if is_sure => Program::of_script(name, &Script::unread(&path)),
                    _ => unread(),
                }
            }
            Target::Module(module) => Program::new(format!("{name} {module}"), Role::Script),
            Target::Input => bare(Role::Prompt),
            Target::Other if by_shebang.is_some() => unread(),
            Target::Other => bare(Role::Wrapper),
        }
    }
}

/// What an interpreter was told to run.
struct Call {
    process: script::Surroundings,
    target: Target,
}

impl Call {
    /// `None` if the process has ended, or runs something else by now.
    fn read(
        pid: u32,
        executable: &str,
        interpreter: &Interpreter,
        by_shebang: Option<&str>,
    ) -> Option<Self> {
        let (thread, _) = procfs::executable_of(pid)?;
        let mut target = interpreter.target(&procfs::arguments(thread)?);
        if let Some(script) = by_shebang {
            let is_it = |path: &PathBuf| file_name(path).starts_with(script);
            if !matches!(&target, Target::File(path) if is_it(path)) {
                let executed = procfs::executed_path(thread).filter(is_it);
                target = executed.map_or(Target::Other, Target::File);
            }
        }
        // A pipe or a descriptor has a number that changes.
        let is_stream =
            |path: &Path| ["/dev/fd", "/dev/stdin", "/proc"].map(|it| path.starts_with(it));
        if matches!(&target, Target::File(path) if is_stream(path).contains(&true)) {
            target = Target::Other;
        }
        let process = script::Surroundings::of(thread)?;
        (procfs::executable_of(pid)?.1 == executable).then_some(Self { process, target })
    }
}

/// The name by which a running process was executed. `current` may be a title that it has set since.
pub(super) fn executed_name(thread: u32, current: &str, executable: &str) -> String {
    let is_interpreter = |name| Interpreter::called(name).is_some();
    if current == executable || (is_interpreter(current) && is_interpreter(executable)) {
        return current.into();
    }
    procfs::executed_path(thread).map_or_else(|| executable.into(), |path| file_name(&path))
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
