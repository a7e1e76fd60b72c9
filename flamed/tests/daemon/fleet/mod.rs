//! Several real daemons, and real ClickHouse servers.

mod abandoned;
mod answers;
mod chdb;
mod cluster;
mod incidents;
mod large;
mod levels;
mod member;
mod outages;
mod proxy;
mod secrets;
mod tables;
mod upgrade;

/// What every test here needs.
const PROGRAMS: [&str; 4] = [cluster::SERVER, "setpriv", "hostname", "strip"];
