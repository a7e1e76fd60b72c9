//! Programs as distributions and compilers build them: optimized, and without frame pointers.

use std::net::{TcpListener, TcpStream};

use crate::lab::{Lab, source, wait_until};
use crate::recording::Recording;

/// Checks the walk against the program's known roots, and not only against its own verdict.
#[track_caller]
fn assert_rooted(recording: &Recording, roots: &[&str]) {
    recording.assert_share(99.0, "at a known root", |stack| {
        let mut frames = stack.split(';').skip(2).filter(|frame| !frame.is_empty());
        let is_root = |frame| roots.contains(&frame);
        !stack.contains(";[truncated];")
            && (frames.clone().take(5).any(is_root) || frames.all(|frame| frame.ends_with("_[k]")))
    });
}

#[test]
fn stacks_of_debians_python_reach_their_root() {
    let Some(lab) = Lab::open(&["/usr/bin/python3"]) else {
        return;
    };

    let recording = lab.record(&["--", "/usr/bin/python3", &source("service.py")]);

    assert_rooted(&recording, &["_start"]);
    recording.assert_whole_with(95.0, "Py_RunMain");
}

#[test]
fn stacks_of_redis_under_load_reach_their_root() {
    let Some(lab) = Lab::open(&["redis-server", "redis-benchmark"]) else {
        return;
    };
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let port = address.port().to_string();
    let server = lab.start(&[
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        &port,
        "--save",
        "",
    ]);
    wait_until("redis listens", || TcpStream::connect(address).is_ok());
    let load = [
        "-p", &port, "-q", "-n", "20000000", "-P", "4", "-r", "9999", "-t", "set",
    ];
    let _load = lab.start(&[&["redis-benchmark"], &load[..]].concat());

    let recording = lab.record(&["--pid", &server.pid(), "-d", "3s"]);

    assert_rooted(&recording, &["_start"]);
    recording.assert_whole_with(95.0, "main;aeMain");
    assert_eq!(
        recording.count(|stack| !stack.starts_with(";redis-server;")),
        0
    );
    assert!(recording.count_with("tcp_sendmsg_[k]") > 0);
}

#[test]
fn stacks_of_a_rust_release_build_reach_their_root_under_demangled_names() {
    let Some(lab) = Lab::open(&["rustc"]) else {
        return;
    };
    // What `cargo build --release` passes.
    lab.run(&[
        "rustc",
        "--edition=2024",
        "-Copt-level=3",
        "-Cstrip=debuginfo",
        &source("words.rs"),
    ]);

    let recording = lab.record(&["--", "./words"]);

    recording.assert_whole(99.0);
    recording.assert_share(99.0, "from main or a thread's start", |stack| {
        stack.starts_with(";words;_start;") || stack.contains("::thread_start;")
    });
    // The compiler's two schemes of symbols spell a method differently.
    let names = [
        ";words::Index::add_words;",
        ";<words::Index>::add_words::<20000>;",
    ];
    recording.assert_share(80.0, "whole, in the method", |stack| {
        names.iter().any(|it| stack.contains(it)) && !stack.contains(";[truncated];")
    });
}

#[test]
fn stacks_of_rustc_are_whole_from_its_first_moments() {
    let Some(lab) = Lab::open(&["rustc"]) else {
        return;
    };

    let recording = lab.record(&["--", "rustc", "--edition=2024", "-O", &source("words.rs")]);

    recording.assert_whole(99.0);
}
