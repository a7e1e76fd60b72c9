//! Code that is added to a running kernel.

use crate::guest;
use crate::lab::wait_until;
use crate::recorder::{Recorder, wait_for_cpu_time};

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn frames_in_a_module_and_in_a_bpf_program_are_named() {
    let lab = guest::open();
    let recorder = Recorder::start(&lab, "--sampler=ebpf");
    lab.run(&["insmod", "/modules/brd.ko", "rd_nr=1", "rd_size=1000000000"]);
    let runner = lab.start(&["bpf_runner"]);
    wait_until("the program is loaded", || lab.path("ready").exists());
    let reader = lab.start(&[
        "dd",
        "if=/dev/ram0",
        "of=/dev/null",
        "bs=1M",
        "iflag=direct",
    ]);
    wait_for_cpu_time(&[&runner.pid(), &reader.pid()]);
    drop(reader);

    let output = recorder.finish();

    (lab.read(&output).of_process("dd")).assert_share(30.0, "in the module", |stack| {
        stack.contains(";__submit_bio_[k];brd_submit_bio_[k];")
    });
    (lab.read(&output).of_process("bpf_runner")).assert_share(70.0, "in the program", |stack| {
        let below = stack.split_once(";main;").map_or("", |(_, below)| below);
        below.contains("count_down_[k];")
    });
}
