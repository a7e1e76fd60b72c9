//! `--otlp` and `--pyroscope`, against receivers that decode by the published schemas.

mod decode;
mod receiver;
mod schemas;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    process::Command,
    time::UNIX_EPOCH,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;
use tonic::transport::Identity;

use self::{
    decode::HZ,
    receiver::{ASKED_WAIT, Protocol, Receiver, Reply, sum},
};
use crate::{
    host::{Host, Process, succeed, wait_until},
    refusals::assert_bad_settings,
};

/// Over the size of one of the maze's stacks, and under that of a window's.
const SMALL_LIMIT: usize = 2500;
const GO: &str = "/usr/bin/go";
/// Every row of a hex dump holds one whole repeat.
const PASSWORD: &str = "hunter2hunter2hunter2";

pub const CERTIFICATES: &str = r#"set -e
new() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"
}
new ca
new server -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=IP:127.0.0.1"#;

/// A busy host, with a collector and a Pyroscope that are both down at first.
struct Scene {
    receivers: [Receiver; 2],
    _spinner: Process,
    host: Host,
}

impl Scene {
    fn new(otlp: Protocol, programs: &[&str]) -> Option<Self> {
        let host = Host::new(programs)?;
        let spinner = host.build("spinner.c", "spinner");
        Some(Self {
            receivers: [otlp, Protocol::Pyroscope].map(Receiver::down),
            _spinner: host.start(Command::new(spinner).arg("own")),
            host,
        })
    }

    fn flamed(&self, scheme: &str) -> Command {
        let mut flamed = self.host.flamed("store");
        flamed.args([&format!("--hz={HZ}"), "--window=1s", "--label=1st.zone=é 1"]);
        flamed.args(self.receivers.iter().flat_map(|it| it.flags(scheme)));
        flamed
    }

    fn start(&self, flamed: &mut Command) -> Process {
        flamed.stderr(File::create(self.host.path("log")).unwrap());
        self.host.start_until_it_answers(flamed)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.host.path("log")).unwrap()
    }

    /// Waits until the log has these words for both destinations.
    fn wait_for_log(&self, words: &str) {
        wait_until(&format!("the log has {words:?} for both"), || {
            let log = self.log();
            let has = |name| {
                log.lines()
                    .any(|it| it.contains(words) && it.contains(name))
            };
            has("destination=\"otlp\"") && has("destination=\"pyroscope\"")
        });
    }

    fn stop_when_caught_up(&self, daemon: Process) {
        let now = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        wait_until("a new window arrives", || {
            let has_new = |it: &Receiver| it.state().taken.iter().any(|it| it.start > now);
            self.receivers.iter().all(has_new)
        });
        assert!(daemon.stop(Signal::TERM).success());
    }

    /// All that the stopped daemon stored, read from one that must send nothing.
    fn stored(&self) -> BTreeMap<String, u64> {
        let requests = || self.receivers.each_ref().map(|it| it.state().replies.len());
        let (before, end) = (requests(), jiff::Timestamp::now());
        let mut flamed = self.host.flamed("store");
        let url = format!("http://127.0.0.1:{}", self.receivers[0].port);
        flamed.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
        flamed.env("OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", &url);
        let daemon = self.host.start_until_it_answers(&mut flamed);
        let folded = succeed(&mut self.host.flamectl(&["collapse", &format!("1h..{end}")]));
        assert!(daemon.stop(Signal::TERM).success());
        assert_eq!(requests(), before);
        let mut stacks = BTreeMap::new();
        for (stack, count) in folded.lines().map(|it| it.rsplit_once(' ').unwrap()) {
            let marker = if stack.contains(';') {
                ""
            } else {
                ";[truncated]"
            };
            *stacks.entry(format!("{stack}{marker}")).or_default() += count.parse::<u64>().unwrap();
        }
        assert!(
            stacks
                .keys()
                .any(|it| it.contains("own_work") && it.ends_with("_[k]"))
        );
        stacks
    }

    fn assert_all_arrived_once(&self) {
        let stored = self.stored();
        for receiver in &self.receivers {
            let (state, protocol) = (receiver.state(), receiver.protocol);
            let ids = BTreeSet::from_iter(state.taken.iter().map(|it| &it.id));
            assert_eq!(ids.len(), state.taken.len(), "{protocol:?}");
            let arrived = sum(&state.taken);
            let stacks = stored.keys().chain(arrived.keys());
            let mut pairs = stacks.map(|it| (stored.get(it), arrived.get(it), it));
            assert_eq!(pairs.find(|it| it.0 != it.1), None, "{protocol:?}");
        }
    }
}

