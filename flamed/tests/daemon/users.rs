//! Users and a group that exist only in a test's mount namespace.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output},
};

use crate::host::{Host, Process, flamectl, succeed, wait_until};

/// Each is the flags with which setpriv becomes that user.
pub const ROOT: &str = "--reuid=0";
pub const USER: &str = "--reuid=4242 --regid=4242 --clear-groups";
pub const OTHER_USER: &str = "--reuid=4343 --regid=4343 --groups=4776,4778";
pub const MEMBER: &str = "--reuid=4444 --regid=4444 --groups=10,4777";
pub const PRIMARY_MEMBER: &str = "--reuid=4545 --regid=4777 --clear-groups";
/// As a set-uid program that [`USER`] started.
pub const USER_UNDER_SUDO: &str = "--ruid=4242 --euid=0";

impl Host {
    /// With the group flamed, and `spinner` and flamectl where every user can run them.
    pub fn with_users(programs: &[&str]) -> Option<Self> {
        let host = Self::new(&[&["setpriv", "mount"], programs].concat())?;
        let groups = host.path("group");
        fs::write(&groups, "root:x:0:\nflamed:x:4777:\n").unwrap();
        host.mount(&groups, "/etc/group".as_ref());
        host.offer(&flamectl());
        host.build("spinner.c", "spinner");
        fs::create_dir(host.path("home")).unwrap();
        fs::set_permissions(host.path("home"), PermissionsExt::from_mode(0o777)).unwrap();
        Some(host)
    }

    pub fn offer_grpcurl(&self) {
        let path = succeed(Command::new("sh").args(["-c", "command -v grpcurl"]));
        self.offer(path.trim().as_ref());
    }

    /// The folder that `program` is in may be closed to other users.
    fn offer(&self, program: &Path) {
        let inside = self.path("").join(program.file_name().unwrap());
        fs::write(&inside, "").unwrap();
        self.mount(program, &inside);
    }

    fn mount(&self, file: &Path, over: &Path) {
        let mount = ["mount", "--no-mtab", "--bind"];
        succeed(self.nsenter().args(mount).args([file, over]));
    }

    /// Runs `script` as `user`, in a folder that all can write to.
    pub fn shell(&self, user: &str, script: &str) -> Command {
        let mut command = self.nsenter();
        command.arg(format!("--wd={}", self.path("home").display()));
        command.arg("setpriv").args(user.split(' '));
        command.args(["bash", "-p", "-c", script]);
        let path = format!("{}:/usr/sbin:/usr/bin:/bin", self.path("").display());
        command.env("PATH", path);
        command
    }

    pub fn run_as(&self, user: &str, script: &str) -> Output {
        self.output(&mut self.shell(user, script))
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn stdout_of(&self, user: &str, script: &str) -> String {
        let output = self.run_as(user, script);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns once it spins.
    pub fn spin(&self, user: &str, work: &str) -> Process {
        let spinner = self.start(&mut self.shell(user, &format!("exec spinner {work}")));
        wait_until("it spins", || spinner.cpu_seconds() >= 0.05);
        spinner
    }

    /// Waits until root finds each of `words` in the history.
    pub fn wait_for_stacks(&self, words: &[&str]) {
        wait_until(&format!("the history has {words:?}"), || {
            let output = self.flamectl(&["collapse", "1h"]).output().unwrap();
            let stacks = String::from_utf8_lossy(&output.stdout);
            words.iter().all(|word| stacks.contains(word))
        });
    }
}

/// Which of the spinner's functions are in `text`.
pub fn work_in(text: &str) -> Vec<&'static str> {
    let all = ["own_work", "other_work", "undumpable_work"];
    all.into_iter().filter(|it| text.contains(it)).collect()
}
