//! Linux 6.1 describes a mapping by the file in the layer, and `stat` the file in the overlay.

use crate::guest::{self, HZ};

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn programs_in_an_overlay_are_named_whether_copied_up_or_not() {
    let lab = guest::open();
    let script = "insmod /modules/overlay.ko; mkdir layers merged; mount -t tmpfs none layers
        cd layers; mkdir lower upper work
        cp /usr/local/bin/split lower/below; cp lower/below lower/copied
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none ../merged
        touch ../merged/copied; [ -e upper/copied ]";
    lab.run(&["sh", "-ec", script]);

    for name in ["below", "copied"] {
        let recording = lab.record(&[HZ, "--", &format!("merged/{name}"), "3"]);

        recording.assert_whole_with(50.0, "main;round_of_work");
        assert_eq!(recording.count_with(&format!("[{name}]")), 0);
    }
    lab.run(&["umount", "merged", "layers"]);
}
