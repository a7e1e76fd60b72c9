//! The frames that each location of a pprof file stands for.

use foldhash::HashMap;
use regex::Regex;

use super::{FINGERPRINT_TAG, FOLDER_TAG, INLINED_TAG, KIND_TAGS, broken, message};
use crate::formats::ReadError;
use crate::{Frame, FrameId, FrameKind, NameId, Profile};

/// By location id, outermost first.
pub(super) type Locations = HashMap<u64, Vec<FrameId>>;

struct Module {
    name: NameId,
    build: NameId,
    kind: FrameKind,
    /// An address minus its file offset.
    bias: u64,
}

struct Function {
    name: NameId,
    file: NameId,
    folder: NameId,
    start_line: u32,
    kind: Option<FrameKind>,
    inlined: bool,
    fingerprint: u32,
}

pub(super) fn of(file: &message::Profile, profile: &mut Profile) -> Result<Locations, ReadError> {
    let mut modules = HashMap::default();
    for mapping in &file.mappings {
        modules.insert(mapping.id, module(file, mapping, profile)?);
    }
    let mut functions = HashMap::default();
    for entry in &file.functions {
        functions.insert(entry.id, function(file, entry, profile)?);
    }
    let mut locations = Locations::default();
    for location in &file.locations {
        // Go's own reader also takes a missing mapping as none.
        let module = modules.get(&location.mapping);
        let unnamed = |profile: &mut Profile| {
            let name = match module.map(|it| (profile.name(it.name), it.bias)) {
                Some((name, bias)) if !name.is_empty() => {
                    let name = name.trim_matches(['[', ']']);
                    format!("[{name}+{:#x}]", location.address.wrapping_sub(bias))
                }
                _ => format!("[unknown <{:x}>]", location.address),
            };
            profile.intern_name(&name)
        };
        let base = Frame {
            module: module.map_or(NameId::EMPTY, |it| it.name),
            build: module.map_or(NameId::EMPTY, |it| it.build),
            ..Frame::new(
                NameId::EMPTY,
                module.map_or(FrameKind::Native, |it| it.kind),
            )
        };
        let mut frames = Vec::new();
        for line in location
            .lines
            .iter()
            .rev()
            .filter(|line| line.function != 0)
        {
            let function = (functions.get(&line.function))
                .ok_or_else(|| broken(format_args!("function {} is missing", line.function)))?;
            let frame = Frame {
                function: match function.name {
                    NameId::EMPTY => unnamed(profile),
                    name => name,
                },
                file: function.file,
                folder: function.folder,
                start_line: function.start_line,
                fingerprint: function.fingerprint,
                line: line.line.try_into().unwrap_or(0),
                kind: function.kind.unwrap_or(base.kind),
                inlined: function.inlined || !frames.is_empty(),
                ..base
            };
            frames.push(profile.intern_frame(frame));
        }
        if frames.is_empty() {
            let function = unnamed(profile);
            frames.push(profile.intern_frame(Frame { function, ..base }));
        }
        if locations.insert(location.id, frames).is_some() {
            return Err(broken(format_args!(
                "two locations have the id {}",
                location.id
            )));
        }
    }
    Ok(locations)
}

fn module(
    file: &message::Profile,
    mapping: &message::Mapping,
    profile: &mut Profile,
) -> Result<Module, ReadError> {
    let path = file.text(mapping.path)?;
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_kernel =
        name.starts_with("[kernel") || name.starts_with("vmlinux") || name.ends_with(".ko");
    Ok(Module {
        name: profile.intern_name(name),
        build: profile.intern_name(&file.text(mapping.build)?),
        kind: if is_kernel {
            FrameKind::Kernel
        } else {
            FrameKind::Native
        },
        bias: mapping.start.wrapping_sub(mapping.file_offset),
    })
}

fn function(
    file: &message::Profile,
    entry: &message::Function,
    profile: &mut Profile,
) -> Result<Function, ReadError> {
    let (name, system_name) = (file.text(entry.name)?, file.text(entry.system_name)?);
    let tags = system_name.strip_prefix(&*name).unwrap_or_default();
    let path = file.text(entry.file)?;
    let (tags, [folder, file]) = match tags.strip_prefix(FOLDER_TAG) {
        Some(tags) => (tags, profile.intern_path(&path)),
        None => (tags, [NameId::EMPTY, profile.intern_name(&path)]),
    };
    let (digits, tags) = (tags
        .strip_prefix(FINGERPRINT_TAG)
        .and_then(|it| it.split_at_checked(8)))
    .unwrap_or(("", tags));
    let kind_tag = tags.strip_suffix(INLINED_TAG).unwrap_or(tags);
    Ok(Function {
        name: profile.intern_name(if name.is_empty() { &system_name } else { &name }),
        file,
        folder,
        start_line: entry.start_line.try_into().unwrap_or(0),
        kind: (KIND_TAGS.iter()).find_map(|(kind, tag)| (*tag == kind_tag).then_some(*kind)),
        inlined: kind_tag != tags,
        fingerprint: u32::from_str_radix(digits, 16).unwrap_or(0),
    })
}

/// Whether we wrote the file.
pub(super) fn are_ours(file: &message::Profile) -> bool {
    let name = file.functions.first().map(|it| file.text(it.system_name));
    let name = name.and_then(Result::ok).unwrap_or_default();
    (KIND_TAGS.iter()).any(|(_, tag)| name.trim_end_matches(INLINED_TAG).ends_with(tag))
}

/// By frame: whether the file asks to drop it with all that it calls, such as an allocator's
/// insides. A pattern that does not compile drops nothing.
pub(super) fn dropped(file: &message::Profile, profile: &Profile) -> Result<Vec<bool>, ReadError> {
    let pattern = |index| -> Result<_, ReadError> {
        let text = Some(file.text(index)?).filter(|text| !text.is_empty());
        Ok(text.and_then(|text| Regex::new(&format!("^(?:{text})$")).ok()))
    };
    let (drop, keep) = (pattern(file.drop_frames)?, pattern(file.keep_frames)?);
    let matches = |pattern: &Option<Regex>, frame: &Frame| {
        (pattern.as_ref()).is_some_and(|it| it.is_match(profile.name(frame.function)))
    };
    let frames = profile.frame_table();
    Ok(frames
        .map(|it| matches(&drop, it) && !matches(&keep, it))
        .collect())
}
