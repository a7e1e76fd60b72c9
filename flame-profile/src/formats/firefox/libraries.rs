//! Naming native frames. samply and Gecko save only addresses, and leave the rest to their viewer.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::formats::{Warning, perf_data};
use crate::printable;

const MOST_LISTED: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Library {
    name: Option<String>,
    path: Option<String>,
    /// On Linux, the build id.
    code_id: Option<String>,
    /// Where Gecko found it mapped.
    start: f64,
    end: f64,
    offset: f64,
}

/// A file's name, path and build id.
type File<'a> = [&'a str; 3];

/// An address from the start of a library.
pub(super) type Address<'a> = (&'a Library, u64);

impl Library {
    pub fn name(&self) -> &str {
        let name = self.name.as_deref().filter(|it| !it.is_empty());
        let name = name.unwrap_or("unknown");
        name.rsplit(['/', '\\']).next().unwrap_or(name)
    }

    /// Finds an address of a process in its `libraries`, which Gecko sorts.
    pub fn locate(libraries: &[Self], address: u64) -> Option<Address<'_>> {
        let library = libraries.get(libraries.partition_point(|it| it.end as u64 <= address))?;
        let distance = address.checked_sub(library.start as u64)?;
        Some((library, distance.checked_add(library.offset as u64)?))
    }

    fn file(&self) -> File<'_> {
        let [path, id] = [&self.path, &self.code_id].map(|it| it.as_deref().unwrap_or_default());
        [self.name(), path, id]
    }
}

/// The functions at some addresses.
pub(super) struct Symbols<'a> {
    functions: BTreeMap<(File<'a>, u64), String>,
    missing: BTreeSet<&'a str>,
}

impl<'a> Symbols<'a> {
    /// Reads each library once, if it is here and has the recorded build id.
    pub fn of(addresses: impl Iterator<Item = Address<'a>>) -> Self {
        let mut files: BTreeMap<File, BTreeSet<u64>> = BTreeMap::new();
        for (library, address) in addresses {
            files.entry(library.file()).or_default().insert(address);
        }
        let (mut functions, mut missing) = (BTreeMap::new(), BTreeSet::new());
        for (file @ [name, path, build_id], addresses) in files {
            let addresses = Vec::from_iter(addresses);
            match perf_data::functions_in_build(path, build_id, &addresses) {
                Some(names) => functions.extend(addresses.iter().map(|&it| (file, it)).zip(names)),
                None => _ = missing.insert(name),
            }
        }
        Self { functions, missing }
    }

    pub fn function(&self, (library, address): Address<'a>) -> String {
        let known = self.functions.get(&(library.file(), address)).cloned();
        known.unwrap_or_else(|| {
            format!("[{}+{address:#x}]", library.name().trim_matches(['[', ']']))
        })
    }

    pub fn warning(&self) -> Option<Warning> {
        let mut names = Vec::from_iter(
            self.missing
                .iter()
                .take(MOST_LISTED)
                .map(|it| printable(it)),
        );
        let more = self.missing.len() - names.len();
        names.extend((more > 0).then(|| format!("and {more} more").into()));
        (!names.is_empty()).then(|| {
            Warning::Incomplete(format!(
                "not found here in the recorded build, and so left without names: {}; read the file \
                 where it was recorded, or download it again from the Firefox Profiler",
                names.join(", ")
            ))
        })
    }
}
