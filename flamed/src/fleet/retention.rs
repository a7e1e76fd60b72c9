//! Dropping the days that have left the retention. ClickHouse 18 has no TTL.

use std::{thread::sleep, time::Duration};

use anyhow::Result;

use super::{
    database::Database,
    server::{Server, TOO_LARGE_TO_DROP, UNKNOWN_SETTING, has_code},
    tables::TABLES,
};

/// So long is waited for a day to be emptied. The server goes on with it either way.
const EMPTYING_SECONDS: u32 = 60;

pub fn drop_old_days(database: &Database) -> Result<()> {
    let (name, first_day) = (&database.name, database.first_day());
    for table in TABLES {
        let full_name = format!("`{name}`.{}", table.name_for(database.measure));
        let day = table.day;
        // Not from system.parts, which would take a grant.
        let days = format!(
            "toUInt32({day}) AS old FROM {full_name} WHERE {day} < {first_day} GROUP BY old"
        );
        for old in database.server.all::<u32>(&days, &[])? {
            drop_day(&database.server, &full_name, day, old)?;
        }
    }
    Ok(())
}

/// By default a server refuses to drop a partition of over 50 GB.
fn drop_day(server: &Server, table: &str, day: &str, old: u32) -> Result<()> {
    let drop = format!("ALTER TABLE {table} DROP PARTITION {old}");
    let dropped = server.execute(&drop, &[("max_partition_size_to_drop", "0")]);
    if !has_code(&dropped, UNKNOWN_SETTING) {
        return dropped;
    }
    // Older servers let only their config lift the limit, but do delete a partition's rows.
    let mut dropped = server.execute(&drop, &[]);
    if has_code(&dropped, TOO_LARGE_TO_DROP) {
        let is_asked = format!(
            "mutation_id FROM system.mutations WHERE concat('`', database, '`.', table) = '{table}' \
             AND NOT is_done"
        );
        if server.all::<String>(&is_asked, &[])?.is_empty() {
            server.execute(
                &format!("ALTER TABLE {table} DELETE WHERE {day} = {old}"),
                &[],
            )?;
        }
    }
    for _ in 0..EMPTYING_SECONDS {
        if !has_code(&dropped, TOO_LARGE_TO_DROP) {
            break;
        }
        sleep(Duration::from_secs(1));
        dropped = server.execute(&drop, &[]);
    }
    dropped
}
