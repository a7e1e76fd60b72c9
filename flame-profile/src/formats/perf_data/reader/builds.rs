//! Naming addresses for other formats that record a file's path and build id.

use std::path::Path;

use flame_symbols::Binary;
use flame_unwind::walk::FileOffset;
use object::{Object, ObjectSegment};

use super::binary::{build_id_of, in_cache};
use super::header::build_id;
use super::names::names_in_file;

/// The function at each of the ascending `addresses`, which count from the file's first segment.
/// `None` unless the file with the build id `hex` is at `path` or in perf's cache.
pub fn functions_in_build(path: &str, hex: &str, addresses: &[u64]) -> Option<Vec<String>> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let id = build_id(
        &(0..hex.len())
            .step_by(2)
            .map(byte)
            .collect::<Option<Vec<_>>>()?,
    )?;
    let paths = [Path::new(path).into()]
        .into_iter()
        .chain(in_cache(&id, "elf"));
    let binary =
        (paths.filter_map(|it| Binary::open(&it))).find(|it| build_id_of(it) == Some(id))?;

    let file = object::File::parse(binary.image.as_ref()).ok()?;
    let base = file.segments().next()?.address();
    let offset = |address: &u64| {
        let in_file = file.segments().find_map(|segment| {
            let distance = base.checked_add(*address)?.checked_sub(segment.address())?;
            let (start, size) = segment.file_range();
            start.checked_add(distance).filter(|_| distance < size)
        });
        FileOffset(in_file.unwrap_or(*address))
    };
    let names = names_in_file(&binary, &Vec::from_iter(addresses.iter().map(offset)));
    let module = path.rsplit('/').next().unwrap_or(path);
    Some(names.into_iter().map(|name| name.text(module)).collect())
}