fn every_sample_arrives_once_despite_outages_limits_and_restarts(otlp: Protocol) {
    use Reply::{NotFound, Take, Throttle, TooLarge, Unavailable, WebPage};
    let Some(mut scene) = Scene::new(otlp, &[GO, "readelf"]) else {
        return;
    };
    let maze = scene.host.build("maze.c", "maze");
    let maze = scene.host.start(&mut Command::new(maze));
    let daemon = scene.start(&mut scene.flamed("http"));
    scene.wait_for_log("cannot reach");
    wait_until("the maze has run", || maze.cpu_seconds() > 1.0);
    drop(maze);
    assert!(daemon.stop(Signal::TERM).success());

    for receiver in &mut scene.receivers {
        let script = [Take, Throttle, Take, Unavailable, Take, NotFound, WebPage];
        receiver.state().script = script.into();
        receiver.state().largest_bytes = Some(SMALL_LIMIT);
        receiver.listen(None);
    }
    for _ in 0..2 {
        let daemon = scene.start(&mut scene.flamed("http"));
        wait_until("the faults are over", || {
            scene
                .receivers
                .iter()
                .all(|it| it.state().script.is_empty())
        });
        scene.stop_when_caught_up(daemon);
    }
    scene.assert_all_arrived_once();

    for receiver in &scene.receivers {
        let state = receiver.state();
        assert!(state.has_replied(TooLarge));
        let throttled = state
            .replies
            .iter()
            .position(|it| it.0 == Throttle)
            .unwrap();
        assert!(state.replies[throttled + 1].1 - state.replies[throttled].1 >= ASKED_WAIT);
    }
    let [collector, pyroscope] = scene.receivers.each_ref().map(Receiver::state);
    let host = rustix::system::uname();
    let host = host.nodename().to_str().unwrap();
    let labels = [("1st.zone", "é 1"), ("host.name", host)];
    let found = collector.taken[0].labels.iter().map(|(a, b)| (&**a, &**b));
    assert_eq!(Vec::from_iter(found.take(2)), labels);
    assert!(collector.taken[0].labels.contains_key("service.name"));
    let attributes = BTreeSet::from_iter(collector.taken.iter().flat_map(|it| &it.attributes));
    let is_of_one = |it: &&String| it.contains("process.pid") || it.contains("thread.name");
    assert!(
        !attributes.iter().any(is_of_one),
        "each would make a series"
    );
    let mut mazes = pyroscope
        .taken
        .iter()
        .filter(|it| it.labels["comm"] == "maze");
    let maze = mazes.find(|it| it.stacks.iter().any(|it| it.0.contains("descend")));
    let maze = maze.unwrap();
    assert!(maze.labels["label_1st_zone"] == "é 1" && maze.labels["host"] == host);
    assert!(!maze.labels.contains_key("pid") && !maze.labels.contains_key("thread"));
    let notes = succeed(
        Command::new("readelf")
            .arg("-n")
            .arg(scene.host.path("maze")),
    );
    let build_id = notes
        .split_once("Build ID: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    for (taken, service) in [
        (&collector.taken, "flame.service"),
        (&pyroscope.taken, "flame_service"),
    ] {
        assert!(taken.iter().any(|it| it.build_ids.contains(build_id)));
        let mut services = taken.iter().filter_map(|it| it.labels.get(service));
        assert!(services.any(|it| it.ends_with("spinner")));
        for key in ["service", "starter", "brief", "started", "build"] {
            assert!(!taken.iter().any(|it| it.labels.contains_key(key)), "{key}");
        }
    }
    let moments = BTreeSet::from_iter(pyroscope.taken.iter().map(|it| (&it.labels, it.start)));
    assert_eq!(moments.len(), pyroscope.taken.len());

    fs::write(scene.host.path("pushed"), &maze.pprof).unwrap();
    let mut go = Command::new(GO);
    go.args(["tool", "pprof", "-top", "-sample_index=samples"]);
    let top = succeed(go.arg(scene.host.path("pushed")));
    let total = format!("of {} total", sum([maze]).values().sum::<u64>());
    assert!(top.contains(&total) && top.contains("descend"), "{top}");
}

#[test]
fn every_sample_arrives_once_over_http() {
    every_sample_arrives_once_despite_outages_limits_and_restarts(Protocol::Http);
}

#[test]
fn every_sample_arrives_once_over_grpc() {
    every_sample_arrives_once_despite_outages_limits_and_restarts(Protocol::Grpc);
}

#[test]
fn parca_gets_grpc_unasked_and_reads_the_right_names() {
    let Some(mut scene) = Scene::new(Protocol::Parca, &[]) else {
        return;
    };
    scene.receivers.iter_mut().for_each(|it| it.listen(None));
    let daemon = scene.start(scene.flamed("http").arg("--otlp-per-process"));
    scene.host.wait_for_samples(200);
    scene.stop_when_caught_up(daemon);
    scene.assert_all_arrived_once();
    let parca = scene.receivers[0].state();
    let mut attributes = parca.taken.iter().flat_map(|it| &it.attributes);
    assert!(attributes.all(|it| it.contains("process.pid") && it.contains("thread.name")));
}

