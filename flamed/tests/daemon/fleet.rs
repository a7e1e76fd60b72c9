//! Several daemons on two shards of ClickHouse.
