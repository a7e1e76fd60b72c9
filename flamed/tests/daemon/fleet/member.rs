//! One host of a fleet: a PID namespace with a service in it, and a daemon that ships.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    process::Command,
};

use flame_profile::label;
use flame_proto::{
    ProfileReceiver,
    v1::{self, profiler_client::ProfilerClient, query_response::Part},
};
use jiff::Timestamp;
use serde_json::Value;
use tonic::transport::Endpoint;

use super::{
    cluster::{CLUSTER, Shard},
    proxy::Proxy,
};
use crate::host::{Host, Process, succeed, wait_until};

pub type Stacks = BTreeMap<String, u64>;

/// Samples by their labels of services, and by the name, build and fingerprint of each frame.
pub type Rows = BTreeMap<(BTreeMap<String, String>, Vec<(String, String, u32)>), u64>;

pub struct Member {
    pub name: &'static str,
    pub flags: Vec<String>,
    pub proxy: Proxy,
    pub daemon: Option<Process>,
    pub service: Process,
    pub host: Host,
}

impl Member {
    /// With its service running under the name `program`, and no daemon yet.
    pub fn new(beside: &Host, name: &'static str, program: &str, shards: &[Shard]) -> Self {
        let (host, proxy) = (beside.neighbour(), Proxy::default());
        let mut flags = flags_for(shards, |shard| proxy.to(shard.port));
        flags.extend(["--hz=199", "--window=1s", "--clickhouse-interval=1s"].map(Into::into));
        Self {
            service: host.start(&mut Command::new(host.build("service.c", program))),
            daemon: None,
            name,
            flags,
            proxy,
            host,
        }
    }

    pub fn flamed(&self) -> Command {
        let mut flamed = Command::new("unshare");
        let (inner, script) = (self.host.flamed("store"), "hostname $0 && exec \"$@\"");
        flamed.args(["--uts", "sh", "-c", script, self.name]);
        flamed.arg(inner.get_program()).args(inner.get_args());
        flamed.env("FLAMED_SOCKET", self.host.socket());
        flamed.args(&self.flags);
        flamed.stderr(File::create(self.host.path("log")).unwrap());
        flamed
    }

    pub fn start(&mut self) {
        self.daemon = None;
        self.daemon = Some(self.host.start_until_it_answers(&mut self.flamed()));
    }

    pub fn shipping(&self) -> Value {
        self.host.json(&["status"])["destinations"][0].take()
    }

    #[track_caller]
    pub fn wait_for_problem(&self, words: &str) {
        wait_until(&format!("{} reports {words:?}", self.name), || {
            self.shipping()["problem"].to_string().contains(words)
        });
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.host.path("log")).unwrap()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.host.path("log")).unwrap_or_default();
            let warnings = log
                .lines()
                .filter(|it| it.contains("WARN") || it.contains("ERROR"));
            warnings.for_each(|line| eprintln!("{}: {line}", self.name));
        }
    }
}

pub fn flags_for(shards: &[Shard], url: impl Fn(&Shard) -> String) -> Vec<String> {
    let urls = Vec::from_iter(shards.iter().map(url)).join(",");
    let cluster = (shards.len() > 1).then(|| format!("--clickhouse-cluster={CLUSTER}"));
    Vec::from_iter([format!("--clickhouse={urls}")].into_iter().chain(cluster))
}

/// A range up to now, once every member has shipped all of its CPU time.
pub fn shipped_range(members: &[Member]) -> String {
    let end = Timestamp::now();
    wait_for_shipping(members, 0, end);
    format!("1h..{end}")
}

/// Until every member has shipped its waits and memory too.
pub fn wait_for_all_histories(members: &[Member], end: Timestamp) {
    (0..3).for_each(|destination| wait_for_shipping(members, destination, end));
}

fn wait_for_shipping(members: &[Member], destination: usize, end: Timestamp) {
    for member in members {
        // Where a batch takes longer than a window, some always wait. Then three batches will do: the
        // one under way, and the short backlog from two of the store's shards.
        let mut totals_seen = BTreeSet::new();
        wait_until(&format!("{} has shipped", member.name), || {
            let status = member.host.json(&["status"]);
            let newest = status["store"]["newest"].as_str();
            let shipping = &status["destinations"][destination];
            assert!(shipping["lost_windows"] == 0 && shipping["refused_samples"] == 0);
            let waiting = shipping["waiting_windows"].as_u64().unwrap();
            if newest.is_none_or(|it| it.parse::<Timestamp>().unwrap() <= end) || waiting > 30 {
                return false;
            }
            totals_seen.insert(shipping["sent_samples"].as_u64().unwrap());
            waiting == 0 || totals_seen.len() > 3
        });
    }
}

