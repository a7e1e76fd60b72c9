//! The guard of tests that load programs into the kernel.

use std::{
    env,
    io::{self, Write},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

static TURN: Mutex<()> = Mutex::new(());

/// A live test's turn. They measure CPU time, so those of one binary run one at a time.
#[derive(Debug)]
pub struct Live {
    _turn: MutexGuard<'static, ()>,
}

/// Waits for this test's turn, if the machine can sample and has `programs` (names or full paths).
///
/// Otherwise it names the test and what it lacks on standard error and returns `None`, or panics
/// under `CI=true`. Start a test with `let Some(_live) = live(&["cc"]) else { return };`.
#[must_use]
pub fn live(programs: &[&str]) -> Option<Live> {
    let Some(lack) = lack(programs) else {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        return Some(Live { _turn });
    };
    let thread = thread::current();
    let test = thread.name().unwrap_or("a live test");
    let in_ci = env::var_os("CI").is_some_and(|value| value == "true");
    assert!(!in_ci, "{test} cannot run: {lack}");
    // The harness swallows `eprintln!` of a test that passes, but not a direct write.
    writeln!(io::stderr(), "NOT RUN {test}: {lack}").expect("standard error is open");
    None
}

fn lack(programs: &[&str]) -> Option<String> {
    if !rustix::process::geteuid().is_root() {
        return Some("it needs root; run `cargo xtask test`".into());
    }
    if !Path::new("/sys/kernel/btf/vmlinux").exists() {
        return Some("it needs a kernel built with CONFIG_DEBUG_INFO_BTF".into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = |program| env::split_paths(&path).any(|dir| dir.join(program).is_file());
    let missing = programs.iter().find(|program| !installed(**program))?;
    Some(format!("it needs {missing}; run `cargo xtask test`"))
}