#[test]
fn what_a_backend_refuses_is_reported_and_holds_up_nothing() {
    for otlp in [Protocol::Http, Protocol::Grpc] {
        let Some(mut scene) = Scene::new(otlp, &[]) else {
            return;
        };
        for receiver in &mut scene.receivers {
            receiver.state().script = [Reply::Invalid].into();
            receiver.listen(None);
        }
        let daemon = scene.start(&mut scene.flamed("http"));
        scene.wait_for_log("malformed");
        scene.wait_for_log("arriving again");
        for receiver in &scene.receivers {
            receiver.state().script = [Reply::Reject].into();
        }
        wait_until("both refusals are explained", || {
            let log = scene.log();
            log.contains("profiles: over quota") && log.contains("reject-older-than")
        });
        assert!(!scene.log().contains('\u{1b}'));
        scene.stop_when_caught_up(daemon);
        let (stored, collector) = (scene.stored(), scene.receivers[0].state());
        assert!(sum(collector.taken.iter().chain(&collector.refused)) == stored);
    }
}

#[test]
fn tls_is_verified_a_wrong_password_loses_nothing_and_no_secret_is_shown() {
    for otlp in [Protocol::Http, Protocol::Grpc] {
        let Some(mut scene) = Scene::new(otlp, &["openssl"]) else {
            return;
        };
        let folder = scene.host.path("");
        succeed(
            Command::new("bash")
                .args(["-c", CERTIFICATES])
                .current_dir(&folder),
        );
        let [cert, key] = ["server.pem", "server.key"].map(|it| fs::read(folder.join(it)).unwrap());
        let user = (otlp == Protocol::Http).then_some("--pyroscope-user=me");
        let bearer = format!("Bearer {PASSWORD}");
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{PASSWORD}")));
        scene.receivers[0].state().required_headers = vec![("authorization", bearer.clone())];
        scene.receivers[1].state().required_headers = vec![
            (
                "authorization",
                if user.is_some() { &basic } else { &bearer }.clone(),
            ),
            ("x-scope-orgid", "north".into()),
        ];
        for receiver in &mut scene.receivers {
            receiver.listen(Some(Identity::from_pem(&cert, &key)));
        }
        let assert_no_secret = || {
            let status = succeed(&mut scene.host.flamectl(&["status", "--json"]));
            let shown = scene.log() + &status;
            assert!(!shown.contains("hunter2") && !shown.contains(&basic[6..14]));
        };

        let daemon = scene.start(&mut scene.flamed("https"));
        scene.wait_for_log("UnknownIssuer");
        assert!(daemon.stop(Signal::TERM).success());
        assert!(
            scene
                .receivers
                .iter()
                .all(|it| it.state().replies.is_empty())
        );

        let mut flamed = scene.flamed("https");
        flamed.args(user).arg("--pyroscope-tenant=north");
        flamed.arg("--otlp-ca").arg(folder.join("ca.pem"));
        flamed.arg("--pyroscope-ca").arg(folder.join("ca.pem"));
        flamed.env("RUST_LOG", "trace,sled=off");
        flamed.env(
            "FLAMED_OTLP_HEADERS",
            format!("Authorization=Bearer%20{PASSWORD}x"),
        );
        flamed.env("FLAMED_PYROSCOPE_TOKEN", format!("{PASSWORD}x"));
        let daemon = scene.start(&mut flamed);
        scene.wait_for_log("[secret]");
        assert_no_secret();
        assert!(daemon.stop(Signal::TERM).success());

        fs::write(
            folder.join("headers"),
            format!("\u{feff}Authorization: {bearer}\r\n"),
        )
        .unwrap();
        fs::write(folder.join("token"), format!("\u{feff}{PASSWORD}\r\n")).unwrap();
        flamed
            .arg("--otlp-headers-file")
            .arg(folder.join("headers"));
        flamed
            .arg("--pyroscope-token-file")
            .arg(folder.join("token"));
        let daemon = scene.start(&mut flamed);
        assert_no_secret();
        scene.stop_when_caught_up(daemon);
        scene.assert_all_arrived_once();
    }
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let Some(host) = Host::new(&[]) else { return };
    let many = String::from_iter((0..21).map(|it| format!(" --label=k{it}=v")));
    for (flags, reason) in [
        (
            "--otlp=http://127.0.0.1:1/a --otlp-protocol=grpc",
            "no path",
        ),
        ("--otlp=http://127.0.0.1:1 --otlp-ca=/dev/null", "no TLS"),
        ("--otlp=https://127.0.0.1:1 --otlp-ca=/dev/null", "PEM"),
        (
            "--otlp-headers-file=/dev/zero --otlp=http://127.0.0.1:1",
            "64 KiB",
        ),
        ("--pyroscope-token-file=/dev/null", "empty"),
        ("--pyroscope-user=me", "--pyroscope-token-file"),
        ("--label=a.b=1 --label=a-b=2", "rename one"),
        (&many, "20 labels"),
    ] {
        let mut flamed = host.flamed("store");
        flamed.arg("--pyroscope=http://127.0.0.1:1");
        assert_bad_settings(
            host.output(flamed.args(flags.split_whitespace())),
            &[reason],
        );
    }
    let (url, config) = ("http://me:hunter2@127.0.0.1:1", host.path("flamed.toml"));
    fs::write(&config, format!("pyroscope = \"{url}\"")).unwrap();
    for flag in [
        format!("--otlp={url}"),
        format!("--config={}", config.display()),
    ] {
        let output = host.output(host.flamed("store").arg(flag));
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(error.contains("no user or password") && !error.contains("hunter2"));
    }
}