pub fn stacks(host: &Host, args: &[&str]) -> Stacks {
    let folded = succeed(host.flamectl(&["collapse"]).args(args));
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    (lines.map(|(stack, weight)| (stack.into(), weight.parse().unwrap()))).collect()
}

/// Up to the end of `range`, as gRPC gives them.
pub fn whole_rows(host: &Host, range: &str, fleet: bool) -> Rows {
    let end: Timestamp = range.split_once("..").unwrap().1.parse().unwrap();
    let at = |seconds, nanos| Some(flame_proto::Timestamp { seconds, nanos });
    let request = v1::QueryRequest {
        range: Some(v1::TimeRange {
            start: at(end.as_second() - 3600, 0),
            end: at(end.as_second(), end.subsec_nanosecond()),
        }),
        label_keys: label::OF_SERVICES.map(Into::into).into(),
        whole_stacks: true,
        fleet,
        ..Default::default()
    };
    let mut receiver = ProfileReceiver::default();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint = Endpoint::from_shared(format!("unix://{}", host.socket().display()));
        let mut client = ProfilerClient::new(endpoint.unwrap().connect().await.unwrap());
        let mut stream = client.query(request).await.unwrap().into_inner();
        while let Some(message) = stream.message().await.unwrap() {
            if let Some(Part::Chunk(chunk)) = message.part {
                receiver.push(chunk).unwrap();
            }
        }
    });
    let (profile, mut rows) = (receiver.finish().unwrap(), Rows::new());
    for row in profile.rows() {
        let labels = (profile.labels(row.labels)).map(|(key, value)| (key.into(), value.into()));
        let frames = profile.frames_leaf_first(row.stack).map(|id| {
            let (it, name) = (profile.frame(id), |id| profile.name(id).into());
            (name(it.function), name(it.build), it.fingerprint)
        });
        *rows
            .entry((labels.collect(), frames.collect()))
            .or_default() += row.values[0] as u64;
    }
    rows
}

/// What the members' own stores hold, each under its name.
pub fn local_stacks(members: &[Member], args: &[&str]) -> Stacks {
    let mut all = Stacks::new();
    for Member { name, host, .. } in members {
        let name = name.replace(';', ":");
        let own = stacks(host, args);
        assert!(own.keys().any(|it| it.contains("main;handle_request;")));
        all.extend((own.into_iter()).map(|(stack, weight)| (format!("{name};{stack}"), weight)));
    }
    all
}

pub fn fleet_stacks(asked: &Host, args: &[&str]) -> Stacks {
    stacks(
        asked,
        &[args, &["--fleet", "--group-by=host,comm"]].concat(),
    )
}

/// In each column of waits and of memory, stack by stack.
#[track_caller]
pub fn assert_fleet_has_the_levels_of(member: &Member, range: &str) {
    for [mode, metric] in [
        ["offcpu", "offcpu"],
        ["offcpu", "waits"],
        ["memory", "resident"],
        ["memory", "touched"],
    ] {
        let args = [range, "--mode", mode, "--metric", metric];
        let of_fleet = [&args[..], &["--fleet", "--host", member.name]].concat();
        let own = stacks(&member.host, &args);
        assert!(!own.is_empty(), "{metric}");
        let shipped = stacks(&member.host, &of_fleet);
        assert!(
            shipped.keys().eq(own.keys()),
            "{metric}: {shipped:?} {own:?}"
        );
        for ((stack, &own), &shipped) in own.iter().zip(shipped.values()) {
            // A mean is rounded for each process, and the tables have its time in microseconds.
            let rounding = if metric == "resident" {
                16 + own / 100_000
            } else {
                0
            };
            assert!(
                own.abs_diff(shipped) <= rounding,
                "{metric} of {stack}: {shipped}, not {own}"
            );
        }
    }
}

/// Stack by stack and host by host, in samples and in nanoseconds.
#[track_caller]
pub fn assert_fleet_is_the_sum(asked: &Host, members: &[Member], range: &str) {
    for metric in ["--metric=samples", "--metric=time"] {
        let args = [range, metric];
        assert_eq!(fleet_stacks(asked, &args), local_stacks(members, &args));
    }
}
