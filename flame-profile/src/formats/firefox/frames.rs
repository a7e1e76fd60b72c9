//! From the rows of a table of frames, and the tables that they point into, to our frames.

use super::libraries::{Address, Library, Symbols};
use super::part::Part;
use super::table::{Column, Table};
use crate::formats::call_tree::frames;
use crate::{Frame, FrameId, FrameKind, Profile};

/// Gecko starts every stack with it.
const ROOT: &str = "(root)";

/// What a thread's samples point into.
pub(super) struct Tables<'a> {
    process: &'a Part,
    /// The thread, or what all threads share.
    owner: &'a Part,
    strings: &'a [String],
    libraries: &'a [Library],
}

/// A row, with all that it points at.
#[derive(Default)]
struct Described<'a> {
    name: &'a str,
    module: &'a str,
    file: &'a str,
    line: u32,
    is_script: bool,
    /// Of a function that has no name yet.
    address: Option<Address<'a>>,
}

impl<'a> Tables<'a> {
    pub fn of(process: &'a Part, thread: &'a Part) -> Self {
        let shared = process.shared.as_deref();
        let with_strings = shared.filter(|_| thread.strings.is_empty());
        let with_libraries = if thread.libraries.is_empty() {
            process
        } else {
            thread
        };
        Self {
            process,
            owner: shared
                .filter(|it| it.tables.contains_key("stackTable"))
                .unwrap_or(thread),
            strings: &with_strings.unwrap_or(thread).strings,
            libraries: &with_libraries.libraries,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self.owner, other.owner)
    }

    /// Empty if there is none such.
    pub fn column(&self, table: &str, name: &str) -> Column<'a> {
        let mut parts = [self.owner]
            .into_iter()
            .chain(self.process.shared.as_deref());
        let table = parts.find_map(|part| part.tables.get(table));
        table.map_or(Table::NO_COLUMN, |table| table.column(name))
    }

    pub fn category(&self, frame: usize) -> Option<&'a str> {
        let index = self.column("frameTable", "category").index(frame)?;
        Some(&self.process.meta.categories.as_ref()?.get(index)?.name)
    }

    /// The addresses that need names.
    pub fn addresses(&self) -> impl Iterator<Item = Address<'a>> {
        (0..self.frame_count()).filter_map(|row| self.describe(row)?.address)
    }

    /// By row. `None` is no frame of ours.
    pub fn frames(
        &self,
        symbols: &Symbols<'a>,
        profile: &mut Profile,
    ) -> Result<Vec<Option<FrameId>>, String> {
        let frame = |row| {
            let it = (self.describe(row)).ok_or_else(|| format!("frame {row} has no name"))?;
            if it.is_script {
                return Ok(Some(frames::script(profile, it.name, it.file, it.line)));
            }
            let name = (it.address).map_or_else(|| it.name.into(), |it| symbols.function(it));
            let kind = match self.category(row) {
                Some("Kernel") => FrameKind::Kernel,
                _ => FrameKind::Native,
            };
            let frame = Frame {
                module: profile.intern_name(it.module),
                file: profile.intern_name(it.file),
                line: it.line,
                inlined: self.column("frameTable", "inlineDepth").index(row) > Some(0),
                ..Frame::new(profile.intern_name(&name), kind)
            };
            Ok((name != ROOT).then(|| profile.intern_frame(frame)))
        };
        (0..self.frame_count()).map(frame).collect()
    }

    fn frame_count(&self) -> usize {
        let length = |name| self.column("frameTable", name).len();
        length("func").max(length("location"))
    }

    fn string(&self, index: Option<usize>) -> Option<&'a str> {
        self.strings.get(index?).map(String::as_str)
    }

    fn describe(&self, row: usize) -> Option<Described<'a>> {
        let of_frame = |name| self.column("frameTable", name).index(row);
        let Some(function) = of_frame("func") else {
            return Some(self.describe_location(self.string(of_frame("location"))?));
        };
        let of_function = |name| self.column("funcTable", name).index(function);
        let name = self.string(of_function("name"))?;
        let of_resource = || {
            self.column("resourceTable", "lib")
                .index(of_function("resource")?)
        };
        let library = (of_frame("lib").or_else(of_resource)).and_then(|it| self.libraries.get(it));
        let source = || {
            self.column("sources", "filename")
                .index(of_function("source")?)
        };
        let file = self.string(of_function("fileName").or_else(source));
        // samply calls the frames of a JIT scripts too, but has no file for them.
        let is_script = of_function("isJS") == Some(1) && file.is_some();
        let line = if is_script {
            of_function("lineNumber")
        } else {
            of_frame("line")
        };
        let address = of_frame("address").filter(|_| name.starts_with("0x"));
        Some(Described {
            name: if name == "<anonymous>" && is_script {
                ""
            } else {
                name
            },
            module: library.map_or("", Library::name),
            file: file.unwrap_or_default(),
            line: line.unwrap_or(0) as u32,
            is_script,
            address: library.zip(address.map(|it| it as u64)),
        })
    }

    /// Gecko has one text for a frame: an address, `read (in libc.so.6) + 12`, a script, or a label.
    fn describe_location(&self, text: &'a str) -> Described<'a> {
        let address = (text.strip_prefix("0x")).and_then(|it| u64::from_str_radix(it, 16).ok());
        let address = address.and_then(|it| Library::locate(self.libraries, it));
        let symbol = text
            .split_once(" (in ")
            .and_then(|(name, rest)| Some((name, rest.split_once(')')?.0)));
        let (name, module) = symbol.unwrap_or((text, address.map_or("", |it| it.0.name())));
        let native = || Described {
            name,
            module,
            address,
            ..Described::default()
        };
        script(text)
            .filter(|_| symbol.is_none())
            .unwrap_or_else(native)
    }
}

/// Reads `name (url:line:column)[source]`, or the same without the name and its parentheses.
fn script(text: &str) -> Option<Described<'_>> {
    let without_source = text.strip_suffix(']').and_then(|it| it.rsplit_once('['));
    let text = without_source.map_or(text, |(text, _)| text);
    let named = text.strip_suffix(')').and_then(|it| it.split_once(" ("));
    let (name, place) = named.unwrap_or(("", text));
    // A script's top level has a source and no line.
    let whole = without_source
        .filter(|_| place.contains("://"))
        .map(|_| (place, 0));
    let last = frames::split_line_number(place).or(whole)?;
    let (file, line) = frames::split_line_number(last.0).unwrap_or(last);
    // A label may end in an address with a port.
    (named.is_some() || !file.contains(' ')).then(|| Described {
        name,
        file,
        line,
        is_script: true,
        ..Described::default()
    })
}
