//! Programs at the same path with the same inode number never get each other's names.

use crate::lab::Lab;
use crate::lifecycle::build_workers;
use crate::recording::{Recording, assert_near};

/// `late` runs a command while the recorder cannot, so that it finds the processes gone.
const PRELUDE: &str = r#"late() { kill -STOP $PPID; "$@"; kill -CONT $PPID; sleep 0.5; }
                         same_inode() { [ $(stat -c %i "$1") = $(stat -c %i "$2") ]; }
                         mkdir here there"#;

fn open(programs: &[&str]) -> Option<Lab> {
    let lab = Lab::open(&[programs, &["unshare", "mount"]].concat())?;
    build_workers(&lab, "", &[]);
    Some(lab)
}

fn record(lab: &Lab, script: &str) -> Recording {
    std::fs::write(lab.path("script"), format!("{PRELUDE}\n{script}")).unwrap();
    let recording = lab.record_in_namespace("$RECORD --no-inline -- sh -e script; exit");
    recording.of_process("twin")
}

/// Only red has run as `twin`, for 0.3 s where it can be found and as long where it cannot.
#[track_caller]
fn assert_red_or_unnamed(recording: &Recording) {
    assert_eq!(recording.count_with("in_blue"), 0, "{:?}", recording.stacks);
    assert!(
        recording.count_with("in_red") > 150,
        "{:?}",
        recording.stacks
    );
    assert!(
        recording.count_with("[twin]") > 150,
        "{:?}",
        recording.stacks
    );
}

#[test]
fn each_tmpfs_has_its_own_files() {
    let Some(lab) = open(&[]) else { return };
    let script = r#"mount -t tmpfs none here; cp blue here/twin
        inside() {
            unshare -m sh -ec "mount -t tmpfs none here; cp red here/twin
                               [ \$(stat -c %i here/twin) = $(stat -c %i here/twin) ]
                               exec here/twin $1"
        }
        late inside 0.3
        for turn in $(seq 10); do inside 0.03; done"#;

    assert_red_or_unnamed(&record(&lab, script));
}

#[test]
fn each_subvolume_has_its_own_files() {
    let Some(lab) = open(&["/sbin/mkfs.btrfs", "btrfs"]) else {
        return;
    };
    let script = r#"truncate -s 128M image; /sbin/mkfs.btrfs -q image; mount -o loop image there
        btrfs -q subvolume create there/blue; btrfs -q subvolume create there/red
        cp blue there/blue/twin; cp red there/red/twin; same_inode there/*/twin
        mount --bind there/blue here
        # This maps blue's file and runs no code of it.
        sleep 0.1; LD_TRACE_LOADED_OBJECTS=1 here/twin
        inside() { unshare -m sh -ec "mount --bind there/red here; exec here/twin 0.3"; }
        inside; late inside"#;

    assert_red_or_unnamed(&record(&lab, script));
}

#[test]
fn a_file_that_took_the_inode_later_is_not_the_one_that_ran() {
    let Some(lab) = open(&["/sbin/mkfs.ext4"]) else {
        return;
    };
    let script = r#"truncate -s 16M image; /sbin/mkfs.ext4 -q -I 256 image; mount -o loop image here
        overwritten() { cp red there/twin; there/twin 0.15; cp -p blue there/twin; }
        made_anew() {
            cp red here/twin; inode=$(stat -c %i here/twin); here/twin 0.15
            rm here/twin; cp -p blue here/twin; [ $(stat -c %i here/twin) = $inode ]
        }
        late overwritten; late made_anew
        cp red twin; late ./twin 0.3"#;

    assert_red_or_unnamed(&record(&lab, script));
}

#[test]
fn an_image_that_took_the_loop_device_later_is_not_the_one_that_ran() {
    let Some(lab) = open(&["/sbin/mkfs.ext4", "/sbin/losetup"]) else {
        return;
    };
    // The second image is a copy of the first, so even the generations are the same.
    let script = r#"truncate -s 16M first; /sbin/mkfs.ext4 -q -I 256 first
        mount -o loop first here; cp red here/twin; umount here; cp first second
        mount -o loop second here; cp blue here/twin; umount here
        device=$(/sbin/losetup --find --show first); trap "/sbin/losetup -d $device" EXIT
        swapped() {
            mount $device here; here/twin 0.3; umount here; /sbin/losetup -d $device
            until /sbin/losetup $device second; do sleep 0.1; done; mount $device here
        }
        late swapped
        mount -o loop first there; there/twin 0.1; late there/twin 0.2"#;

    assert_red_or_unnamed(&record(&lab, script));
}

#[test]
fn programs_in_an_overlay_are_named_after_they_have_ended() {
    let Some(lab) = open(&[]) else { return };
    let script = r#"mkdir lower lower/red lower/blue; cp red lower/red/twin; cp blue lower/blue/twin
        mount -t tmpfs none there; mkdir there/upper there/work
        mount -t overlay -o lowerdir=lower,upperdir=there/upper,workdir=there/work none here
        touch here/blue/twin; [ -e there/upper/blue/twin ]
        late here/red/twin 0.3; late here/blue/twin 0.3"#;

    let recording = record(&lab, script);

    recording.assert_whole_with(35.0, "enter;in_red");
    recording.assert_whole_with(35.0, "enter;in_blue");
}

#[test]
fn a_copy_of_the_same_size_and_date_over_an_open_file_lends_it_no_names() {
    let Some(lab) = open(&[]) else { return };
    // Names are looked up at the end, when the file that was opened holds blue.
    let script = r#"truncate -s 32K red blue; touch -r red blue
        cp -p red here/twin; here/twin 0.3; cp -p blue here/twin
        cp -p red there/twin; there/twin 0.3; chmod 700 there/twin; mv blue there/twin"#;

    let recording = record(&lab, script);

    assert_eq!(recording.count_with("in_blue"), 0, "{:?}", recording.stacks);
    assert_near("red", recording.count_with("in_red"), 300, 35.0);
}
