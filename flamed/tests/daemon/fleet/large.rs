//! Answers that are too large to be exact, on windows that ClickHouse makes up.

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{Stacks, flags_for, stacks},
};
use crate::host::{Host, Process, wait_until};

/// Each has one window in each of 60 ticks around the turn of an hour.
const HOSTS: u64 = 10;
const ROWS_A_WINDOW: u64 = 200;
const LEAVES: u64 = 20;

/// Frames by their id. The leaves follow.
const FRAMES: &str = "['main', 'light', 'heavy', 'burst']";

struct Made {
    /// Of the first tick, in seconds.
    start: u64,
    _daemon: Process,
}

/// Row `r` of all. Its stack is `main`, `light` or `heavy`, three of 50 other frames, and a leaf.
/// A quarter are under `heavy` with 3 samples each, and the others have 1. In the last minute, which
/// no sighting sees, a third of the rows end in `burst`.
fn fill(host: &Host, shards: &[Shard], hosts: u64, leaves: u64) -> Made {
    let (server, flags) = (&shards[0], flags_for(shards, Shard::url));
    let _daemon =
        host.start_until_it_answers(host.flamed("store").arg("--no-sampling").args(flags));
    wait_until("the tables are made", || {
        let is_made = |it: &Shard| it.sql("SHOW TABLES FROM flamed").contains("versions");
        (shards.iter()).all(|it| it.sql("SHOW DATABASES").contains("flamed") && is_made(it))
    });
    let all = if shards.len() > 1 { "all_" } else { "" };
    let hour = jiff::Timestamp::now().as_second() as u64 / 3600 - 2;
    let first_tick = hour * 360 + 330;
    let rows = format!(
        "(SELECT number AS r, intDiv(r, {ROWS_A_WINDOW}) AS w, w % {hosts} AS machine, \
         toUInt32({first_tick} + intDiv(w, {hosts})) AS moment, r % 4 = 0 AS is_heavy, \
         cityHash64(if(moment >= {first_tick} + 55 AND r % 3 = 0, 3, \
         100 + intHash32(r) % {leaves})) AS leaf, \
         arrayConcat([cityHash64(toUInt64(0)), cityHash64(toUInt64(1 + is_heavy))], \
         arrayMap(it -> cityHash64(10 + cityHash64(r, it) % 50), [1, 2, 3]), [leaf]) AS path, \
         cityHash64(path) AS stack FROM numbers({}))",
        hosts * 60 * ROWS_A_WINDOW
    );
    server.sql(&format!(
        "INSERT INTO flamed.{all}frames (hour, store, id, name, code_offset, kind) \
         SELECT toUInt32({hour} + number % 2), number, cityHash64(intDiv(number, 2) AS n), \
         if(n < 4, {FRAMES}[n + 1], concat(if(n < 100, 'step', 'leaf'), toString(n))), \
         toInt64(-1), 1 FROM numbers({})",
        2 * (100 + leaves)
    ));
    server.sql(&format!(
        "INSERT INTO flamed.{all}stacks (hour, store, id, rare, frames) \
         SELECT toUInt32(intDiv(moment, 360)), machine, stack, 1, path FROM {rows}"
    ));
    // It claims more rows than are ever summed whole.
    server.sql(&format!(
        "INSERT INTO flamed.{all}windows (tick, store, id, start_ns, middle_ns, end_ns, summed, \
         resolution_ns, period_ns, row_count, host, comm, period, stacks, leaves, samples) \
         SELECT moment, machine, w, toInt64(moment) * 10000000000 AS t, t + 5000000000, \
         t + 10000000000, toUInt64(1), toUInt64(10000000000), toUInt64(1000000), toUInt64(10000), \
         toString(machine), ['', 'app'], [toUInt64(0), 1000000], \
         [[toUInt64(0)], groupArray(stack)], [[toUInt64(0)], groupArray(leaf)], \
         [[10000000], groupArray(toUInt32(1 + 2 * is_heavy))] \
         FROM {rows} GROUP BY moment, machine, w"
    ));
    let start = first_tick * 10;
    Made { start, _daemon }
}

/// By the innermost frame of each stack, or by the outermost.
fn sums<'a>(stacks: &'a Stacks, frame: fn(&'a str) -> Option<&'a str>) -> Stacks {
    let mut sums = Stacks::new();
    for (stack, weight) in stacks {
        *sums.entry(frame(stack).unwrap().into()).or_default() += weight;
    }
    sums
}

