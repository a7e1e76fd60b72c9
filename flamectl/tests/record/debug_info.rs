//! Inlined frames and lines, and every place that a stripped program's names can come from.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;

use crate::lab::{Lab, wait_until};
use crate::linking::{assert_chains, offset_names};
use crate::recording::Recording;

const BUILD_ID: &str = "f1a3ed0123456789abcdef0123456789abcdef01";

/// Leaves a stripped `chain`, and its `chain.debug`. Returns the names without symbols.
fn build_split(lab: &Lab, flags: &[&str]) -> impl Fn(&str) -> String + use<> {
    let build_id = format!("-Wl,--build-id=0x{BUILD_ID}");
    lab.build("chain", &[&["-g", &build_id], flags].concat());
    let names = offset_names(lab);
    lab.run(&["objcopy", "--only-keep-debug", "chain", "chain.debug"]);
    lab.run(&["strip", "chain"]);
    names
}

#[test]
fn inlined_frames_and_lines_are_found_in_hot_and_cold_parts() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("inlined", &["-g"]);
    assert!(lab.run(&["nm", "inlined"]).contains("split.cold"));

    for (flag, usual, rare) in [
        (
            "--hz=999",
            "main;split;usual_[i];spin_[i]",
            "main;split;rare_[i];spin_[i]",
        ),
        (
            "--lines",
            "main (inlined.c:16);split (inlined.c:12)",
            "main (inlined.c:17);split (inlined.c:11)",
        ),
        (
            "--files",
            "main (inlined.c);split (inlined.c)",
            "main (inlined.c);split (inlined.c)",
        ),
    ] {
        let recording = lab.record(&[flag, "--", "./inlined"]);

        recording.assert_whole_with(35.0, usual);
        recording.assert_whole_with(35.0, rare);
    }
}

#[test]
fn offsets_count_from_the_start_of_the_function() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("chain", &[]);
    let code = lab.run(&[
        "objdump",
        "--disassemble=middle",
        "--no-show-raw-insn",
        "chain",
    ]);
    let lines = Vec::from_iter(code.lines().filter_map(|line| line.split_once(":\t")));
    let address = |index: usize| u64::from_str_radix(lines[index].0.trim(), 16).unwrap();
    let call = lines
        .iter()
        .position(|it| it.1.starts_with("call"))
        .unwrap();

    let recording = lab.record(&["--offsets", "--", "./chain"]);

    // A caller's frame is at the last byte of its call.
    let offset = address(call + 1) - 1 - address(0);
    recording.assert_whole_with(96.0, &format!("middle+{offset:#x}"));
}

#[test]
fn a_debug_link_leads_to_names_and_inlined_frames() {
    let Some(lab) = Lab::open(&[]) else { return };
    let _ = build_split(&lab, &[]);
    lab.run(&["objcopy", "--add-gnu-debuglink=chain.debug", "chain"]);

    for place in ["true", "mkdir .debug; mv chain.debug .debug"] {
        lab.run(&["sh", "-ec", place]);
        let recording = lab.record(&["--", "./chain"]);

        recording.assert_whole_with(96.0, "outer;middle;inner;spin_[i]");
    }
}

#[test]
fn the_debug_file_of_another_build_is_not_used() {
    let Some(lab) = Lab::open(&[]) else { return };
    let _ = build_split(&lab, &["-O0"]);
    lab.run(&["mv", "chain.debug", "stale.debug"]);
    let names = build_split(&lab, &[]);
    lab.run(&["objcopy", "--add-gnu-debuglink=stale.debug", "chain"]);

    assert_chains(&lab.record(&["--no-inline", "--", "./chain"]), names);
}

#[test]
fn without_a_build_id_a_debug_file_must_have_the_checksum_of_the_link() {
    let Some(lab) = Lab::open(&[]) else { return };
    let names = build_split(&lab, &["-Wl,--build-id=none"]);
    lab.run(&["objcopy", "--add-gnu-debuglink=chain.debug", "chain"]);
    assert_chains(
        &lab.record(&["--no-inline", "--", "./chain"]),
        str::to_owned,
    );

    lab.run(&["objcopy", "--redefine-sym=inner=stale", "chain.debug"]);

    assert_chains(&lab.record(&["--no-inline", "--", "./chain"]), names);
}

#[test]
fn a_build_id_folder_leads_to_names() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    let _ = build_split(&lab, &[]);
    let (folder, file) = BUILD_ID.split_at(2);

    // An overlay, since /usr/lib/debug may not exist to mount on.
    let recording = lab.record_in_namespace(&format!(
        "mkdir layer; mount -t tmpfs none layer; mkdir -p layer/debug/.build-id/{folder}
         mv chain.debug layer/debug/.build-id/{folder}/{file}.debug
         mount -t overlay none -o lowerdir=$PWD/layer:/usr/lib /usr/lib
         $RECORD --no-inline -- ./chain"
    ));

    assert_chains(&recording, str::to_owned);
}

#[test]
fn mini_debug_info_gives_names() {
    let Some(lab) = Lab::open(&["xz"]) else {
        return;
    };
    let _ = build_split(&lab, &[]);
    lab.run(&["strip", "--strip-debug", "chain.debug"]);
    lab.run(&["xz", "chain.debug"]);
    lab.run(&[
        "objcopy",
        "--add-section=.gnu_debugdata=chain.debug.xz",
        "chain",
    ]);

    assert_chains(
        &lab.record(&["--no-inline", "--", "./chain"]),
        str::to_owned,
    );
}

