//! Findings, from a real regression to the log, the clients, the metrics and the webhook.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use flame_store::{Limits, SECOND, Span, Start, Store, Window};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    host::{FLAMED, Host, Process, succeed, wait_until},
    users::{OTHER_USER, USER},
};

/// A program may have any name.
const SERVICE: &str = "<!here>@all\"x";
/// What is planted, by service and resource. Their other costs drift with the machine, away from a
/// past that repeats two windows.
const SLOWER: [&str; 2] = [SERVICE, "cpu"];
const LOCK: [&str; 2] = ["lock", "waiting"];
const LEAK: [&str; 2] = ["leak", "memory"];
const SECRET_PATH: &str = "/hooks/hunter2?key=hunter2";
const SAMPLING: [&str; 2] = ["--window=1s", "--hz=499"];
const HISTORIES: [&str; 3] = ["", "offcpu", "memory"];
const LIMITS: Limits = Limits {
    retention: Duration::from_hours(24),
    max_bytes: 1 << 30,
};

/// A webhook on loopback.
#[derive(Default)]
struct Hook {
    is_up: bool,
    refusals: usize,
    taken: Vec<Value>,
}

impl Hook {
    fn start() -> (String, Arc<Mutex<Self>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap());
        let hook = Arc::<Mutex<Self>>::default();
        let shared = hook.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                shared.lock().unwrap().answer(&stream.unwrap());
            }
        });
        (url, hook)
    }

    /// `None` if the daemon was killed in the middle.
    fn answer(&mut self, mut stream: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
        let length = head
            .iter()
            .find_map(|it| it.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().unwrap()];
        reader.read_exact(&mut body).ok()?;
        assert_eq!(head[0], format!("POST {SECRET_PATH} HTTP/1.1"));
        let status = if self.is_up { 200 } else { 503 };
        self.refusals += usize::from(!self.is_up);
        (self.taken).extend(self.is_up.then(|| serde_json::from_slice(&body).unwrap()));
        let rest = "connection: close\r\ncontent-length: 7\r\n\r\nhunter2";
        write!(stream, "HTTP/1.1 {status} Status\r\n{rest}").ok()
    }
}

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// Some whole windows of what runs now, for each of [`HISTORIES`].
fn record(host: &Host, store: &str) -> [Vec<Window>; 3] {
    let daemon = host.start_until_it_answers(host.flamed(store).args(SAMPLING));
    let mut ends = std::collections::HashSet::new();
    wait_until("three windows are stored", || {
        ends.extend(
            host.json(&["status"])["store"]["newest"]
                .as_str()
                .map(String::from),
        );
        ends.len() >= 3
    });
    daemon.stop(Signal::TERM);
    HISTORIES.map(|history| {
        let mut store = Store::open(&host.path(store).join(history), LIMITS).unwrap();
        let (mut cursor, mut windows) = (store.cursor("test", Start::Oldest).unwrap(), Vec::new());
        while let entries = (store.aim(&mut cursor), cursor.read().unwrap()).1
            && let Some(last) = entries.last()
        {
            cursor.pass(last);
            windows.extend(entries.into_iter().map(|it| it.window));
        }
        windows[windows.len() - 3..windows.len() - 1].to_vec()
    })
}

/// Spares the test the 78 s that the watcher needs, by repeating real windows up to the present.
fn fill_store(host: &Host, phases: [([Vec<Window>; 3], usize); 2]) {
    let end = now();
    for (place, history) in HISTORIES.into_iter().enumerate() {
        let mut store = Store::open(&host.path("store").join(history), LIMITS).unwrap();
        let windows =
            (phases.iter()).flat_map(|(all, count)| all[place].iter().cycle().take(*count));
        let windows = Vec::from_iter(windows.cloned());
        for (second, mut window) in (end - windows.len() as i64..).zip(windows) {
            let [start, end] = [second, second + 1].map(|it| it * SECOND);
            window.span = Span { start, end };
            store.append(&window).unwrap();
        }
    }
}

fn is_about(it: &Value, [service, resource]: [&str; 2]) -> bool {
    it["service"] == service && it["resource"] == resource
}

fn findings(host: &Host, subject: [&str; 2]) -> Vec<Value> {
    let all = host.json(&["status"])["watcher"]["findings"].take();
    let all = all.as_array().unwrap().iter();
    all.filter(|it| is_about(it, subject)).cloned().collect()
}

