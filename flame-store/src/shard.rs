//! One folder of windows, of their roll-ups or of an import, shared by the writer and any readers.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use prost::bytes::Bytes;

use super::{
    ShardError,
    database::Database,
    disk::Disk,
    folder,
    manifest::Manifest,
    pack::{self, Packer},
    record::Record,
    scan::scan,
    tables::Tables,
    value,
};
use crate::time::Span;

const DATABASE: &str = "db";
const PACKED: &str = "packed";
const DRAFT: &str = "new";

type Records = Box<dyn Iterator<Item = Result<Record, ShardError>>>;

pub struct Shard {
    number: u64,
    path: PathBuf,
    path_if_damaged: PathBuf,
    disk: Disk,
    /// Held while the database opens, so that its folder does not move meanwhile.
    database: Mutex<Weak<Database>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    manifest: Manifest,
    bytes: u64,
    standing: Standing,
    is_packed: bool,
    /// Whether it may still have the database that it was packed from.
    has_remains: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    InService,
    SetAside,
    Deleted,
}

impl Shard {
    pub fn new(number: u64, path: PathBuf, path_if_damaged: PathBuf, disk: Disk) -> Self {
        Self {
            number,
            path,
            path_if_damaged,
            disk,
            database: Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// Reads the manifest, or makes it anew from the windows if it is damaged.
    pub fn load(self) -> Self {
        self.measure();
        self.note_packing();
        if let Some(manifest) = Manifest::read(&self.path) {
            self.state().manifest = manifest;
        } else if !(self.path.join(DATABASE).exists() || self.is_packed())
            || self.recover().is_err()
            || self.manifest().windows == 0
        {
            self.set_aside("its manifest is unreadable");
        }
        self
    }

    pub fn already_set_aside(self) -> Self {
        let manifest = Manifest::read(&self.path_if_damaged);
        self.state().manifest = manifest.unwrap_or_default();
        self.state().standing = Standing::SetAside;
        self
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn path_if_damaged(&self) -> &Path {
        &self.path_if_damaged
    }

    pub fn manifest(&self) -> Manifest {
        self.state().manifest
    }

    pub fn bytes(&self) -> u64 {
        self.state().bytes
    }

    pub fn is_in_service(&self) -> bool {
        self.state().standing == Standing::InService
    }

    pub fn can_grow(&self) -> bool {
        let database = lock(&self.database).upgrade();
        self.is_in_service() && !self.is_packed() && !database.is_some_and(|it| it.is_stuck())
    }

    pub fn is_packed(&self) -> bool {
        self.state().is_packed
    }

    pub fn is_set_aside(&self) -> bool {
        self.state().standing == Standing::SetAside
    }

    pub fn is_deleted(&self) -> bool {
        self.state().standing == Standing::Deleted
    }

    /// [`scan`]s the windows that `manifest` counts.
    pub fn read(
        &self,
        manifest: Manifest,
        range: Span,
        visit: impl FnMut(&Tables, &Record),
    ) -> Result<Tables, ShardError> {
        let tables = self.records(0, manifest.windows).and_then(|records| {
            scan(
                records.take(manifest.windows as usize),
                manifest,
                range,
                visit,
            )
        });
        self.measure();
        self.set_aside_if_damaged(tables)
    }

    /// Goes on from window `first`, given the tables of those before, while `visit` asks for more.
    pub fn read_on(
        &self,
        first: u64,
        tables: &mut Tables,
        mut visit: impl FnMut(&Tables, &Record) -> bool,
    ) -> Result<(), ShardError> {
        let counted = self.manifest().windows;
        let read = self.records(first, counted).and_then(|records| {
            for (_, record) in (first..counted).zip(records) {
                let mut record = record?;
                tables.extend(&mut record)?;
                if !visit(tables, &record) {
                    break;
                }
            }
            Ok(())
        });
        self.set_aside_if_damaged(read)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Hands the values of one of the shard's plain files to `parse`.
    pub fn read_file<T>(
        &self,
        name: &str,
        parse: impl FnOnce(Vec<Bytes>) -> Result<T, ShardError>,
    ) -> Result<T, ShardError> {
        if !self.is_in_service() {
            return Err(ShardError::Retired);
        }
        self.set_aside_if_damaged(value::read_file(&self.path.join(name)).and_then(parse))
    }

    /// The file is whole, old or new, at every moment.
    pub fn replace_file(&self, name: &str, values: Vec<Vec<u8>>) -> io::Result<()> {
        let draft = self.path.join(DRAFT);
        value::write_file(&draft, values).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(&draft, self.path.join(name))?;
        folder::sync(&self.path)
    }

    /// Reads every record, and brings the manifest up to them.
    pub fn recover(&self) -> Result<Tables, ShardError> {
        let counted = self.manifest();
        let mut found = Manifest::default();
        let recovered = self.records(0, counted.windows).and_then(|records| {
            let count = |_: &Tables, record: &Record| found.add(record.span());
            let tables = scan(records, counted, Span::ALL, count)?;
            if found != counted {
                self.commit(found)?;
            }
            Ok(tables)
        });
        self.set_aside_if_damaged(recovered)
    }

    /// Moves the windows from the database into a plain file. No more may be written.
    pub fn pack(&self) -> Result<(), ShardError> {
        if !self.is_packed() {
            self.disk.check_room_to_copy(self.bytes())?;
            let (windows, mut packer) = (self.manifest().windows, Packer::default());
            let read = self.records(0, windows).and_then(|records| {
                (records.take(windows as usize)).try_for_each(|it| it.map(|it| packer.push(it)))
            });
            self.set_aside_if_damaged(read)?;
            self.replace_file(PACKED, packer.finish_with_index()?)?;
            self.note_packing();
        }
        self.delete_remains();
        Ok(())
    }

    /// Deletes the database of a packed shard, unless a query is still reading it.
    pub fn delete_remains(&self) {
        if self.state().has_remains && lock(&self.database).strong_count() == 0 {
            fs::remove_dir_all(self.path.join(DATABASE)).ok();
            self.note_packing();
            self.measure();
        }
    }

    fn note_packing(&self) {
        let _not_opening = lock(&self.database);
        let [is_packed, has_database] = [PACKED, DATABASE].map(|it| self.path.join(it).exists());
        let mut state = self.state();
        (state.is_packed, state.has_remains) = (is_packed, is_packed && has_database);
    }

    /// Records that the database durably holds these windows.
    pub fn commit(&self, manifest: Manifest) -> io::Result<()> {
        manifest.write(&self.path)?;
        self.state().manifest = manifest;
        self.measure();
        Ok(())
    }

    pub fn delete(&self) {
        self.retire(Standing::Deleted, || {
            // Without windows to account for, a shard that is left half deleted is not damaged.
            let _ = Manifest::default().write(&self.path);
            fs::remove_dir_all(self.path.join(DATABASE)).ok();
            fs::remove_dir_all(&self.path)
        });
    }

    fn set_aside(&self, reason: &str) {
        self.retire(Standing::SetAside, || {
            let (from, to) = (self.path.display(), self.path_if_damaged.display());
            tracing::error!("shard {from} is damaged ({reason}); moving it to {to}");
            // A roll-up is made anew under its number, and so can be damaged twice.
            if self.path_if_damaged.exists() {
                return fs::rename(&self.path, self.path_if_damaged.join("again"));
            }
            fs::rename(&self.path, &self.path_if_damaged)
        });
    }

    fn set_aside_if_damaged<T>(&self, result: Result<T, ShardError>) -> Result<T, ShardError> {
        if let Err(ShardError::Damaged(reason)) = &result {
            self.set_aside(reason);
        }
        result
    }

    fn retire(&self, standing: Standing, remove: impl FnOnce() -> io::Result<()>) {
        let _not_opening = lock(&self.database);
        if self.is_in_service() {
            self.state().standing = standing;
            if let Err(error) = remove() {
                tracing::error!("cannot remove shard {}: {error}", self.path.display());
            }
        }
    }

    /// Every window from position `first` on. There must be `required` in all.
    fn records(&self, first: u64, required: u64) -> Result<Records, ShardError> {
        let Some(database) = self.open()? else {
            let values = value::read_file(&self.path.join(PACKED))?;
            return Ok(Box::new(pack::records_from(values, first, required)?));
        };
        Ok(Box::new(pack::records(values(database, first, required))))
    }

    /// The database, for more windows.
    pub fn open_to_write(&self) -> Result<Arc<Database>, ShardError> {
        (self.set_aside_if_damaged(self.open())?).ok_or(ShardError::Retired)
    }

    /// `None` once it is packed. sled allows one handle, so whoever has the database open shares it.
    fn open(&self) -> Result<Option<Arc<Database>>, ShardError> {
        let mut shared = lock(&self.database);
        if !self.is_in_service() {
            return Err(ShardError::Retired);
        }
        if self.is_packed() {
            return Ok(None);
        }
        if let Some(database) = shared.upgrade() {
            return Ok(Some(database));
        }
        self.disk.make_room_to_open()?;
        let database = Arc::new(Database::open(&self.path.join(DATABASE))?);
        *shared = Arc::downgrade(&database);
        Ok(Some(database))
    }

    pub fn measure(&self) {
        let bytes = disk_usage(&self.path);
        self.state().bytes = bytes;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// Every value from position `first` on. The database must hold `required`.
fn values(
    database: Arc<Database>,
    first: u64,
    required: u64,
) -> impl Iterator<Item = Result<sled::IVec, ShardError>> {
    (first..).map_while(move |position| match database.get(position) {
        Ok(None) if position < required => Some(Err(ShardError::lacking(position, required))),
        value => value.transpose(),
    })
}

fn disk_usage(path: &Path) -> u64 {
    let own = path
        .symlink_metadata()
        .map_or(0, |file| file.blocks() * 512);
    let children = fs::read_dir(path).into_iter().flatten().flatten();
    own + children.map(|child| disk_usage(&child.path())).sum::<u64>()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
