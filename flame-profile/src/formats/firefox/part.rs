//! The objects of a file: itself, its processes, their threads, and what those share.
//!
//! Tables have moved among these from version to version, so all are read alike.

use foldhash::HashMap;
use serde::Deserialize;

use super::libraries::Library;
use super::table::Table;
use crate::formats::ReadError;
use crate::formats::json::{Json, Name, Number};

/// A thread of a child process of a saved recording is at 3.
const MAX_NESTING: usize = 8;

#[derive(Default)]
pub(super) struct Part {
    pub meta: Meta,
    pub libraries: Vec<Library>,
    pub strings: Vec<String>,
    pub tables: HashMap<String, Table>,
    /// The names and ids of a thread and its process.
    pub names: HashMap<String, String>,
    pub shared: Option<Box<Part>>,
    pub threads: Vec<Part>,
    pub processes: Vec<Part>,
}

/// Times are in milliseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Meta {
    pub interval: Option<Number>,
    pub start_time: Option<Number>,
    pub categories: Option<Vec<Category>>,
}

#[derive(Deserialize)]
pub(super) struct Category {
    pub name: String,
}

impl Part {
    pub fn read(json: &mut Json, depth: usize) -> Result<Self, ReadError> {
        if depth > MAX_NESTING {
            return Err(json.invalid_here("its processes nest too deeply"));
        }
        let mut part = Self::default();
        let child = |json: &mut Json| Self::read(json, depth + 1);
        json.open(b'{')?;
        while let Some(key) = json.next_key()? {
            match (&*key, json.peek()?) {
                ("meta", _) => part.meta = json.value()?,
                ("libs", Some(b'[')) => part.libraries = json.list()?,
                ("stringArray" | "stringTable", Some(b'[')) => part.strings = json.list()?,
                (
                    "samples" | "stackTable" | "frameTable" | "funcTable" | "resourceTable"
                    | "sources",
                    Some(b'{'),
                ) => _ = part.tables.insert(key, Table::read(json)?),
                ("name" | "processName" | "pid" | "tid", _) => {
                    _ = part.names.insert(key, json.value::<Name>()?.0)
                }
                ("shared", _) => part.shared = Some(child(json)?.into()),
                ("threads", _) => json.for_each(|it| child(it).map(|it| part.threads.push(it)))?,
                ("processes", _) => {
                    json.for_each(|it| child(it).map(|it| part.processes.push(it)))?
                }
                // The old DevTools wrap the profile in a recording.
                ("profile", Some(b'{')) => part.processes.push(child(json)?),
                _ => json.skip()?,
            }
        }
        Ok(part)
    }

    /// This and all the processes in it.
    pub fn all_processes(&self) -> Vec<&Self> {
        let children = self.processes.iter().flat_map(Self::all_processes);
        [self].into_iter().chain(children).collect()
    }

    pub fn name(&self, key: &str) -> Option<&str> {
        self.names
            .get(key)
            .map(String::as_str)
            .filter(|it| !it.is_empty())
    }
}
