//! Debian's CPython.

use crate::guest::{self, HZ};

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_python_command_has_python_frames() {
    let lab = guest::open();
    let script = "import time\ndef inner(): sum(range(1000))\ndef outer():\n    \
                  while time.process_time() < 6: [inner() for _ in range(50)]\nouter()";
    std::fs::write(lab.path("work.py"), script).unwrap();

    let recording = lab.record(&[HZ, "--", "/usr/bin/python3", "work.py"]);

    recording.assert_whole(95.0);
    recording.assert_whole_with(30.0, "inner (work.py)");
}