fn record_with_server(lab: &Lab, url: &str, settings: &[(&str, &str)]) -> Recording {
    let mut recorder: Command = lab.recorder(&["--no-inline", "--", "./chain"]);
    recorder.env("DEBUGINFOD_URLS", url).env("NO_PROXY", "*");
    recorder.env("DEBUGINFOD_CACHE_PATH", lab.path("cache"));
    lab.read(&recorder.envs(settings.iter().copied()).output().unwrap())
}

#[test]
fn debuginfod_gives_names_and_its_cache_outlives_it() {
    let Some(lab) = Lab::open(&["debuginfod", "debuginfod-find", "unshare", "ip"]) else {
        return;
    };
    let _ = build_split(&lab, &[]);

    // The server cannot be told to listen on loopback, so it gets a network that has nothing else.
    std::fs::write(
        lab.path("serve.sh"),
        format!(
            "ip link set lo up; mkdir served; mv chain.debug served
         debuginfod -p 8002 -d :memory: -c 1 -F served 2>/dev/null &
         export DEBUGINFOD_URLS=http://127.0.0.1:8002 NO_PROXY='*' no_proxy='*'
         for try in $(seq 600); do
             DEBUGINFOD_CACHE_PATH=probe$try debuginfod-find debuginfo {BUILD_ID} && break
             sleep 0.1
         done
         DEBUGINFOD_CACHE_PATH=cache $RECORD --no-inline -- ./chain"
        ),
    )
    .unwrap();
    assert_chains(
        &lab.record_in_namespace("unshare --net sh -e serve.sh"),
        str::to_owned,
    );

    let cached = format!("cache/{BUILD_ID}/debuginfo");
    lab.run(&["cmp", &cached, "served/chain.debug"]);
    let (url, _) = answering(b"HTTP/1.1 404 Not Found\r\n\r\n".into());
    assert_chains(&record_with_server(&lab, &url, &[]), str::to_owned);
}

/// A server with one answer to everything. Returns its URL and the first lines of the requests.
fn answering(answer: Vec<u8>) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let _ = sender.send(head.concat());
            let _ = client.write_all(&answer);
        }
    });
    (url, requests)
}

#[test]
fn a_file_that_the_server_lacks_is_asked_for_once() {
    let Some(lab) = Lab::open(&[]) else { return };
    let names = build_split(&lab, &[]);
    let (url, requests) = answering(b"HTTP/1.1 404 Not Found\r\n\r\n".into());

    for _ in 0..2 {
        assert_chains(&record_with_server(&lab, &url, &[]), &names);
    }

    assert_eq!(
        requests
            .try_iter()
            .filter(|it| it.contains(BUILD_ID))
            .count(),
        1
    );
}

#[test]
fn a_server_whose_files_must_be_signed_is_not_asked() {
    let Some(lab) = Lab::open(&[]) else { return };
    let names = build_split(&lab, &[]);
    let [(signed, to_signed), (plain, to_plain)] =
        [(); 2].map(|()| answering(b"HTTP/1.1 404 Not Found\r\n\r\n".into()));
    let urls = format!("ima:enforcing {signed} ima:ignore {plain}");

    let recording = record_with_server(&lab, &urls, &[]);

    assert_chains(&recording, names);
    assert!(recording.stderr.contains("ima:enforcing"));
    assert_eq!(to_signed.try_iter().count(), 0);
    assert!(to_plain.try_iter().any(|it| it.contains(BUILD_ID)));
    // gdb would take that for the answer of both.
    assert!(!lab.path(&format!("cache/{BUILD_ID}/debuginfo")).exists());
}

#[test]
fn a_download_that_is_too_large_or_too_slow_costs_only_its_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    let names = build_split(&lab, &[]);
    let file = std::fs::read(lab.path("chain.debug")).unwrap();
    let (large, _) =
        answering([b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &file[..]].concat());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", listener.local_addr().unwrap());

    for (url, limit) in [
        (large, ("DEBUGINFOD_MAXSIZE", "1000")),
        (silent, ("DEBUGINFOD_MAXTIME", "1")),
    ] {
        let recording = record_with_server(&lab, &url, &[limit]);

        assert_chains(&recording, &names);
        let warning = format!("cannot fetch debug file {BUILD_ID}");
        assert!(recording.stderr.contains(&warning), "{}", recording.stderr);
        assert!(!lab.path(&format!("cache/{BUILD_ID}/debuginfo")).exists());
    }
}

#[test]
fn an_https_server_needs_a_trusted_certificate() {
    let Some(lab) = Lab::open(&["openssl"]) else {
        return;
    };
    let names = build_split(&lab, &[]);
    lab.run(&[
        "sh",
        "-ec",
        &format!(
            "mkdir -p buildid/{BUILD_ID}; mv chain.debug buildid/{BUILD_ID}/debuginfo
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
             -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE"
        ),
    ]);
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let serve =
        format!("openssl s_server -quiet -WWW -key key.pem -cert cert.pem -accept {address}");
    let _server = lab.start(&Vec::from_iter(serve.split(' ')));
    wait_until("the server listens", || TcpStream::connect(address).is_ok());
    let url = format!("https://{address}");

    let untrusted = record_with_server(&lab, &url, &[]);
    let trusted = record_with_server(&lab, &url, &[("SSL_CERT_FILE", "cert.pem")]);

    assert_chains(&untrusted, names);
    assert!(
        untrusted.stderr.contains("certificate"),
        "{}",
        untrusted.stderr
    );
    assert_chains(&trusted, str::to_owned);
}
