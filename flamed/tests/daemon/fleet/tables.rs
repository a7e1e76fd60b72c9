//! The tables' version and retention, on a single server.

use std::fs;

use super::{
    PROGRAMS,
    cluster::{Shard, agent, shards},
    member::{Member, assert_fleet_is_the_sum, shipped_range},
};
use crate::{
    host::{Host, wait_until},
    refusals::assert_refused,
};

/// A day of a thousand rows is too large for a plain `DROP PARTITION`.
pub const SMALL_DROPS: &str = "<max_partition_size_to_drop>5000</max_partition_size_to_drop>";

/// Each with the column that tells its time, and how many of those make a day.
const TABLES: [(&str, &str, u32); 3] = [
    ("windows", "tick", 8640),
    ("stacks", "hour", 24),
    ("frames", "hour", 24),
];

/// Checks that a member with `--clickhouse-retention` drops the older days of every table.
pub fn check_retention(server: &Shard, member: &mut Member) {
    let today = server.sql("SELECT intDiv(toUInt32(now()), 86400)");
    let today: u32 = today.parse().unwrap();
    let (kept, dropped) = (today - 3, today - 6);
    let of = |start, rows| {
        TABLES.map(|(name, time, a_day)| (format!("{start}{name}"), time, a_day, rows))
    };
    // Each large day takes an old server a second or more.
    let tables = [of("", 1000), of("waits_", 2), of("memory_", 2)].concat();
    for (table, time, a_day, rows) in &tables {
        wait_until("the table is made", || {
            server.sql(&format!("EXISTS TABLE flamed.{table}")) == "1"
        });
        let [kept, dropped] = [kept * a_day, dropped * a_day];
        server.sql(&format!(
            "INSERT INTO flamed.{table} ({time}, id) \
             SELECT toUInt32(if(number = 0, {kept}, {dropped})), rand64() FROM numbers({rows})"
        ));
    }
    let config = member.host.path("flamed.toml");
    fs::write(&config, "clickhouse-retention = \"4d\"").unwrap();
    member.flags.push(format!("--config={}", config.display()));
    member.start();
    member.flags.pop();
    for (table, time, a_day, _) in tables {
        let oldest = format!("SELECT intDiv(min({time}), {a_day}) FROM flamed.{table}");
        wait_until("the old day is gone", || {
            server.sql(&oldest) == kept.to_string()
        });
    }
}

#[test]
fn old_days_are_dropped_and_tables_of_a_newer_version_are_left_alone() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), SMALL_DROPS);
    shards[0].start();
    let mut members = [Member::new(&host, "a", "service", &shards)];
    let server = &shards[0];
    let versions = || {
        server
            .sql("SELECT version, retention_days FROM flamed.versions ORDER BY serial DESC LIMIT 1")
    };
    members[0].start();
    members[0].host.wait_for_samples(20);
    shipped_range(&members);
    assert_eq!(versions(), "1\t30");

    check_retention(server, &mut members[0]);
    members[0].start();
    assert_fleet_is_the_sum(&members[0].host, &members, &shipped_range(&members));
    assert_eq!(versions(), "1\t4");

    server.sql("INSERT INTO flamed.versions VALUES (100, 3, 4)");
    let member = &members[0];
    member.wait_for_problem("upgrade flamed");
    let windows = || server.sql("SELECT uniqExact(id) FROM flamed.windows");
    let before = windows();
    let top = member.host.flamectl(&["top", "1h", "--fleet"]).output();
    assert_refused(top.unwrap(), &["version 3", "upgrade flamed"]);
    let waiting = || member.shipping()["waiting_windows"].as_u64().unwrap();
    wait_until("windows wait", || waiting() >= 3);
    assert_eq!(windows(), before);

    // The server gives up if the daemon makes a table anew meanwhile.
    wait_until("the database is dropped", || {
        let dropped = agent().post(server.url()).send("DROP DATABASE flamed");
        dropped.unwrap().status().is_success()
    });
    let start = jiff::Timestamp::now();
    member
        .host
        .wait_for_samples(member.host.wait_for_samples(0) + 100);
    let range = shipped_range(&members).replace("1h", &start.to_string());
    assert_fleet_is_the_sum(&member.host, &members, &range);
}

#[test]
fn a_new_shard_gets_the_retention_of_the_others() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<2>(&host.path(""), "");
    let mut member = Member::new(&host, "a", "service", &shards);
    let wait_for_90_days = |shard: &Shard| {
        let days = "SELECT argMax(retention_days, serial) FROM flamed.versions";
        wait_until("the retention is set", || {
            shard.sql("EXISTS TABLE flamed.versions") == "1" && shard.sql(days) == "90"
        });
    };
    shards[0].start();
    member.flags.push("--clickhouse-retention=90d".into());
    member.start();
    wait_for_90_days(&shards[0]);

    member.flags.pop();
    member.daemon = None;
    shards[1].start();
    member.start();
    wait_for_90_days(&shards[1]);
}

#[test]
fn a_shard_with_two_replicas_is_refused() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<2>(&host.path(""), "");
    shards.iter_mut().for_each(Shard::start);
    let mut members = [Member::new(&host, "a", "service", &shards)];
    members[0].start();
    shipped_range(&members);
    for shard in &mut shards {
        let path = shard.folder.join("config.xml");
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, config.replace("</shard><shard>", "")).unwrap();
        shard.kill();
        shard.start();
    }
    let member = &mut members[0];
    let top = member.host.flamectl(&["top", "1h", "--fleet"]).output();
    assert_refused(top.unwrap(), &["2 replicas", "one replica"]);

    member.flags.push("--clickhouse-database=new".into());
    member.start();
    member.wait_for_problem("2 replicas");
    assert!(!shards[0].sql("SHOW DATABASES").contains("new"));
}
