//! Walking through and naming a file in the process that wants to know, with no helper.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flame_unwind::Identity;
use flame_unwind::arch::rule::Rule;
use flame_unwind::table::{self, OnDemand};
use flame_unwind::walk::{FileOffset, find_rule};
use foldhash::HashMap;

use crate::debug_file::{debug_file_paths, describes};
use crate::image::Image;
use crate::names::{Location, Symbolizer};

/// An executable or library.
pub struct Binary {
    /// Its bytes.
    pub image: Image,
    /// What finds its debug file.
    pub identity: Identity,
    path: PathBuf,
    table: Option<Vec<u32>>,
    /// Without a table, the rules that have been worked out.
    rules: HashMap<FileOffset, Option<Rule>>,
    analysis: OnDemand,
}

/// Opening a pipe would wait, and opening a device may act on it.
pub fn open_regular(path: &Path) -> Option<File> {
    let is_regular = path.is_absolute() && fs::metadata(path).ok()?.is_file();
    is_regular.then(|| File::open(path).ok())?
}

impl Binary {
    /// `None` unless `path` is a regular ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        Self::of(open_regular(path)?, path)
    }

    /// The same for a file that is open, and whose debug file may be near `path`.
    pub fn of(file: File, path: &Path) -> Option<Self> {
        let image = Image::map(file).ok()?;
        Some(Self {
            identity: image.elf().ok()?.identity(),
            image,
            path: path.into(),
            table: None,
            rules: HashMap::default(),
            analysis: OnDemand::default(),
        })
    }

    /// Works out all rules now, so that no walk waits for one.
    pub fn with_table(mut self) -> Self {
        self.table = self.image.elf().and_then(|elf| table::build(&elf)).ok();
        self.image.release_pages();
        self
    }

    /// `None` where nothing describes the code.
    pub fn rule_at(&mut self, offset: FileOffset) -> Option<Rule> {
        if let Some(table) = &self.table {
            return find_rule(&table[..], offset);
        }
        let work_out = || self.analysis.rule_at(&self.image.elf().ok()?, offset);
        *self.rules.entry(offset).or_insert_with(work_out)
    }

    /// One location for each of `offsets`, without source lines. The debug file may also be one of
    /// `other_debug_files`.
    pub fn locate(&self, offsets: &[FileOffset], other_debug_files: &[PathBuf]) -> Vec<Location> {
        let usual = debug_file_paths(&self.identity, &self.path);
        let paths = usual.iter().chain(other_debug_files);
        let mut candidates = (paths.filter(|it| **it != self.path))
            .filter_map(|path| Image::map(open_regular(path)?).ok());
        let debug_file = candidates.find(|it| {
            matches!((it.elf(), self.image.elf()), (Ok(debug), Ok(own)) if describes(&debug, &own))
        });
        let mut symbolizer = Symbolizer::new(self.image.clone(), debug_file, false);
        symbolizer.locate(offsets, &mut OnDemand::default(), &mut |_| None)
    }
}
