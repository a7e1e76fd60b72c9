//! Processes and files that come, change and go while they are sampled.

use std::collections::HashSet;
use std::fs;

use crate::lab::{Lab, wait_until};
use crate::recording::Recording;
use crate::targets::{Cgroup, Sampling};

/// Builds `red` and `blue`, whose code has the same addresses but other names and frame sizes.
pub fn build_workers(lab: &Lab, ending: &str, flags: &[&str]) {
    for (name, frame) in [("red", 200), ("blue", 600)] {
        let defines = [format!("-DNAME=in_{name}"), format!("-DFRAME={frame}")];
        let flags = [&[&*defines[0], &*defines[1]], flags].concat();
        lab.build_with("cc", "worker.c", &format!("{name}{ending}"), &flags);
    }
}

#[track_caller]
fn assert_each_worker_under_its_own_name(recording: &Recording, percent: f64) {
    let is_right = |stack: &str, name| {
        stack.starts_with(&format!(";{name};_start;"))
            && stack.contains(&format!(";main;enter;in_{name};"))
    };
    recording.assert_share(percent, "right", |stack| {
        is_right(stack, "red") || is_right(stack, "blue")
    });
    recording.assert_share(30.0, "red", |stack| is_right(stack, "red"));
    recording.assert_share(30.0, "blue", |stack| is_right(stack, "blue"));
}

#[test]
fn processes_that_live_20_ms_are_whole_and_named() {
    let Some(lab) = Lab::open(&[]) else { return };
    build_workers(&lab, "", &[]);

    let script = "for n in $(seq 100); do ./red 0.02; done";
    let recording = lab.record(&["--", "sh", "-c", script]).of_process("red");

    recording.assert_share(95.0, "whole and named", |stack| {
        !stack.contains(";[truncated];")
            && !stack.contains(";[red")
            && !stack.contains(";[unknown]")
    });
    recording.assert_whole_with(85.0, "main;enter;in_red");
}

#[test]
fn brief_programs_keep_their_names_after_their_files_are_deleted() {
    let Some(lab) = Lab::open(&[]) else { return };
    build_workers(&lab, "", &[]);

    let script = "for n in $(seq 50); do cp red brief; ./brief 0.02; rm brief; done";
    let recording = lab.record(&["--", "sh", "-c", script]).of_process("brief");

    recording.assert_whole_with(80.0, "main;enter;in_red");
}

#[test]
fn a_make_of_100_small_files_is_whole() {
    let Some(lab) = Lab::open(&["make"]) else {
        return;
    };
    for number in 0..100 {
        let code =
            format!("#include <stdio.h>\nint f{number}(int n) {{ return printf(\"%d\", n); }}\n");
        fs::write(lab.path(&format!("{number}.c")), code).unwrap();
    }
    let rule = "CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n";
    fs::write(lab.path("Makefile"), rule).unwrap();

    let recording = lab.record(&["--no-inline", "--", "make", "-s", "-j2"]);

    recording.assert_whole(95.0);
    recording.assert_whole_with(20.0, "toplev::main");
}

#[test]
fn plugins_that_take_each_others_place_keep_their_own_tables_and_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    build_workers(&lab, ".so", &["-shared", "-fPIC", "-DPLUGIN"]);
    lab.build("plugins", &[]);

    let recording = lab.record(&["--", "./plugins"]);

    assert_eq!(
        HashSet::<&str>::from_iter(recording.stdout.lines()).len(),
        1,
        "no address was reused"
    );
    recording.assert_share(98.0, "right", |stack| {
        let is_in = |name| stack.contains(&format!(";main;use_{name};use;enter;in_{name};"));
        stack.starts_with(";plugins;_start;")
            && (is_in("red") || is_in("blue") || !stack.contains(";in_"))
    });
    recording.assert_whole_with(40.0, "in_blue");
}

#[test]
fn samples_of_a_plugin_never_count_for_the_one_that_had_its_addresses() {
    let Some(lab) = Lab::open(&[]) else { return };
    for name in ["red", "blue"] {
        let define = format!("-DNAME=in_{name}");
        let flags = ["-shared", "-fPIC", "-DPLUGIN", "-DFRAME=200", &define];
        lab.build_with("cc", "worker.c", &format!("{name}.so"), &flags);
    }
    lab.build("swap", &[]);

    let recording = lab.record(&["--", "./swap"]);

    let addresses = HashSet::<&str>::from_iter(recording.stdout.lines());
    assert_eq!(addresses.len(), 1, "no address was reused");
    // Red ran for 200 of 800.
    let (red, all) = (recording.count_with("in_red"), recording.samples());
    assert!((1..300).contains(&red) && all > 600, "{red} of {all}");
}

