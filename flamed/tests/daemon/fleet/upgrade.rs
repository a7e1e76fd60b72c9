//! Tables of version 1, and what is shipped beside their rows.
//!
//! `tests/tables-v1` is what the first release made of the store `store-v1-shortened` on a host
//! called `old`. It is never written anew: users have tables like it.

use std::{fs, process::Command};

use jiff::Timestamp;

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{
        Member, assert_fleet_has_the_levels_of, assert_fleet_is_the_sum, shipped_range, stacks,
        wait_for_all_histories, whole_rows,
    },
    proxy::Hold,
};
use crate::{
    host::{Host, succeed, wait_until},
    refusals::assert_refused,
    survey::start_troubled,
};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
/// That store has only a shortened roll-up of the first, and the windows of the second.
const SHORTENED: &str = "@0..@60";
const WHOLE: &str = "@7200..@7260";

/// As a daemon of version 1 does, by the names of its columns.
fn insert_old_rows(server: &Shard, schema: &str) {
    for table in ["frames", "stacks", "windows"] {
        let (_, columns) = schema.split_once(&format!("flamed.{table} (")).unwrap();
        let columns = columns.split_once(") ENGINE").unwrap().0.split(',');
        let names = Vec::from_iter(columns.filter_map(|it| it.split_whitespace().next()));
        let rows = fs::read(format!("{TESTS}/tables-v1/{table}.zst")).unwrap();
        let names = names.join(",");
        let insert = format!("INSERT INTO flamed.{table} ({names}) FORMAT RowBinary");
        server.post(&insert, &zstd::decode_all(&*rows).unwrap());
    }
}

/// `shards` is one server without tables.
pub fn check_upgrade(host: &Host, shards: &[Shard; 1]) {
    let server = &shards[0];
    let schema = fs::read_to_string(format!("{TESTS}/tables-v1/schema.sql")).unwrap();
    for statement in schema.lines() {
        server.sql(statement);
    }
    insert_old_rows(server, &schema);

    let mut members = [Member::new(host, "new", "service", shards)];
    let (store, member) = (members[0].host.path("store"), &mut members[0]);
    let fixture = format!("{TESTS}/../../flame-store/tests/store-v1-shortened");
    succeed(Command::new("cp").args(["-R", &fixture]).arg(&store));
    let for_the_fleet = |flag: &mut String| flag.starts_with("--clickhouse");
    let clickhouse = Vec::from_iter(member.flags.extract_if(.., for_the_fleet));
    member.flags.push("--retention=36500d".into());
    member.start();
    let own = |member: &Member, range| stacks(&member.host, &[range]);
    let (shortened, whole) = (own(member, SHORTENED), own(member, WHOLE));
    let minutes = store.join("rollups/7200/minutes");
    wait_until("the shortened roll-up is thinned anew", || {
        minutes.exists() && !minutes.with_file_name("overview").exists()
    });
    member.daemon = None;
    fs::remove_dir_all(store.join("windows/7200")).unwrap();
    member.flags.extend(clickhouse);
    member.start();
    shipped_range(&members);
    insert_old_rows(server, &schema);
    let newest = server.sql("SELECT max(version) FROM flamed.versions");
    assert_eq!(newest, "1", "older daemons would stop");

    let (member, host) = (&members[0], &members[0].host);
    let of = |name, range| stacks(host, &[range, "--fleet", "--host", name]);
    let thinned = own(member, WHOLE);
    assert!(whole.len() > thinned.len() && whole.values().sum::<u64>() == 7200);
    assert!(of("old", WHOLE) == whole && of("new", WHOLE) == thinned);
    assert!(of("old", SHORTENED) == shortened && of("new", SHORTENED) == shortened);
    let both = stacks(host, &[WHOLE, "--fleet"]);
    assert_eq!(both.values().sum::<u64>(), 2 * 7200);

    for filter in ["--focus=alpha", "--ignore=alpha", "--pid=100"] {
        let mut top = host.flamectl(&["top", SHORTENED, "--fleet", "--host=old", filter]);
        assert_refused(top.output().unwrap(), &["an older flamed"]);
    }
    // The variance of a thinned minute reaches the comparison as it does on its host.
    let uncertainty = |more: &[&str]| {
        let diff = host.json(&[&["diff", WHOLE, WHOLE, "--focus=alpha", "--noise"], more].concat());
        let of_leaf = diff["changes"][0]["uncertainty"].as_f64().unwrap();
        (diff["after"]["thinned"] == true, of_leaf)
    };
    let [own, new, old] = [
        &[][..],
        &["--fleet", "--host=new"],
        &["--fleet", "--host=old"],
    ];
    let [own, new, old] = [own, new, old].map(uncertainty);
    assert!(
        own.0 && new.0 && !old.0 && own.1 > 1.05 * old.1,
        "{own:?} {old:?}"
    );
    assert!((new.1 / own.1 - 1.0).abs() < 0.01, "{new:?} {own:?}");
}