fn metrics(log: &str) -> String {
    let line = log
        .lines()
        .rfind(|it| it.contains("serving metrics"))
        .unwrap();
    let mut stream = TcpStream::connect(line.rsplit('=').next().unwrap()).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn a_regression_is_told_once_through_an_outage_and_a_crash_and_again_when_it_ends() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    host.build("service.c", SERVICE);
    let serve = || -> Process { host.start(&mut host.shell(USER, &format!("exec '{SERVICE}'"))) };
    let service = serve();
    let troubled = ["lock", "leak"].map(|trouble| {
        let mut program = std::process::Command::new(host.build("troubled.c", trouble));
        host.start(program.arg(trouble).arg(host.path("trouble")))
    });
    let usual = record(&host, "usual");
    fs::write(host.path("trouble"), "").unwrap();
    let leaker = procfs::process::Process::new(troubled[1].pid()).unwrap();
    wait_until("it has leaked", || {
        leaker.status().unwrap().vmrss > Some(150 << 10)
    });
    service.signal(Signal::USR1);
    fill_store(&host, [(usual, 60), (record(&host, "slower"), 21)]);

    let (url, hook) = Hook::start();
    let start = |more: &[&str]| {
        let log = File::options()
            .append(true)
            .create(true)
            .open(host.path("log"));
        let mut flamed = host.flamed("store");
        flamed
            .args(SAMPLING)
            .args(["--metrics=127.0.0.1:0", "--label=host=web-1"]);
        host.start_until_it_answers(flamed.args(more).stderr(log.unwrap()))
    };
    let log = || fs::read_to_string(host.path("log")).unwrap();
    let gauge = |value| {
        format!(
            "flamed_findings_lasting{{service=\"<!here>@all\\\"x\",resource=\"cpu\"}} {value}\n"
        )
    };
    let daemon = start(&["--webhook", &url]);
    wait_until("a post is tried again", || {
        hook.lock().unwrap().refusals >= 2
    });
    wait_until("all three are found", || {
        [SLOWER, LOCK, LEAK]
            .into_iter()
            .all(|it| !findings(&host, it).is_empty())
    });
    let (lock, leak) = (&findings(&host, LOCK)[0], &findings(&host, LEAK)[0]);
    assert_eq!(lock["function"], "reserve_stock", "{lock}");
    // No daemon ran while it leaked, so none can name the call.
    assert!(leak["verdicts"][0]["delta"].as_f64() > Some(1e8), "{leak}");

    let [finding] = &findings(&host, SLOWER)[..] else {
        panic!("{}", log());
    };
    let told = ["service", "function", "lasting"].map(|key| finding[key].clone());
    assert_eq!(told, [json!(SERVICE), json!("check_quota"), json!(true)]);
    let text = finding["text"].as_str().unwrap();
    let status = succeed(&mut host.flamectl(&["status"]));
    assert!(
        status.contains(text) && status.contains("0 sent") && status.contains("503"),
        "{status}"
    );
    assert!(succeed(&mut host.flamectl(&["changes"])).contains(text));
    let listed = host.json(&["changes", "--service", SERVICE])["findings"].take();
    let listed = listed.as_array().unwrap();
    assert!(listed.iter().all(|it| it["service"] == SERVICE));
    let of_cpu = Vec::from_iter(listed.iter().filter(|it| is_about(it, SLOWER)));
    assert_eq!(of_cpu, [finding]);
    assert!(metrics(&log()).contains(&gauge(1)), "{}", metrics(&log()));
    let own = host.stdout_of(USER, "flamectl status");
    assert!(
        own.contains(text) && !own.contains("webhook") && !own.contains("leak"),
        "{own}"
    );
    let others = host.stdout_of(OTHER_USER, "flamectl status; flamectl status --json");
    assert!(
        others.contains("no finding") && !others.contains("here"),
        "{others}"
    );
    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", daemon.pid())).unwrap();
    assert!(command_line.contains("--webhook\0xxx"), "{command_line}");
    assert!(![status, command_line].concat().contains("hunter2"));

    daemon.stop(Signal::KILL);
    hook.lock().unwrap().is_up = true;
    fs::write(host.path("flamed.toml"), format!("webhook = {url:?}")).unwrap();
    let daemon = start(&["--config", host.path("flamed.toml").to_str().unwrap()]);
    // Another look at the same regression.
    thread::sleep(Duration::from_secs(4));
    drop(service);
    let _service = serve();
    let posts = |subject| {
        let taken = hook.lock().unwrap().taken.clone().into_iter();
        Vec::from_iter(taken.filter(|it| is_about(&it["verdicts"][0], subject)))
    };
    wait_until("its end is posted", || posts(SLOWER).len() >= 2);
    assert_eq!([LOCK, LEAK].map(|it| posts(it).len()), [1; 2], "{}", log());

    let [began, ended] = &posts(SLOWER)[..] else {
        panic!("{}", log());
    };
    assert_eq!(
        [&began["id"], &ended["ends"]],
        [&finding["id"]; 2],
        "{}",
        log()
    );
    assert_eq!(
        (&began["host"], &began["verdicts"]),
        (&json!("web-1"), &finding["verdicts"])
    );
    assert!(
        began["at"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .is_ok()
    );
    let chat = began["text"].as_str().unwrap();
    assert!(chat.starts_with("web-1: &lt;!here&gt;@\u{200b}all") && chat.contains("check_quota"));
    assert_eq!(ended["verdicts"][0]["kind"], "improvement");
    assert!(metrics(&log()).contains(&gauge(0)));
    assert_eq!(log().matches(text).count(), 1, "{}", log());
    assert!(!log().contains("hunter2"), "{}", log());

    daemon.stop(Signal::TERM);
    let _daemon = start(&["--watcher=false"]);
    assert_eq!(host.json(&["status"])["watcher"]["watching"], false);
    assert_eq!(findings(&host, SLOWER).len(), 2);
}

#[test]
fn a_webhook_that_cannot_work_is_refused_and_not_repeated() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("url"), "hunter2\n").unwrap();
    fs::write(folder.path().join("toml"), "webhook = \"hunter2\"").unwrap();
    for (flags, advice) in [
        ("--webhook=ftp://hunter2/a", "write a whole URL"),
        ("--webhook-file=url", "write a whole URL"),
        ("--config=toml", "toml:1: webhook: write a whole URL"),
        (
            "--webhook=http://127.0.0.1:1/hunter2 --watcher=false",
            "no effect",
        ),
        (
            "--webhook=http://127.0.0.1:1/hunter2 --webhook-ca=url",
            "has no TLS",
        ),
    ] {
        let mut flamed = std::process::Command::new(FLAMED);
        // No store can be made there, so it never samples.
        flamed.arg("--data-dir=url/store").args(flags.split(' '));
        let output = flamed.current_dir(&folder).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{complaint}");
        assert!(
            complaint.contains(advice) && !complaint.contains("hunter2"),
            "{complaint}"
        );
    }
}
