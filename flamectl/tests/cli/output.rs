use std::fs;

use crate::Scratch;

#[test]
fn the_ending_picks_the_format_unless_one_is_given() {
    let scratch = Scratch::new();
    scratch.stdout("flamectl flamegraph a -o x.folded && flamectl collapse a -o x.svg");
    scratch.stdout("flamectl flamegraph a -o y.svg --format folded");
    assert_eq!(
        [scratch.read("x.folded"), scratch.read("y.svg")],
        [scratch.read("a"), scratch.read("a")]
    );
    assert_eq!(
        scratch.read("x.svg"),
        scratch.stdout("flamectl flamegraph a")
    );
    scratch.refuses("flamectl flamegraph a -o x.png", 2, ".svg or .html or");
    scratch.refuses("flamectl diff-folded a a -o x.svg", 2, "folded text");
}

#[test]
fn the_destination_is_checked_before_the_source_is_read() {
    Scratch::new().refuses(
        "flamectl flamegraph 15m -o missing/x.svg",
        1,
        "cannot write missing/x.svg: its folder does not exist",
    );
}

#[test]
fn a_failed_run_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("x.svg", "old");
    scratch.refuses("flamectl flamegraph missing -o x.svg", 1, "missing");
    scratch.refuses(
        "trap '' XFSZ; ulimit -f 1; flamectl flamegraph a -o x.svg",
        1,
        "file too large",
    );
    assert_eq!(scratch.read("x.svg"), "old");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);
}

#[test]
fn a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode_and_links() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.stdout("umask 027; flamectl collapse a -o x.folded; stat -c %a x.folded"),
        "640\n"
    );
    let script =
        "chmod 604 x.folded; ln -s x.folded link.folded; flamectl collapse b -o link.folded";
    assert_eq!(
        scratch.stdout(&format!("{script}; stat -c %a x.folded")),
        "604\n"
    );
    assert_eq!(scratch.read("x.folded"), scratch.read("b"));
}

#[test]
fn streams_are_written_in_place() {
    let scratch = Scratch::new();
    for script in [
        "flamectl collapse a -o /dev/stdout",
        "flamectl collapse a -o /dev/fd/3 3> out; cat out",
        "mkfifo pipe; cat pipe & flamectl collapse a -o pipe; wait",
    ] {
        assert_eq!(scratch.stdout(script), scratch.read("a"), "{script}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let scratch = Scratch::new();
    let lines: String = (0..20_000)
        .map(|index| format!("function_{index} 1\n"))
        .collect();
    scratch.write("big", &lines);
    for command in ["collapse big", "top big --json"] {
        let outcome = scratch.run(&format!(
            "{{ flamectl {command}; echo $? >&2; }} | head -n 1"
        ));
        assert_eq!(outcome.stderr, "0\n");
    }
    scratch.refuses("flamectl collapse a > /dev/full", 1, "No space left");
}