fn under(stacks: &Stacks, caller: &str) -> f64 {
    let passing = stacks.iter().filter(|it| it.0.contains(caller));
    passing.map(|it| *it.1 as f64).sum()
}

/// `shards` have no tables.
pub fn check_thinned_answers(host: &Host, shards: &[Shard]) {
    let Made { start, _daemon } = fill(host, shards, HOSTS, LEAVES);
    let [range, first, second] = [(0, 600), (0, 240), (240, 480)]
        .map(|(from, to)| format!("@{}..@{}", start + from, start + to));
    let all = if shards.len() > 1 { "all_" } else { "" };
    let leaves = shards[0].sql(&format!(
        "SELECT sum(weight) AS total FROM flamed.{all}windows \
         ARRAY JOIN leaves[2] AS leaf, samples[2] AS weight GROUP BY leaf ORDER BY total"
    ));
    let leaves = Vec::from_iter(leaves.lines().map(|it| it.parse::<u64>().unwrap()));
    let rows = HOSTS * 60 * ROWS_A_WINDOW;
    let half = (rows * 3 / 4) as f64;

    let thinned = stacks(host, &[&range, "--fleet"]);
    assert!(thinned.len() < rows as usize / 3 && under(&thinned, "[") == 0.0);
    let self_weights = sums(&thinned, |it| it.rsplit(';').next());
    let mut self_weights = Vec::from_iter(self_weights.into_values());
    self_weights.sort_unstable();
    assert_eq!(self_weights, leaves);
    assert!(stacks(host, &[&range, "--fleet"]) == thinned);
    // A draw that ignored the weights would give `heavy` a quarter. By chance it is off by 1%.
    for caller in [";heavy;", ";light;"] {
        let ratio = under(&thinned, caller) / half;
        assert!((ratio - 1.0).abs() < 0.05, "{caller} {ratio}");
    }
    let heaviest = thinned.values().max().unwrap();
    assert!(*heaviest < 100, "the burst has too few pools: {heaviest}");

    let args = ["diff", &first, &second, "--fleet", "--fail-over=10%"];
    let diff = host.json(&args);
    assert_eq!(diff["after"]["thinned"], true);
    assert_eq!(diff["stacks"], serde_json::json!([]));
    assert!(diff["growth_with_callees"].is_null());
    let saved = [(&first, "first.folded"), (&second, "second.pb.gz")].map(|(range, name)| {
        let path = host.path(name).display().to_string();
        crate::host::succeed(&mut host.flamectl(&["collapse", range, "--fleet", "-o", &path]));
        path
    });
    let diff = host.json(&["diff", &saved[0], &saved[1]]);
    assert!(diff["before"]["thinned"] == true && diff["after"]["thinned"] == true);
    assert_eq!(diff["stacks"], serde_json::json!([]));
    let focused = host.json(&["top", &range, "--fleet", "--focus=heavy"]);
    let ratio = focused["total"].as_f64().unwrap() / half;
    assert!(
        (ratio - 1.0).abs() < 0.05 && focused["thinned"] == true,
        "{ratio}"
    );
}

#[test]
fn a_thinned_answer_keeps_self_weights_and_favours_no_caller() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<2>(&host.path(""), "");
    shards.iter_mut().for_each(Shard::start);
    check_thinned_answers(&host, &shards);
}

#[test]
#[ignore = "slow"]
fn with_too_many_leaves_and_labels_the_totals_stay_exact() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), "");
    shards[0].start();
    let Made { start, _daemon } = fill(&host, &shards, 60, 60_000);
    let range = format!("@{start}..@{}", start + 600);
    let thinned = stacks(&host, &[&range, "--fleet", "--group-by=host"]);
    let (totals, total) = (
        sums(&thinned, |it| it.split(';').next()),
        90 * ROWS_A_WINDOW,
    );
    assert!(totals.len() == 60 && totals.values().all(|&it| it == total));
    let ratio = under(&thinned, ";heavy;") / (30 * total) as f64;
    assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
    let mut top = host.flamectl(&["flamegraph", &range, "--fleet", "--group-by=host"]);
    let notes = String::from_utf8(top.output().unwrap().stderr).unwrap();
    assert!(notes.contains("functions are estimates"), "{notes}");
}
