//! The virtual machine, which a test may change as it likes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::lab::{FLAMECTL, Lab, PROFILE, Running, wait_until};

/// An emulated CPU needs as long for a sample at this rate as a real one at thousands.
pub const HZ: &str = "-F97";
/// Debian's own default, above those that other kernels know.
pub const DEBIAN_PARANOIA: i32 = 3;

/// A lab that every user may write to, on a kernel with Debian's settings.
pub fn open() -> Lab {
    let arguments = fs::read_to_string("/proc/cmdline").unwrap();
    assert!(
        arguments.contains("flamed.test_guest"),
        "this test changes the whole system; run it with `cargo xtask vm`"
    );
    let lab = Lab::without_compiler(&[]).unwrap();
    fs::set_permissions(lab.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    set_paranoia(DEBIAN_PARANOIA);
    lab
}

pub fn set_paranoia(level: i32) {
    fs::write("/proc/sys/kernel/perf_event_paranoid", level.to_string()).unwrap();
}

/// Someone other than root.
#[derive(Clone, Copy)]
pub struct User {
    pub id: u32,
    /// As setpriv takes them, such as `+bpf,+perfmon`.
    pub capabilities: &'static str,
}

impl User {
    pub const fn plain(id: u32) -> Self {
        Self {
            id,
            capabilities: "-all",
        }
    }

    pub fn command(self, lab: &Lab, words: &[&str]) -> Command {
        let Self { id, capabilities } = self;
        let mut command = lab.command("/usr/bin/setpriv");
        command.args([format!("--reuid={id}"), format!("--regid={id}")]);
        command.args(["--clear-groups", "--inh-caps", capabilities]);
        command.args(["--ambient-caps", capabilities]).args(words);
        command
    }

    pub fn start(self, lab: &Lab, words: &[&str]) -> Running {
        let running = Running(self.command(lab, words).spawn().unwrap());
        let name = || fs::read_to_string(format!("/proc/{}/comm", running.pid())).unwrap();
        wait_until("the program runs", || words[0].ends_with(name().trim()));
        running
    }

    pub fn recorder(self, lab: &Lab, arguments: &[&str]) -> Command {
        let mut command = self.command(lab, &[FLAMECTL, "record", HZ, "-o", PROFILE]);
        command.args(arguments);
        command
    }
}

/// `split` under another name, kept on one CPU.
pub fn start_on_cpu(lab: &Lab, cpu: u32, name: &str) -> Running {
    fs::copy("/usr/local/bin/split", lab.path(name)).unwrap();
    let mask = (1 << cpu).to_string();
    lab.start(&["taskset", &mask, &format!("./{name}"), "600"])
}
