//! Debian's Ruby, which the guest has without its library.

use crate::guest::{self, HZ};

#[track_caller]
fn check(file: &str, script: &str, interpreter: &[&str], frame: &str) {
    let lab = guest::open();
    std::fs::write(lab.path(file), script).unwrap();

    let recording = lab.record(&[&[HZ, "--"], interpreter, &[file]].concat());

    recording.assert_whole(95.0);
    // Not a share, as the interpreter can take longer to start than to work.
    let samples = recording.count_with(frame);
    assert!(samples >= 50, "{samples}: {}", recording.stderr);
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_ruby_command_has_ruby_frames() {
    let script = "def inner(n) = (n -= 1 while n > 0)\ninner(99_999) while Process.times.utime < 6";
    let ruby = [
        "/usr/bin/ruby",
        "--disable-gems",
        "--yjit",
        "--yjit-exec-mem-size=1",
    ];
    check("work.rb", script, &ruby, "Object#inner (work.rb)");
}
