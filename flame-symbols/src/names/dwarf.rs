//! Inlined functions, files and lines, from DWARF in one file or in several.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{DwarfPackage, Reader as _};
use object::Object;
use serde::{Deserialize, Serialize};

use super::debug_sections::{Reader, empty, section};
use super::demangle::demangle;
use super::location::Function;
use crate::debug_file::path_by_build_id;
use crate::image::Image;

type Open<'a> = &'a mut dyn FnMut(&DebugPart) -> Option<File>;

/// More than any part has places.
const MAX_CANDIDATES: usize = 4;

/// A further file with some of a binary's DWARF.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugPart {
    /// Which.
    pub kind: PartKind,
    /// How many of the files that are found for it have been seen already.
    pub seen: usize,
}

/// The binary chooses these paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartKind {
    /// The `.dwp` with all that `-gsplit-dwarf` has left out.
    Package,
    /// The `.dwo` of one source file, where the compiler wrote it.
    Unit(PathBuf),
    /// What `dwz` has moved out of several files, with its build id.
    Shared(PathBuf, Vec<u8>),
}

impl PartKind {
    /// Any of them may be of another build.
    fn candidates(self, open: Open<'_>) -> impl Iterator<Item = Image> {
        let parts = (0..MAX_CANDIDATES).map(move |seen| DebugPart {
            kind: self.clone(),
            seen,
        });
        (parts.map_while(|part| open(&part))).filter_map(|file| Image::map(file).ok())
    }

    /// Where it may be, for the binary at `binary` with its DWARF at `debug_file`.
    pub fn paths(&self, binary: &Path, debug_file: &Path) -> Vec<PathBuf> {
        let beside = |file: &Path, name: &Path| file.parent().unwrap_or(file).join(name);
        match self {
            Self::Package => {
                Vec::from([binary, debug_file].map(|it| it.with_added_extension("dwp")))
            }
            Self::Unit(path) => {
                let names = [Some(&**path), path.file_name().map(Path::new)].into_iter();
                names.flatten().map(|it| beside(binary, it)).collect()
            }
            Self::Shared(path, id) => {
                let by_path = [beside(debug_file, path)].into_iter();
                by_path.chain(path_by_build_id(id)).collect()
            }
        }
    }
}

pub(super) struct Dwarf {
    context: Context<Reader>,
    packages: OnceCell<Vec<DwarfPackage<Reader>>>,
    /// The shared file, if it was not to be had.
    lacks: Option<PartKind>,
}

impl Dwarf {
    /// `None` if the file has none, or it is damaged.
    pub fn load(image: &Image, open: Open<'_>) -> Option<Self> {
        image.elf().ok().filter(|it| it.identity().has_dwarf)?;
        let mut sections = gimli::Dwarf::load(|id| section(image, Some(id.name()))).ok()?;
        let mut lacks = shared_part(image);
        if let Some(shared) = lacks.as_ref().and_then(|it| open_shared(it, open)) {
            (sections.load_sup(|id| section(&shared, Some(id.name())))).ok()?;
            lacks = None;
        }
        Some(Self {
            context: Context::from_dwarf(sections).ok()?,
            packages: OnceCell::new(),
            lacks,
        })
    }

    /// Whether the shared file has come since.
    pub fn is_outdated(&self, open: Open<'_>) -> bool {
        (self.lacks.as_ref()).is_some_and(|it| open_shared(it, open).is_some())
    }

    /// Outermost first. A name that was in a missing file is empty.
    pub fn functions_at(&mut self, address: u64, open: Open<'_>) -> Vec<Function> {
        let frames = self.finish(self.context.find_frames(address), open);
        let unit = self.finish(self.context.find_dwarf_and_unit(address), open);
        let mut functions = Vec::new();
        let Ok(mut frames) = frames else {
            return functions;
        };
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let (path, line) = frame
                .location
                .map(|it| (it.file, it.line))
                .unwrap_or_default();
            functions.push(Function {
                name: demangle(&name.unwrap_or_default()),
                file: path.unwrap_or_default().into(),
                line: line.unwrap_or(0),
                start_line: (unit.zip(frame.dw_die_offset))
                    .and_then(|(unit, entry)| start_line(unit, entry))
                    .unwrap_or(0),
            });
        }
        functions.reverse();
        functions
    }

    fn finish<Lookup: LookupContinuation<Buf = Reader>>(
        &self,
        mut lookup: LookupResult<Lookup>,
        open: Open<'_>,
    ) -> Lookup::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(&load, open).map(Arc::new));
                }
            }
        }
    }

    fn split_unit(
        &self,
        load: &SplitDwarfLoad<Reader>,
        open: Open<'_>,
    ) -> Option<gimli::Dwarf<Reader>> {
        let packages = self.packages.get_or_init(|| {
            let load =
                |image| DwarfPackage::load(|id| section(&image, id.dwo_name()), empty()).ok();
            Vec::from_iter(PartKind::Package.candidates(open).filter_map(load))
        });
        let mut packaged = packages.iter();
        if let Some(unit) = packaged.find_map(|it| it.find_cu(load.dwo_id, &load.parent).ok()?) {
            return Some(unit);
        }
        let folder = load.comp_dir.as_ref().and_then(path_in).unwrap_or_default();
        let path = folder.join(path_in(load.path.as_ref()?)?);
        PartKind::Unit(path).candidates(open).find_map(|image| {
            let mut dwarf = gimli::Dwarf::load(|id| section(&image, id.dwo_name())).ok()?;
            dwarf.make_dwo(&load.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(load.dwo_id)).then_some(dwarf)
        })
    }
}

/// An inlined or cloned function has it in its origin, which is followed within the unit.
fn start_line(unit: gimli::UnitRef<'_, Reader>, entry: gimli::UnitOffset) -> Option<u32> {
    let mut entry = unit.entry(entry).ok()?;
    if let Some(gimli::AttributeValue::UnitRef(origin)) =
        entry.attr_value(gimli::DW_AT_abstract_origin)
    {
        entry = unit.entry(origin).ok()?;
    }
    entry
        .attr_value(gimli::DW_AT_decl_line)?
        .udata_value()?
        .try_into()
        .ok()
}

fn path_in(text: &Reader) -> Option<PathBuf> {
    Some(OsStr::from_bytes(&text.to_slice().ok()?).into())
}

fn shared_part(image: &Image) -> Option<PartKind> {
    if let Ok(Some((path, id))) = image.elf().ok()?.object.gnu_debugaltlink() {
        return Some(PartKind::Shared(OsStr::from_bytes(path).into(), id.into()));
    }
    supplement(image).map(|(path, id)| PartKind::Shared(path, id))
}

/// DWARF 5's form of that link: a version, a flag, the path, and a checksum that both files have.
fn supplement(image: &Image) -> Option<(PathBuf, Vec<u8>)> {
    let mut link = section(image, Some(".debug_sup")).ok()?;
    link.skip(3).ok()?;
    let path = path_in(&link.read_null_terminated_slice().ok()?)?;
    link.skip_leb128().ok()?;
    Some((path, link.to_vec()))
}

fn open_shared(part: &PartKind, open: Open<'_>) -> Option<Image> {
    part.clone().candidates(open).find(|image| {
        let own_id = supplement(image).map(|it| it.1);
        let own_id = own_id.or_else(|| image.elf().ok()?.identity().build_id);
        matches!(part, PartKind::Shared(_, id) if Some(id) == own_id.as_ref())
    })
}
