use super::*;

#[test]
fn jstack_counts_running_threads_over_all_dumps() {
    let loaded = load(&fixture("jstack/deadlock.txt").repeat(3));
    assert_eq!(folded(&loaded), ["main;Shop.main;Shop.spin 3"]);
    assert_says(&warnings(&loaded), "12 of the 15 stacks");
}

#[test]
fn jstack_keeps_waiting_threads_and_does_not_count_a_deadlock_twice() {
    let loaded = load(&fixture("jstack/deadlock.txt"));
    assert_eq!(
        folded_by(&loaded, "threads")[3..],
        [
            "pool-1-\"odd\" thread;java.lang.Thread.run;Shop$$Lambda$215.run;Shop.lambda$main$0 1",
            "pool-1-thread;java.lang.Thread.run;Shop$$Lambda$216.run;Shop.lambda$main$1 1",
        ]
    );
}

#[test]
fn other_kinds_of_java_dumps_are_read() {
    for text in [
        "\"main\" Id=1 RUNNABLE\n\tat app//a.B.f(B.java:2)\n\tat java.base@21/a.B.main(B.java:9)",
        "#1 \"main\"\n      a.B.f(B.java:2)\n      java.base/a.B.main(B.java:9)",
        "\"main\" prio=5 tid=0x1 nid=0x2 runnable\n  at a.B.f(B.java:2)\n  at a.B.main(B.java:9)",
    ] {
        assert_eq!(
            viewed(&load(text), |view| view.lines = true),
            ["main;a.B.main (B.java:9);a.B.f (B.java:2) 1"]
        );
    }
    let forced = "Thread 71: (state = IN_JAVA)\n - a.B.f(int) @bci=3, line=2 (Compiled frame)";
    assert_eq!(folded(&load(forced)), ["Thread 71;a.B.f 1"]);
}

#[test]
fn a_dump_in_which_all_threads_wait_shows_them() {
    let loaded = load("\"idle\" Id=1 WAITING on x owned by \"y\" Id=2\n\tat a.B.f(B.java:2)");
    assert_eq!(folded(&loaded), ["idle;a.B.f 1"]);
    assert_eq!(loaded.profile.metrics()[0].name, "threads");
}

#[test]
fn gdb_backtraces_add_up() {
    let loaded = load(&fixture("gdb/threads.txt").repeat(2));
    let raise = "__GI_raise;__pthread_kill_internal;__pthread_kill_implementation";
    assert_eq!(
        folded(&loaded),
        [
            "clone3;start_thread;[libstdc++.so.6];std::__invoke_impl<void, main()::<lambda()> >;\
             operator();run<void (*)(int)>;(anonymous namespace)::A::operator();__libc_pause 2"
                .into(),
            format!("main;{raise};<signal handler called>;h;__GI_abort;{raise} 2"),
        ]
    );
}

#[test]
fn gdb_may_wrap_lines_and_print_locals_and_the_current_frame() {
    let loaded = load(
        "#0  f (x=1) at a.c:3\n3\t  return x;\n\
         (gdb) bt full\n\
         #0  f (x=1) at a.c:3\n        s = \"at b.c:9\"\n\
         #1  0x0000000000401136 in main()::Local::run (\n    \
         text=0x402004 \"from here\")\n    at a.c:8\nNo locals.\n\
         (More stack frames follow...)\n",
    );
    assert_eq!(
        viewed(&loaded, |view| view.lines = true),
        ["[truncated];main()::Local::run (a.c:8);f (a.c:3) 1"]
    );
}

#[test]
fn gdb_frames_that_are_missing_are_reported() {
    let text = fixture("gdb/threads.txt");
    assert_eq!(warnings(&load(&text)), "");
    let damaged = load(&text.replacen("#2 ", "", 1));
    assert_eq!(warnings(&damaged), "frames are missing before line 9");
}

#[test]
fn eu_stack_is_read_like_gdb() {
    let text = "PID 7 - process\nTID 7:\n#0  0x00007f01 pause\n#1  0x00005502\n#2  0x00005503 main";
    assert_eq!(folded(&load(text)), ["main;[unknown];pause 1"]);
}

#[test]
fn a_parked_virtual_thread_is_not_running() {
    let text = "#1 \"busy\"\n      a.B.f(B.java:2)\n\n#2 \"idle\" virtual\n      \
                java.base/java.lang.VirtualThread.parkNanos(VirtualThread.java:9)\n";
    assert_eq!(folded(&load(text)), ["busy;a.B.f 1"]);
}
