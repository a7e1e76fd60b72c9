//! The number that tells a store from the fleet's others. It chooses the shard, and outlasts the
//! host's name.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use flame_store::WallTime;

/// In the store's folder. A line is a number, and after a former one the end of its use.
const FILE: &str = "fleet-id";

pub struct Identity {
    path: PathBuf,
    /// The one in use, and then those that earlier windows were sent under. Each has the time from
    /// which windows under it are another store's.
    pub numbers: Vec<(u64, WallTime)>,
}

impl Identity {
    /// That of the store in `folder`, which gets one if it has none.
    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let lines = text.lines().map(str::trim).filter(|it| !it.is_empty());
        let numbers: Result<_> = lines.map(parse).collect();
        let numbers =
            numbers.with_context(|| format!("{} holds no number; delete it", path.display()))?;
        let mut identity = Self { path, numbers };
        if identity.numbers.is_empty() {
            identity.renew(WallTime::MIN)?;
        }
        Ok(identity)
    }

    pub fn number(&self) -> u64 {
        self.numbers[0].0
    }

    /// Takes a number that no other store has. What was sent under the last one ends at `sent_until`.
    pub fn renew(&mut self, sent_until: WallTime) -> Result<()> {
        let mut bytes = [0; 8];
        let random = ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes);
        random.ok().context("the kernel gave no random bytes")?;
        let mut numbers = vec![(u64::from_le_bytes(bytes), WallTime::MAX)];
        numbers.extend(&self.numbers);
        if let Some((_, until)) = numbers.get_mut(1) {
            *until = sent_until;
        }
        write(&self.path, &numbers)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.numbers = numbers;
        Ok(())
    }
}

fn parse(line: &str) -> Result<(u64, WallTime)> {
    Ok(match line.split_once(' ') {
        Some((number, until)) => (number.parse()?, until.parse()?),
        None => (line.parse()?, WallTime::MAX),
    })
}

fn write(path: &Path, numbers: &[(u64, WallTime)]) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    for (number, until) in numbers {
        match *until {
            WallTime::MAX => writeln!(file, "{number}")?,
            _ => writeln!(file, "{number} {until}")?,
        }
    }
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(path.with_file_name("."))?.sync_all()
}
