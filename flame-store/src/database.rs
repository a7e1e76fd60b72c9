//! One sled database, used as a durable list of values.

use std::{
    fs::{self, File, TryLockError},
    io, mem,
    num::NonZeroU64,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::thread::set_current_timer_slack;

use super::{ShardError, folder::sync};

/// Part of the format: sled refuses another. Its default of 512 KiB takes up to twice the space.
const SEGMENT_BYTES: usize = 64 << 10;
const CACHE_BYTES: u64 = 1 << 20;
const IDLE_THREAD_SLACK: Duration = Duration::from_secs(60);
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub struct Database {
    db: sled::Db,
    path: PathBuf,
    /// sled puts large pages in files named by their place in its log. Those below are synced.
    next_blob: AtomicU64,
    is_stuck: AtomicBool,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, ShardError> {
        wait_for_close(&path.join("db"))?;
        remove_drafts(path)?;
        let config = sled::Config::new()
            .path(path)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        Ok(Self {
            db: with_drowsy_threads(|| without_panic(|| config.open()))?,
            path: path.into(),
            next_blob: AtomicU64::new(0),
            is_stuck: AtomicBool::new(false),
        })
    }

    pub fn get(&self, position: u64) -> Result<Option<sled::IVec>, ShardError> {
        without_panic(|| self.db.get(position.to_be_bytes()))
    }

    /// Returns once the value is on the disk, which sled's `flush` alone does not see to.
    pub fn put(self: &Arc<Self>, position: u64, value: &[u8]) -> Result<(), ShardError> {
        let write = || {
            let inserted = self.db.insert(position.to_be_bytes(), value);
            inserted.inspect_err(|_| self.keep_for_reading())?;
            self.db.flush()
        };
        with_drowsy_threads(|| without_panic(write))?;
        self.sync_new_blobs()?;
        File::open(self.path.join("db"))?.sync_data()?;
        if position == 0 {
            sync(&self.path.join("conf"))?;
            sync(&self.path)?;
            sync(&self.path.join(".."))?;
        }
        Ok(())
    }

    /// Whether it must take no more values.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck.load(Ordering::Relaxed)
    }

    /// Once sled has failed to write a large page, it waits for that page for ever at each flush,
    /// and it flushes when it is dropped.
    fn keep_for_reading(self: &Arc<Self>) {
        self.is_stuck.store(true, Ordering::Relaxed);
        mem::forget(Arc::clone(self));
    }

    fn sync_new_blobs(&self) -> io::Result<()> {
        let folder = self.path.join("blobs");
        let first_new = self.next_blob.load(Ordering::Relaxed);
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let number = entry.file_name().to_string_lossy().parse::<u64>();
            if let Some(number) = number.ok().filter(|&number| number >= first_new) {
                match sync(&entry.path()) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    synced => synced?,
                }
                sync(&folder)?;
                self.next_blob.fetch_max(number + 1, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}

/// sled's threads keep its file locked for a moment after the database is dropped.
fn wait_for_close(file: &Path) -> io::Result<()> {
    let Ok(file) = File::open(file) else {
        return Ok(());
    };
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return file.unlock(),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(2));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// sled takes a file that it was writing at a crash, or on a full disk, for a finished one that is
/// damaged. It makes each of these anew.
fn remove_drafts(path: &Path) -> io::Result<()> {
    // The log is made once `conf` is whole.
    let has_log = path.join("db").try_exists()?;
    for entry in fs::read_dir(path).into_iter().flatten() {
        let file = entry?.path();
        let is_snapshot_draft = file.extension().is_some_and(|end| end == "generating");
        if is_snapshot_draft || (file.ends_with("conf") && !has_log) {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}

/// sled's first write or recovery starts seven threads that each wake once a second for nothing, which
/// is half of an idle daemon's cost. They inherit this timer slack, and still wake at once for work.
fn with_drowsy_threads<T>(call: impl FnOnce() -> T) -> T {
    // A refusal costs only those wake-ups.
    let _ = set_current_timer_slack(NonZeroU64::new(IDLE_THREAD_SLACK.as_nanos() as u64));
    let result = call();
    let _ = set_current_timer_slack(None);
    result
}

/// sled meets some damage with a panic.
fn without_panic<T>(call: impl FnOnce() -> sled::Result<T>) -> Result<T, ShardError> {
    let result = catch_unwind(AssertUnwindSafe(call));
    Ok(result.map_err(|_| ShardError::damaged("sled cannot make sense of it"))??)
}