#[test]
fn a_binary_that_is_deleted_or_replaced_keeps_its_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    for change in [&["rm", "red"][..], &["mv", "blue", "red"]] {
        for is_changed_first in [true, false] {
            build_workers(&lab, "", &[]);
            let program = lab.start(&["./red", "60"]);
            let change_if = |is_due: bool| is_due.then(|| lab.run(change));

            change_if(is_changed_first);
            let sampling =
                Sampling::start(&mut lab.recorder(&["--pid", &program.pid(), "-d", "1s"]));
            change_if(!is_changed_first);

            lab.read(&sampling.finish())
                .assert_whole_with(98.0, "main;enter;in_red");
        }
    }
}

#[test]
fn a_process_has_a_new_name_and_new_code_after_exec() {
    let Some(lab) = Lab::open(&[]) else { return };
    build_workers(&lab, "", &["-no-pie"]);

    let recording = lab.record(&["--", "./red", "0.5", "./blue", "0.5"]);

    assert_each_worker_under_its_own_name(&recording, 98.0);
}

#[test]
fn a_reused_pid_is_a_new_process() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    build_workers(&lab, "", &["-no-pie"]);
    lab.build("same_pid", &[]);

    let recording = lab.record_in_namespace("$RECORD -- ./same_pid");

    recording.assert_whole(98.0);
    assert_each_worker_under_its_own_name(&recording, 95.0);
}

#[test]
fn threads_are_whole_after_the_main_thread_has_exited() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("main_exits", &[]);

    // Long enough for a process that was taken for ended to be forgotten.
    lab.record(&["--", "./main_exits", "3"])
        .assert_whole_with(98.0, "survivor");

    let program = lab.start(&["./main_exits", "60"]);
    let state = || fs::read_to_string(format!("/proc/{}/stat", program.pid())).unwrap();
    wait_until("the main thread has exited", || state().contains(") Z "));
    lab.record(&["--pid", &program.pid(), "-d", "1s"])
        .assert_whole_with(98.0, "survivor");
}

#[test]
fn a_container_is_named_and_labelled_after_it_and_its_files_are_gone() {
    let Some(lab) = Lab::open(&["unshare", "chroot"]) else {
        return;
    };
    build_workers(&lab, "", &["-static"]);
    let (id, pod) = ("c0ffee00".repeat(8), "2c48913c-b29f-11e7-9350-020968147796");
    let slice = format!("kubepods-pod{}.slice", pod.replace('-', "_"));
    let cgroup = Cgroup::create(&format!("{slice}/cri-containerd-{id}.scope"));
    // Outside the container the same path holds another program.
    let folder = lab.path("");
    let inside = format!(
        "echo $$ >{cgroup}/cgroup.procs; mkdir -p root; mount -t tmpfs root root; \
         mkdir -p root{folder}; cp blue root{folder}/red; exec chroot root {folder}/red 0.7",
        cgroup = cgroup.child.display(),
        folder = folder.display(),
    );
    let labels = [
        format!("pod={pod}"),
        format!("unit=cri-containerd-{id}.scope"),
    ];
    let filters = [
        "--label",
        &labels[0],
        "--label",
        &labels[1],
        "--container",
        &id,
        "--comm",
        "red",
    ];

    let container = [
        "--",
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-ec",
        &inside,
    ];
    let recording = lab.record(&[&filters[..], &container].concat());

    recording.assert_whole_with(98.0, "main;enter;in_blue");
}

#[test]
fn a_process_is_its_users_own_only_while_its_ids_agree_and_it_is_dumpable() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("identity", &[]);

    let of_user = lab.record(&["--uid", "4321", "--", "./identity"]);
    let own = lab.record(&["--label", "owner=4321", "--", "./identity"]);

    for function in ["with_saved_root", "not_dumpable"] {
        assert!(of_user.count_with(function) > 100);
        assert_eq!(own.count_with(function), 0);
    }
    own.assert_whole_with(95.0, "as_itself");
}

#[test]
fn another_users_link_and_debug_file_do_not_name_a_binary() {
    let Some(lab) = Lab::open(&["objcopy"]) else {
        return;
    };
    build_workers(&lab, "", &[]);
    let prepare = "objcopy --only-keep-debug --redefine-sym in_red=planted red red.debug; \
        objcopy --strip-all --add-gnu-debuglink=red.debug red; ln red alias; chown 4321 red.debug";
    lab.run(&["sh", "-ec", prepare]);
    let record = || {
        lab.record(&["--", "sh", "-c", "./alias 0.1; ./red 0.3"])
            .of_process("red")
    };

    record().assert_share(95.0, "unnamed, under its own module", |stack| {
        stack.contains(";[red+0x") && !stack.contains("planted")
    });

    lab.run(&["chown", "0", "red.debug"]);
    record().assert_whole_with(95.0, "planted");
}
