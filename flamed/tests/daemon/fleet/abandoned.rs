//! A query whose client has left.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{Member, flags_for, shipped_range},
};
use crate::host::{Host, Process, wait_until};

const ENDLESS: &str = "CREATE VIEW flamed.frames AS SELECT toUInt32(sleep(0.05)) AS hour, \
    number AS id, '' AS name, '' AS module, '' AS file, toUInt32(0) AS line, \
    toInt64(0) AS code_offset, 0 AS kind, 0 AS inlined FROM system.numbers";

#[test]
fn a_query_ends_on_every_shard_and_gives_up_its_turn() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<2>(&host.path(""), "");
    shards.iter_mut().for_each(Shard::start);
    let mut members = [Member::new(&host, "a", "service", &shards)];
    members[0].start();
    members[0].host.wait_for_samples(20);
    shipped_range(&members);
    members[0].flags = flags_for(&shards, Shard::url);
    members[0].flags.push("--no-sampling".into());
    members[0].start();
    for shard in &shards {
        shard.sql("DROP TABLE flamed.frames");
        shard.sql(ENDLESS);
    }
    let busy_shards = || {
        let running =
            "SELECT count() FROM system.processes WHERE query LIKE concat('%code', '_offset%')";
        shards.iter().filter(|it| it.sql(running) != "0").count()
    };
    // One more than can run at once.
    for _ in 0..3 {
        let mut top = members[0].host.flamectl(&["top", "1h", "--fleet"]);
        let client = Process::start(top.stderr(Stdio::null()));
        wait_until("the query runs", || busy_shards() == 2);
        drop(client);
        let left = Instant::now();
        wait_until("the query has ended", || busy_shards() == 0);
        assert!(
            left.elapsed() < Duration::from_secs(30),
            "it only timed out"
        );
    }
}
