//! Code that is added to a running kernel.

use crate::guest::{self, HZ};
use crate::lab::wait_until;

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn frames_in_a_module_and_in_a_bpf_program_are_named() {
    let lab = guest::open();
    lab.run(&["insmod", "/modules/brd.ko", "rd_nr=1", "rd_size=1048576"]);
    let _runner = lab.start(&["bpf_runner"]);
    wait_until("the program is loaded", || lab.path("ready").exists());
    let read_disk = "while [ -e ready ]; do dd if=/dev/ram0 of=/dev/null bs=4M iflag=direct; done";
    let _reader = lab.start(&["sh", "-c", &format!("{read_disk} 2>/dev/null")]);

    let output = lab.recorder(&[HZ, "--all", "-d", "3s"]).output().unwrap();

    std::fs::remove_file(lab.path("ready")).unwrap();
    (lab.read(&output).of_process("dd")).assert_whole_with(30.0, "brd_submit_bio_[k]");
    (lab.read(&output).of_process("bpf_runner")).assert_share(70.0, "in the program", |stack| {
        let below = stack.split_once(";main;").map_or("", |(_, below)| below);
        below.contains("count_down_[k];")
    });
}
