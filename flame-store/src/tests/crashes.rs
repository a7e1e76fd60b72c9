//! `kill -9` for a process that does nothing but write, so that it nearly always dies in a write.

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
};

use super::*;

const STORED: &str = "stored ";

/// Eight windows make a shard, and the window at each place has a stack and a weight of its own.
fn window_at(place: i64) -> Window {
    simple(place / 8 * 2 * HOUR + place % 8 * 10, place as u32 + 1)
}

fn write_until_killed(path: &Path) -> ! {
    let mut store = Store::open(path, LIMITS).unwrap();
    let mut place = everything(&store, false).windows as i64;
    loop {
        store.append(&window_at(place)).unwrap();
        place += 1;
        println!("\n{STORED}{place}");
        roll_up(&mut store);
    }
}

fn survive(rounds: u32) {
    if let Some(path) = env::var_os(WRITER) {
        write_until_killed(path.as_ref());
    }
    let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(9));
    for _ in 0..rounds {
        let mut writer = Command::new(env::current_exe().unwrap());
        writer.args([
            thread::current().name().unwrap(),
            "--exact",
            "--include-ignored",
            "--nocapture",
        ]);
        let mut writer = writer
            .env(WRITER, dir.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut counts = lines.filter_map(|line| line.unwrap().strip_prefix(STORED)?.parse().ok());
        let first: u64 = counts.next().expect("the writer stores a window");
        thread::sleep(Duration::from_micros(random.u64(..40_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        let acknowledged = counts.last().unwrap_or(first);

        let store = open(&dir);
        let [from_windows, from_rollups] = [true, false].map(|whole| everything(&store, whole));
        let Answer {
            windows, warnings, ..
        } = &from_windows;
        assert!(
            (acknowledged..=acknowledged + 1).contains(windows),
            "{windows} of {acknowledged}: {warnings:?}"
        );
        let mut expected = Profile::cpu();
        (0..from_windows.windows as i64)
            .for_each(|place| expected.merge(&window_at(place).profile));
        assert_eq!(describe(&from_windows.profile), describe(&expected));
        assert_eq!(describe(&from_rollups.profile), describe(&expected));
        assert_eq!(store.damaged_shards(), 0);
    }
}

#[test]
fn a_few_kills_lose_no_stored_window_and_count_none_twice() {
    survive(5);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_kills_lose_no_stored_window_and_count_none_twice() {
    survive(100);
}
