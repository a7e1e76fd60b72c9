//! Debian's CPython.

use crate::guest::{self, HZ};

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_python_command_has_python_frames() {
    let lab = guest::open();
    let script = "import time\ndef inner(): sum(range(1000))\nend = time.process_time() + 6\n\
                  while time.process_time() < end: [inner() for _ in range(50)]";
    std::fs::write(lab.path("work.py"), script).unwrap();

    let recording = lab.record(&[HZ, "--", "/usr/bin/python3", "work.py"]);

    recording.assert_whole(95.0);
    // Not a share, as the interpreter can take longer to start than to work.
    let samples = recording.count_with("inner (work.py)");
    assert!(samples >= 50, "{samples}: {}", recording.stderr);
}
