//! A canary with a lock, a slow peer and a leak, beside a host that is well.

use std::{fs, thread::sleep, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{Member, assert_fleet_has_the_levels_of, wait_for_all_histories},
};
use crate::{
    host::{Host, succeed, wait_until},
    refusals::assert_refused,
    survey::{LOOKS, next_side, start_troubled, wait_for_names},
    users::USER,
};

#[test]
fn a_plain_diff_names_what_ails_the_canary() {
    let Some(host) = Host::with_users(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<2>(&host.path(""), "");
    shards.iter_mut().for_each(Shard::start);
    let mut members = ["stable", "canary"].map(|it| Member::new(&host, it, "service", &shards));
    fs::write(members[1].host.path("trouble"), "").unwrap();
    let programs = members.each_mut().map(|member| {
        // Busy hosts would delay the programs' threads.
        member.service.signal(rustix::process::Signal::KILL);
        member.flags.retain(|it| !it.starts_with("--hz"));
        member.flags.push(format!("--label=track={}", member.name));
        member.start();
        ["lock", "peer", "leak"].map(|it| start_troubled(&member.host, it))
    });
    for Member { host, .. } in &members {
        wait_for_names(host);
    }
    let leaker = procfs::process::Process::new(programs[1][2].pid()).unwrap();
    wait_until("it has leaked", || {
        leaker.status().unwrap().rssanon > Some(80 << 10)
    });
    sleep(Duration::from_secs(2));
    let range = &*next_side(&members[1].host, LOOKS);
    wait_for_all_histories(&members, Timestamp::now());
    drop(programs);

    for member in &members {
        assert_fleet_has_the_levels_of(member, range);
    }
    let asked = &members[0].host;
    let diff = asked.json(&["diff", "--fleet", range, "--after", "track=canary"]);
    for (service, resource, function) in [
        ("lock", "waiting", "reserve_stock"),
        ("peer", "waiting", "ask_peer"),
        ("leak", "memory", "remember_image"),
    ] {
        let is_it = |it: &Value| {
            it["service"] == service
                && it["resource"] == resource
                && it["function"] == function
                && it["kind"] == "regression"
        };
        let verdicts = &diff["verdicts"];
        assert!(
            verdicts.as_array().unwrap().iter().any(is_it),
            "{service}: {verdicts:#}"
        );
    }
    let mut answering = host.flamed("store");
    answering.arg("--no-sampling").args(&members[0].flags[..2]);
    let _answering = host.start_until_it_answers(&mut answering);
    for (mode, function) in [("offcpu", "reserve_stock"), ("memory", "remember_image")] {
        let svg = succeed(&mut host.flamectl(&["flamegraph", range, "--fleet", "--mode", mode]));
        assert!(svg.contains(function));
        let refused = host.run_as(USER, &format!("flamectl top 1h --fleet --mode {mode}"));
        assert_refused(refused, &["whole host"]);
    }
}
