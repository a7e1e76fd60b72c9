//! Logs, metrics, and the flags that choose what is sampled and named.

use std::{
    fs::{self, File},
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    host::{Host, Process, succeed, wait_until},
    users::{ROOT, work_in},
};

const PARSER: &str = "/usr/lib/python3/dist-packages/prometheus_client/parser.py";
const SCRAPE: &str = "
import json, sys, urllib.request
from prometheus_client.parser import text_string_to_metric_families
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
text = opener.open(f'http://{sys.argv[1]}/metrics').read().decode()
print(json.dumps({
    '/'.join([sample.name, *sample.labels.values()]): [family.type, sample.value]
    for family in text_string_to_metric_families(text) for sample in family.samples
}))";

impl Host {
    pub fn start_logging_json(&self, flamed: &mut Command) -> Process {
        flamed.stderr(File::create(self.path("log")).unwrap());
        self.start_until_it_answers(flamed.arg("--log-format=json"))
    }

    /// Waits for a line with this message. Every whole line must be JSON.
    pub fn logged(&self, message: &str) -> Value {
        let mut found = None;
        wait_until(&format!("flamed logs {message:?}"), || {
            let log = fs::read_to_string(self.path("log")).unwrap();
            let lines = log.split_inclusive('\n').filter(|it| it.ends_with('\n'));
            let lines: Vec<Value> = lines.map(|it| serde_json::from_str(it).unwrap()).collect();
            found = lines.into_iter().find(|line| line["message"] == message);
            found.is_some()
        });
        found.unwrap()
    }
}

#[test]
fn prometheus_parses_the_metrics_and_they_agree_with_the_status() {
    let Some(host) = Host::with_users(&["/usr/bin/python3", PARSER]) else {
        return;
    };
    let args = ["--hz=199", "--window=1s", "--metrics=127.0.0.1:0"];
    let _daemon = host.start_logging_json(host.flamed("store").args(args));
    let started = host.logged("sampling");
    assert!(
        started["hz"] == 199 && started["level"] == "INFO",
        "{started}"
    );
    let address = host.logged("serving metrics")["address"].clone();
    let address = address.as_str().unwrap();
    let _silent_scraper = TcpStream::connect(address).unwrap();
    let _spinner = host.spin(ROOT, "own");
    host.wait_for_samples(50);
    wait_until("a window is stored", || {
        host.json(&["status"])["store"]["newest"].is_string()
    });

    let before = host.json(&["status"]);
    let scraped = succeed(Command::new("/usr/bin/python3").args(["-c", SCRAPE, address]));
    let after = host.json(&["status"]);

    let metrics: Value = serde_json::from_str(&scraped).unwrap();
    for name in ["samples", "whole_stacks", "lost_samples", "cpu_seconds"] {
        let metric = &metrics[format!("flamed_{name}_total")];
        let bounds = before[name].as_f64()..=after[name].as_f64();
        assert_eq!(metric[0], "counter");
        assert!(bounds.contains(&metric[1].as_f64()), "{name}: {scraped}");
    }
    for name in ["flamed_resident_memory_bytes", "flamed_store_size_bytes"] {
        assert_eq!(metrics[name][0], "gauge");
        assert!(metrics[name][1].as_f64() > Some(100.0), "{scraped}");
    }
    assert_eq!(metrics["flamed_clients_holding/recordings"][1], 0.0);
}

#[test]
fn source_lines_name_inlined_functions_only_when_asked() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _spinner = host.spin(ROOT, "own");
    let plain = host.start_daemon(&["--hz=199"]);
    host.wait_for_stacks(&["own_work "]);
    assert!(!succeed(&mut host.flamectl(&["collapse", "1h"])).contains("stir"));
    let mut lines = host.flamectl(&["collapse", "1h", "--lines"]);
    let refusal = lines.output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&refusal).contains("start flamed with --source-lines"));
    drop(plain);

    let _daemon = host.start_daemon(&["--hz=199", "--source-lines"]);
    host.wait_for_stacks(&["own_work;stir_[i] "]);
    let stacks = succeed(&mut host.flamectl(&["collapse", "1h", "--lines"]));
    assert!(stacks.contains("spinner.c:12)"), "{stacks}");
    let report = succeed(&mut host.flamectl(&["source", "stir", "1h", "--json"]));
    let function = &serde_json::from_str::<serde_json::Value>(&report).unwrap()["functions"][0];
    assert!(function["start_line"].is_u64(), "{report}");
    assert!(
        function["lines"][0]["text"]
            .as_str()
            .unwrap()
            .contains("stir("),
        "{report}"
    );
}

#[test]
fn the_history_has_the_lines_of_python_unasked() {
    let Some(host) = Host::with_users(&["/usr/bin/python3"]) else {
        return;
    };
    let script = host.path("lines.py");
    let source = "def work():\n    sum(range(999_999))\n\nwhile True:\n    work()\n";
    fs::write(&script, source).unwrap();
    let _python = host.start(host.nsenter().arg("/usr/bin/python3").arg(script));
    let daemon = host.start_daemon(&[]);
    host.wait_for_stacks(&["<module> (lines.py);work (lines.py)"]);
    assert!(daemon.stop(Signal::TERM).success());

    let _daemon = host.start_daemon(&[]);
    let stacks = succeed(&mut host.flamectl(&["collapse", "1h", "--lines"]));
    assert!(
        stacks.contains("<module> (lines.py:5);work (lines.py:2)"),
        "{stacks}"
    );
}

/// A version 2 cgroup of the test's own, with the child `shop.service`.
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn create() -> Self {
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        let mut mounts = mounts.into_iter();
        let mount = mounts.find(|it| it.join("cgroup.controllers").exists());
        let name = format!("flamed-test-{}", std::process::id());
        let folder = mount.unwrap().join(name);
        fs::create_dir_all(folder.join("shop.service")).unwrap();
        Self(folder)
    }

    pub fn add(&self, host: &Host, process: &Process) {
        let (pid, folder) = (process.inner_pid(), self.0.display());
        let script = format!("echo {pid} >{folder}/shop.service/cgroup.procs");
        host.stdout_of(ROOT, &script);
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.0.join("shop.service"));
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn a_daemon_with_a_cgroup_samples_nothing_outside_it() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let cgroup = Cgroup::create();
    let (inside, _outside) = (host.spin(ROOT, "own"), host.spin(ROOT, "other"));
    cgroup.add(&host, &inside);
    let _daemon = host.start_daemon(&["--hz=199", "--cgroup", cgroup.0.to_str().unwrap()]);
    host.wait_for_samples(100);

    let stacks = succeed(&mut host.flamectl(&["collapse", "1h", "--group-by", "cgroup"]));

    assert_eq!(work_in(&stacks), ["own_work"]);
    let root = format!("/{}/shop.service;", cgroup.0.file_name().unwrap().display());
    assert!(stacks.lines().all(|it| it.starts_with(&root)), "{stacks}");
}
