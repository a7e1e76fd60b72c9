//! The number that tells a store from the fleet's others. It chooses the shard, and outlasts the
//! host's name.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

/// In the store's folder.
const FILE: &str = "fleet-id";

pub struct Identity {
    path: PathBuf,
    /// The one in use, and then those that earlier windows were sent under.
    pub numbers: Vec<u64>,
}

impl Identity {
    /// That of the store in `folder`, which gets one if it has none.
    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let numbers: Result<_, _> = text.split_whitespace().map(str::parse).collect();
        let numbers =
            numbers.with_context(|| format!("{} holds no number; delete it", path.display()))?;
        let mut identity = Self { path, numbers };
        if identity.numbers.is_empty() {
            identity.renew()?;
        }
        Ok(identity)
    }

    pub fn number(&self) -> u64 {
        self.numbers[0]
    }

    /// Takes a number that no other store has.
    pub fn renew(&mut self) -> Result<()> {
        let mut bytes = [0; 8];
        let random = ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes);
        random.ok().context("the kernel gave no random bytes")?;
        let numbers = [&[u64::from_le_bytes(bytes)], &self.numbers[..]].concat();
        write(&self.path, &numbers)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.numbers = numbers;
        Ok(())
    }
}

fn write(path: &Path, numbers: &[u64]) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    for number in numbers {
        writeln!(file, "{number}")?;
    }
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(path.with_file_name("."))?.sync_all()
}
