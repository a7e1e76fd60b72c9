use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::thread;

use flame_scope::{Recorder, begin, end, guard, scope};

use crate::lines::{lines, pause, stacks, stacks_of, weight};

thread_local!(static HELD_BYTES: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD_BYTES.set(HELD_BYTES.get() + layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD_BYTES.set(HELD_BYTES.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn endless_names_take_no_more_memory_and_keep_their_time() {
    let recorder = Recorder::new();
    let serve = |ids: std::ops::Range<u32>| {
        for id in ids {
            scope!(in recorder, "request {id}");
        }
    };
    serve(0..20_000);
    let held = HELD_BYTES.get();
    serve(20_000..40_000);
    assert_eq!(HELD_BYTES.get(), held);
    {
        scope!(in recorder, "new");
        scope!(in recorder, "newer");
        pause(5);
    }
    let snapshot = recorder.snapshot();
    assert_eq!(lines(&snapshot).len(), 16_384);
    assert_eq!(snapshot.losses().merged_scopes, 40_002 - 16_383);
    assert!(weight(&snapshot, ";[other scopes]") >= 5000);
}

#[test]
fn dropped_recorders_give_their_memory_back() {
    let use_one = || drop(guard!(in Recorder::new(), "brief"));
    use_one();
    let held = HELD_BYTES.get();
    (0..20).for_each(|_| use_one());
    assert_eq!(HELD_BYTES.get(), held);
}

#[test]
fn the_time_order_keeps_the_latest_steps_and_the_totals_keep_all() {
    let recorder = Recorder::new();
    let wait_in = |name: &str| {
        scope!(in recorder, name);
        pause(1);
    };
    wait_in("first");
    for _ in 0..40_000 {
        scope!(in recorder, "brief");
    }
    wait_in("last");
    let snapshot = recorder.snapshot();
    assert_eq!(stacks_of(&snapshot), ["brief", "first", "last"]);
    assert_eq!(snapshot.losses().dropped_steps, 80_004 - 65_535);
    let mut chart = stacks_of(&snapshot.in_time_order());
    chart.dedup();
    assert_eq!(chart, ["brief", "last"]);
}

#[test]
fn scopes_past_the_greatest_depth_count_for_the_deepest_and_their_ends_still_match() {
    let recorder = Recorder::new();
    (0..1100).for_each(|_| begin!(in recorder, "r"));
    drop(guard!(in recorder, "r"));
    (0..1099).for_each(|_| end!(in recorder));
    drop(guard!(in recorder, "shallow"));
    let stacks = stacks(&recorder);
    assert_eq!((stacks.len(), &*stacks[1024]), (1025, "r;shallow"));
    let losses = recorder.snapshot().losses();
    assert_eq!((losses.merged_scopes, losses.mismatches), (77, 0));
}

#[test]
fn endless_threads_share_one_root() {
    let recorder = Recorder::new();
    for _ in 0..300 {
        let work = || drop(guard!(in recorder, "work"));
        thread::scope(|threads| threads.spawn(work).join().unwrap());
    }
    let snapshot = recorder.snapshot();
    assert_eq!(lines(&snapshot).len(), 257);
    assert_eq!(lines(&snapshot)[0].0, "[other threads];work");
    assert_eq!(snapshot.losses().merged_threads, 44);
}

#[test]
fn ended_threads_share_a_limit_on_steps_and_on_stacks() {
    let recorder = Recorder::new();
    for _ in 0..20 {
        let work = || (0..30_000).for_each(|_| drop(guard!(in recorder, "work")));
        thread::scope(|threads| threads.spawn(work).join().unwrap());
    }
    assert_eq!(recorder.snapshot().losses().dropped_steps, 3 * 60_000);

    let recorder = Recorder::new();
    for _ in 0..5 {
        let work = || (0..16_000).for_each(|id| drop(guard!(in recorder, "{id}")));
        thread::scope(|threads| threads.spawn(work).join().unwrap());
    }
    let (snapshot, kept) = (recorder.snapshot(), 65_536 - 6);
    assert_eq!(lines(&snapshot).len(), kept + 1);
    assert_eq!(snapshot.losses().merged_scopes, 80_000 - kept as u64);
}
