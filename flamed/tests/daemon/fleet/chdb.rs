//! The same statements on today's ClickHouse, by a user who has only the documented grants.

use std::fs;

use flame_testkit::tool;

use super::{
    answers::check_commands_and_retention,
    cluster::{Shard, shards},
    large::check_thinned_answers,
    levels::check_planted_levels,
    tables::SMALL_DROPS,
    upgrade::check_upgrade,
};
use crate::host::Host;

const MANUAL: &str = include_str!("../../../../docs/fleet.md");

fn start() -> Option<(Host, [Shard; 1])> {
    let python = tool("chdb/bin/python3");
    let host = Host::new(&[&python, "setpriv", "hostname"])?;
    let mut shards = shards::<1>(&host.path(""), "");
    let grants = MANUAL.lines().filter(|it| it.starts_with("GRANT "));
    let grants = grants.map(|it| it.split_once(" TO ").unwrap().0);
    // For the stand-in of the HTTP interface.
    let grants = grants.chain([
        "GRANT ALL ON default.*",
        "GRANT FILE ON *.*",
        "GRANT TABLE ENGINE ON Memory",
    ]);
    let grants = String::from_iter(grants.map(|it| format!("<query>{it}</query>")));
    let config = format!(
        "<clickhouse>
            {SMALL_DROPS}
            <access_control_improvements>
                <table_engines_require_grant>true</table_engines_require_grant>
            </access_control_improvements>
            <users_config>{}/config.xml</users_config>
            <users><default><password/><grants>{grants}</grants></default></users>
            <profiles><default/></profiles>
        </clickhouse>",
        shards[0].folder.display()
    );
    fs::write(shards[0].folder.join("config.xml"), config).unwrap();
    let port = shards[0].port.to_string();
    shards[0].start_as(&[&python, "-c", include_str!("chdb_server.py"), &port]);
    Some((host, shards))
}

#[test]
#[ignore = "needs chdb, which `cargo xtask test --full` installs"]
fn commands_are_answered_and_old_days_dropped() {
    if let Some((host, shards)) = start() {
        check_commands_and_retention(host, &shards);
    }
}

#[test]
#[ignore = "needs chdb, which `cargo xtask test --full` installs"]
fn large_answers_are_thinned() {
    if let Some((host, shards)) = start() {
        check_thinned_answers(&host, &shards);
    }
}

#[test]
#[ignore = "needs chdb, which `cargo xtask test --full` installs"]
fn tables_of_version_1_are_upgraded() {
    if let Some((host, shards)) = start() {
        check_upgrade(&host, &shards);
    }
}

#[test]
#[ignore = "needs chdb, which `cargo xtask test --full` installs"]
fn waits_and_memory_are_answered() {
    if let Some((host, shards)) = start() {
        check_planted_levels(&host, &shards);
    }
}
