//! Finding out which program an `execve` started, from its file, arguments and script.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interpreter::{Interpreter, SHELL, Target};
use super::lineage::Run;
use super::program::{Program, Role};
use super::script::{self, Script};
use crate::track::{Deadline, file_name, procfs};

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
