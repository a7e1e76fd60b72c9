//! The windows of many hosts with one busy core each, encoded as their daemons would.

use std::{collections::BTreeMap, thread};

use anyhow::Result;

use crate::{
    cluster::Shard,
    fleet::{
        encode::{Dictionary, Encoder},
        tables::{FRAMES, STACKS, WINDOWS},
    },
    replay::{Replay, WINDOW_SECONDS},
    store::Entry,
};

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
                for (table, rows) in [FRAMES, STACKS, WINDOWS].iter().zip(rows) {
                    let name = format!("flamed.all_{}", table.name);
                    server.post(&table.insert_into(&name), &rows);
                }
            }
        });
        for some in Vec::from_iter(0..hosts).chunks(HOSTS_AN_INSERT) {
            let [mut frames, mut stacks, mut windows] = <[Vec<u8>; 3]>::default();
            for &host in some {
                let dictionary = encode(host, start, &mut replay, &mut windows);
                frames.extend(dictionary.frame_rows);
                stacks.extend(dictionary.stack_rows);
            }
            sender.send([frames, stacks, windows])?;
        }
        drop(sender);
        Ok(())
    })
}

fn encode(host: u64, start: i64, replay: &mut Replay, rows: &mut Vec<u8>) -> Dictionary {
    let mut random = fastrand::Rng::with_seed(host);
    let (store, first_pid) = (random.u64(..), random.usize(..1 << 22));
    let mut encoder = Encoder::new(store, format!("h{host}"), BTreeMap::new());
    let mut dictionary = Dictionary::default();
    let track = ["stable", "canary"][usize::from(host.is_multiple_of(HOSTS_A_CANARY))];
    for position in 0..WINDOWS_A_HOST {
        let second = start + position as i64 * WINDOW_SECONDS;
        let (samples, labels) = (SAMPLES_A_WINDOW as usize, [("track", track)]);
        let entry = Entry {
            shard: 0,
            position,
            windows: 1,
            is_shortened: false,
            window: replay.window_of_host(second, samples, first_pid, &labels),
        };
        encoder.encode(&entry, &mut dictionary, rows);
    }
    dictionary
}
