//! The windows of many hosts with one busy core each, encoded as their daemons would.

use std::{collections::BTreeMap, ops::Range, thread};

use anyhow::Result;

use crate::{
    cluster::Shard,
    fleet::{
        encode::{Dictionary, Encoder},
        tables::{FRAMES, STACKS, WINDOWS},
    },
    replay::{Replay, WINDOW_SECONDS},
};
use flame_store::Entry;

pub const SAMPLES_A_WINDOW: u64 = 19 * WINDOW_SECONDS as u64;
pub const WINDOWS_A_HOST: u64 = 120;
pub const HOSTS_A_CANARY: u64 = 25;
/// A fleet takes twenty minutes to send what is sent here at once, so hosts share inserts.
const HOSTS_AN_INSERT: usize = 20;

pub fn fill(server: &Shard, hosts: u64, start: i64) -> Result<()> {
    let mut replay = Replay::new()?;
    let (sender, inserts) = std::sync::mpsc::sync_channel::<[Vec<u8>; 3]>(1);
    thread::scope(|scope| {
        scope.spawn(|| {
            for rows in inserts {
                insert(server, rows);
            }
        });
        for some in Vec::from_iter(0..hosts).chunks(HOSTS_AN_INSERT) {
            let (mut frames, mut stacks, mut windows) = (Vec::new(), Vec::new(), Vec::new());
            for &host in some {
                let mut host = Host::new(host);
                host.encode(0..WINDOWS_A_HOST, start, &mut replay, &mut windows);
                let dictionary = host.dictionary;
                frames.extend(dictionary.frame_rows);
                stacks.extend(dictionary.stack_rows);
            }
            sender.send([frames, stacks, windows])?;
        }
        drop(sender);
        Ok(())
    })
}

/// What one host's daemon asks of the servers in so many minutes: a batch and its checks in each.
pub fn ship_like_a_daemon(server: &Shard, host: u64, start: i64, minutes: u64) -> Result<()> {
    let (mut host, mut replay) = (Host::new(host), Replay::new()?);
    let a_minute = 60 / WINDOW_SECONDS as u64;
    for minute in 0..minutes {
        server.sql("SELECT version FROM flamed.versions");
        server.sql("SELECT serial FROM flamed.versions ORDER BY serial DESC LIMIT 1");
        if let Some((hour, id)) = host.dictionary.witness() {
            for table in ["frames WHERE", "stacks WHERE rare = 1 AND"] {
                server.sql(&format!(
                    "SELECT id FROM flamed.all_{table} hour = {hour} AND id = {id}"
                ));
            }
        }
        let (positions, mut windows) = (minute * a_minute..(minute + 1) * a_minute, Vec::new());
        host.encode(positions, start, &mut replay, &mut windows);
        let new = &mut host.dictionary;
        let [frames, stacks] = [&mut new.frame_rows, &mut new.stack_rows].map(std::mem::take);
        insert(server, [frames, stacks, windows]);
    }
    Ok(())
}

fn insert(server: &Shard, rows: [Vec<u8>; 3]) {
    for (table, rows) in [FRAMES, STACKS, WINDOWS].iter().zip(rows) {
        let name = format!("flamed.all_{}", table.name);
        server.post(&table.insert_into(&name, false), &rows);
    }
}

struct Host {
    encoder: Encoder,
    dictionary: Dictionary,
    first_pid: usize,
    track: &'static str,
}

impl Host {
    fn new(number: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(number);
        let mut dictionary = Dictionary::default();
        dictionary.store = random.u64(..);
        Self {
            encoder: Encoder::new(
                flame_profile::Measure::Cpu,
                format!("h{number}"),
                BTreeMap::new(),
            ),
            dictionary,
            first_pid: random.usize(..1 << 22),
            track: ["stable", "canary"][usize::from(number.is_multiple_of(HOSTS_A_CANARY))],
        }
    }

    fn encode(
        &mut self,
        positions: Range<u64>,
        start: i64,
        replay: &mut Replay,
        rows: &mut Vec<u8>,
    ) {
        for position in positions {
            let second = start + position as i64 * WINDOW_SECONDS;
            let (samples, labels) = (SAMPLES_A_WINDOW as usize, [("track", self.track)]);
            let entry = Entry {
                shard: 0,
                position,
                windows: 1,
                is_shortened: false,
                idle_labels: None,
                window: replay.window_of_host(second, samples, self.first_pid, &labels),
            };
            self.encoder.encode(&entry, &mut self.dictionary, rows);
        }
    }
}
