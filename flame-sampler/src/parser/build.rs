//! What tells one build of a file from another, alike on every host.

use flame_profile::BUILD_DIGEST_BYTES;
use flame_unwind::Elf;
use ring::digest::{Context, SHA256};

/// Shorter ones tell too little apart, and linkers write none that is longer.
pub(super) const ID_BYTES: std::ops::RangeInclusive<usize> = 8..=64;
/// So much of each end of a file without an id is read.
const END_BYTES: usize = 16 << 20;

/// The GNU build id, or else a digest of Go's or of the content.
pub(super) fn of(elf: &Elf<'_>, content: &[u8]) -> Vec<u8> {
    if let Some(id) = (elf.identity().build_id).filter(|it| ID_BYTES.contains(&it.len())) {
        return id;
    }
    let content = elf.go_build_id().unwrap_or(content);
    let (head, rest) = content.split_at(content.len().min(END_BYTES));
    let mut digest = Context::new(&SHA256);
    digest.update(&(content.len() as u64).to_le_bytes());
    digest.update(head);
    digest.update(&rest[rest.len().saturating_sub(END_BYTES)..]);
    digest.finish().as_ref()[..BUILD_DIGEST_BYTES].into()
}