#[test]
fn tables_of_version_1_are_read_whole_and_take_rows_of_both_versions() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards(&host.path(""), "");
    shards[0].start();
    check_upgrade(&host, &shards);
}

fn shard_with_empty_tables_of_version_1(host: &Host) -> [Shard; 1] {
    let mut shards = shards::<1>(&host.path(""), "");
    shards[0].start();
    let schema = fs::read_to_string(format!("{TESTS}/tables-v1/schema.sql")).unwrap();
    schema.lines().for_each(|it| _ = shards[0].sql(it));
    shards
}

#[test]
fn windows_go_to_tables_that_wait_for_their_upgrade_and_get_services_after_it() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let shards = shard_with_empty_tables_of_version_1(&host);
    let mut members = [Member::new(&host, "a", "service", &shards)];
    members[0].proxy.traffic().refuses_alter = true;
    members[0].start();
    members[0].host.wait_for_samples(100);
    let has_services = || {
        let (asked, range) = (&members[0].host, shipped_range(&members));
        assert_fleet_is_the_sum(asked, &members, &range);
        let rows = whole_rows(asked, &range, true);
        rows.keys()
            .any(|(labels, _)| labels.contains_key("service"))
    };
    assert!(!has_services());

    let mut upgrader = host.flamed("store");
    upgrader
        .arg("--no-sampling")
        .arg(format!("--clickhouse={}", shards[0].url()));
    let _upgrader = host.start_until_it_answers(&mut upgrader);

    wait_until("the host sends its services", has_services);
}

#[test]
fn waits_and_memory_wait_for_their_tables_without_holding_up_cpu_time_and_then_arrive_once() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let shards = shard_with_empty_tables_of_version_1(&host);
    let mut members = [Member::new(&host, "a", "service", &shards)];
    let a = &mut members[0];
    let _programs = ["lock", "leak"].map(|it| start_troubled(&a.host, it));
    a.flags.push("--offcpu-budget=500".into());
    a.proxy.traffic().refuses_alter = true;
    a.proxy.traffic().refuses_create = true;
    a.start();
    a.host.wait_for_samples(100);

    let (asked, range) = (&members[0].host, shipped_range(&members));
    assert_fleet_is_the_sum(asked, &members, &range);
    wait_until("the others alone wait and fail", || {
        let all = asked.json(&["status"])["destinations"].take();
        let is_failing = |it: usize| all[it]["problem"].as_str().is_some_and(|it| !it.is_empty());
        let waits = |it: usize| all[it]["sent_samples"] == 0 && all[it]["waiting_windows"] != 0;
        !is_failing(0) && [1, 2].into_iter().all(|it| is_failing(it) && waits(it))
    });
    let diff = succeed(&mut asked.flamectl(&["diff", "--fleet", &range, &range]));
    assert!(
        diff.contains("Nothing grew beyond noise, in the CPU time"),
        "{diff}"
    );
    assert_eq!(
        diff.matches("ClickHouse has no tables for").count(),
        2,
        "{diff}"
    );

    let a = &mut members[0];
    a.proxy.traffic().refuses_create = false;
    // A merge would remove the repeats that a query must not count.
    shards[0].sql("SYSTEM STOP MERGES");
    for history in ["waits_", "memory_"] {
        a.proxy.traffic().history = history;
        a.start();
        a.proxy.hold(Hold::Answer, || a.daemon = None);
        let (insert, rows) = a.proxy.traffic().last_windows.clone();
        shards[0].post(&insert, &rows);
    }
    // Timed waits have windows of their own, which are closed by the restart.
    let end = Timestamp::now();
    fs::remove_file(a.host.path("store/offcpu/cursors/clickhouse-waits")).unwrap();
    a.start();
    wait_for_all_histories(&members, end);

    let range = format!("1h..{end}");
    assert_fleet_has_the_levels_of(&members[0], &range);
    assert_fleet_is_the_sum(&members[0].host, &members, &range);
}
