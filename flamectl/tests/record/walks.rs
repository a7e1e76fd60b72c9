//! Stacks that are deep, interrupted by signals, or not 64-bit.

use crate::lab::Lab;

#[test]
fn a_600_frame_stack_is_whole() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("deep", &[]);

    let recording = lab.record(&["--", "./deep", "600"]);

    recording.assert_whole_with(98.0, &format!("main;{}bottom", "down;".repeat(600)));
}

#[test]
fn a_deeper_stack_keeps_1024_frames_under_the_mark() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("deep", &[]);

    let recording = lab.record(&["--no-inline", "--", "./deep", "3000"]);

    // `bottom` reads the clock, which takes the places of some callers.
    (recording.between_start_and_exit()).assert_share(98.0, "cut", |stack| {
        let frames = stack.strip_prefix(";deep;[truncated];down;");
        frames.is_some_and(|frames| {
            let own = frames
                .split_terminator(';')
                .filter(|it| !it.ends_with("_[k]"));
            own.count() == 1023 && frames.contains(";down;bottom;")
        })
    });
}

#[test]
fn the_walk_goes_on_through_signal_handlers_on_either_stack() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("signals", &[]);

    for stack in [&[][..], &["alternate"]] {
        let recording = lab.record(&[&["--", "./signals"], stack].concat());

        recording.assert_whole_with(98.0, "main;interrupted");
        recording.assert_share(75.0, "in both handlers", |stack| {
            let below = stack
                .split_once(";interrupted;")
                .and_then(|(_, it)| it.split_once(";outer_handler;"));
            below.is_some_and(|(_, below)| below.contains(";inner_handler;"))
        });
    }
}

#[test]
fn a_32_bit_task_is_counted_named_and_marked() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("compat32", &["-m32", "-nostdlib", "-static"]);

    let recording = lab.record(&["--", "./compat32"]);

    recording.assert_share(98.0, "marked", |stack| {
        stack.starts_with(";compat32;[truncated];count;")
    });
}

#[test]
fn a_fiber_that_is_walked_to_its_entry_is_whole() {
    let Some(lab) = Lab::open(&[]) else { return };
    for linking in ["-pie", "-static"] {
        lab.build("fibers", &[linking, "-s", "-lboost_context"]);
        for start in ["makecontext", "boost", "bare"] {
            let recording = lab.record(&["--", "./fibers", start]);

            recording.assert_whole(99.0);
        }
    }
}
