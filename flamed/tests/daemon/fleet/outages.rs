//! Whatever dies in the middle of a batch, the fleet ends up with each sample once.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{Member, assert_fleet_is_the_sum, fleet_stacks, shipped_range},
    proxy::Hold,
};
use crate::{
    host::{Host, wait_until},
    refusals::assert_refused,
};

/// Starts the shards after the members, of which each ships to the shard of its own position.
fn members_of(host: &Host, shards: &mut [Shard; 2]) -> [Member; 2] {
    let mut members = ["a", "b"].map(|name| Member::new(host, name, "service", shards));
    for (id, member) in members.iter_mut().enumerate() {
        member.start();
        member.wait_for_problem("cannot reach");
        fs::write(member.host.path("store/fleet-id"), id.to_string()).unwrap();
    }
    shards.iter_mut().for_each(Shard::start);
    shipped_range(&members);
    for (shard, member) in shards.iter().zip(&members) {
        let hosts = shard.sql("SELECT DISTINCT host FROM flamed.windows");
        assert_eq!(hosts, member.name);
    }
    members
}

/// The folder of some windows that are also there as minutes.
fn rolled_up(store: &Path) -> Option<PathBuf> {
    let names = fs::read_dir(store.join("rollups")).into_iter().flatten();
    let mut folders = names.map(|it| store.join("windows").join(it.unwrap().file_name()));
    folders.find(|it| it.exists())
}

#[test]
fn totals_hold_when_a_shard_is_killed_and_no_answer_is_given_without_it() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards(&host.path(""), "");
    let members = members_of(&host, &mut shards);
    let [a, b] = &members;
    for hold in [Hold::Rows, Hold::Answer] {
        b.proxy.hold(hold, || shards[1].kill());
        b.wait_for_problem("cannot reach");
        for filter in ["--comm=service", "--host=a"] {
            let mut top = a.host.flamectl(&["top", "1h", "--fleet", filter]);
            let output = top.output().unwrap();
            assert_eq!(output.stdout, b"");
            assert_refused(output, &["no answer for the fleet", "shard"]);
        }
        shards[1].start();
        assert_fleet_is_the_sum(&a.host, &members, &shipped_range(&members));
    }
    assert!(b.log().contains("arriving again"));
}

#[test]
fn totals_hold_when_a_daemon_is_killed_and_when_a_batch_arrives_twice() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards(&host.path(""), "");
    let mut members = members_of(&host, &mut shards);
    // A merge would remove the repeats that a query must not count.
    shards[1].sql("SYSTEM STOP MERGES");
    let b = &mut members[1];
    for hold in [Hold::Answer, Hold::Rows] {
        b.proxy.hold(hold, || b.daemon = None);
        b.start();
    }
    // Without its cursor, the other sends all that it has again.
    let a = &mut members[0];
    a.daemon = None;
    fs::remove_file(a.host.path("store/cursors/clickhouse")).unwrap();
    a.start();

    let (insert, rows) = members[1].proxy.traffic().last_windows.clone();
    shards[0].post(&insert, &rows);
    shards[0].post(&insert, &rows);
    let repeats = shards[1].sql("SELECT count() - uniqExact(id) FROM flamed.windows");
    assert_ne!(repeats, "0");
    let range = shipped_range(&members);
    assert_fleet_is_the_sum(&members[1].host, &members, &range);

    let seconds = |member: &Member, more: &[&str]| {
        let top = member.host.json(&[&["top", &range], more].concat());
        top["seconds"].as_f64().unwrap()
    };
    let local = seconds(&members[0], &[]) + seconds(&members[1], &[]);
    assert!((seconds(&members[0], &["--fleet"]) - local).abs() < 1e-3);
}

#[test]
fn windows_that_were_sent_do_not_come_again_as_minutes() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), "");
    shards[0].start();
    let mut members = [Member::new(&host, "a", "service", &shards)];
    let (store, a) = (members[0].host.path("store"), &mut members[0]);
    // It closes a shard after a few seconds.
    a.flags.push("--retention=1m".into());
    a.start();
    wait_until("a shard is rolled up", || rolled_up(&store).is_some());
    let range = shipped_range(&members);
    let before = fleet_stacks(&members[0].host, &[&range]);

    let a = &mut members[0];
    a.daemon = None;
    a.flags.pop();
    fs::remove_dir_all(rolled_up(&store).unwrap()).unwrap();
    fs::remove_file(store.join("cursors/clickhouse")).unwrap();
    a.start();
    shipped_range(&members);

    assert_eq!(fleet_stacks(&members[0].host, &[&range]), before);
}

#[test]
fn hosts_from_one_image_part_ways_and_each_counts_once() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), "");
    let mut members = ["a", "b"].map(|name| Member::new(&host, name, "service", &shards));
    for member in &mut members {
        member.start();
        member.wait_for_problem("cannot reach");
        fs::write(member.host.path("store/fleet-id"), "7\n").unwrap();
    }
    shards[0].start();
    let ids = |member: &Member| fs::read_to_string(member.host.path("store/fleet-id")).unwrap();
    wait_until("one has a new id", || {
        members.iter().any(|it| ids(it).contains("\n7 "))
    });
    shipped_range(&members);
    // What they sent under the old one must not count again.
    for member in &mut members {
        member.daemon = None;
        fs::remove_file(member.host.path("store/cursors/clickhouse")).unwrap();
        member.start();
    }
    let range = shipped_range(&members);
    assert_fleet_is_the_sum(&members[0].host, &members, &range);
    let newest = "SELECT argMax(store, end_ns) AS newest FROM flamed.windows GROUP BY host";
    let stores = shards[0].sql(&format!("SELECT uniqExact(newest) FROM ({newest})"));
    assert_eq!(stores, "2");
    assert!(members.iter().all(|it| ids(it).lines().count() <= 2));

    members[0].name = "renamed";
    members[0].start();
    let range = shipped_range(&members);
    let diff = members[0].host.json(&["diff", "--fleet", &range, &range]);
    assert_eq!(diff["after"]["hosts"], 2);
}

#[test]
fn a_host_that_has_left_an_id_to_its_clone_still_sends_its_minutes() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), "");
    let mut members = ["a", "b"].map(|name| Member::new(&host, name, "service", &shards));
    members[0].start();
    members[0].wait_for_problem("cannot reach");
    fs::write(members[0].host.path("store/fleet-id"), "7\n").unwrap();
    shards[0].start();
    shipped_range(&members[..1]);
    let left_at = jiff::Timestamp::now().as_nanosecond();
    // The other ships nothing until some of its windows are left only as minutes.
    let (store, b) = (members[1].host.path("store"), &mut members[1]);
    let shipping = std::mem::take(&mut b.flags);
    b.flags = Vec::from(["--hz=199", "--window=1s", "--retention=1m"].map(Into::into));
    b.start();
    // The first shard may hold a single window.
    let rollups = || fs::read_dir(store.join("rollups")).map_or(0, Iterator::count);
    wait_until("shards are rolled up", || rollups() > 1);
    b.daemon = None;
    while let Some(windows) = rolled_up(&store) {
        fs::remove_dir_all(windows).unwrap();
    }
    fs::write(store.join("fleet-id"), format!("8\n7 {left_at}\n")).unwrap();
    b.flags = shipping;
    b.start();

    assert_fleet_is_the_sum(&members[0].host, &members, &shipped_range(&members));
    let minutes = "SELECT DISTINCT host FROM flamed.windows WHERE summed > 1";
    assert_eq!(shards[0].sql(minutes), "b");
}
