//! The calls that Maglev has inlined, from what it keeps to rebuild the interpreter's frames.
//!
//! A translation is a list of operations, among them one for each frame. It may take runs of them
//! from the same places in an earlier translation.

use super::code::Code;
use super::positions::varint;
use super::versions::Translations;
use crate::process::LiveMemory;

const SAFEPOINT_HEADER_BYTES: u64 = 16;
const MAX_SAFEPOINTS: u32 = 1 << 16;
/// The first opcodes, whose operands start with the bytecode offset and the function.
const INTERPRETED_FRAMES: u8 = 2;

/// The deoptimization exit of the call that returns to this offset, if it has one.
pub fn exit_of_call(
    memory: LiveMemory<'_>,
    format: &Translations,
    code: &Code,
    return_offset: u32,
) -> Option<Option<u32>> {
    let table = code.start + u64::from(code.size);
    let [count, sizes]: [u32; 2] = memory.field(table, format.safepoint_count)?;
    if sizes & 1 == 0 {
        return Some(None);
    }
    (count <= MAX_SAFEPOINTS).then_some(())?;
    let [registers, offset, exit] = [1, 4, 7].map(|shift| (sizes >> shift & 7) as usize);
    let entry_bytes = 2 * offset + exit + 1 + registers;
    let entries = memory.bytes(table + SAFEPOINT_HEADER_BYTES, count as usize * entry_bytes)?;
    let number = |bytes: &[u8]| (bytes.iter().rev()).fold(0, |all, it| all << 8 | u32::from(*it));
    // The last two are one more than their values, or 0 for none.
    let mut entries = entries.chunks_exact(entry_bytes).map(|entry| {
        let (own, rest) = entry.split_at(offset);
        [own, &rest[..exit], &rest[exit..exit + offset]].map(number)
    });
    let found = entries.find(|[own, _, once_given_up]| {
        *own == return_offset || once_given_up.checked_sub(1) == Some(return_offset)
    });
    Some(found.and_then(|[_, exit, _]| exit.checked_sub(1)))
}

/// Outermost first, the index of each frame's function among the literals, and its bytecode offset.
pub fn frames(
    format: &Translations,
    translations: &[u8],
    start: usize,
) -> Option<Vec<(u32, Option<u32>)>> {
    let mut header = translations.get(start.checked_add(1)?..)?;
    let earlier = match usize::try_from(varint(&mut header)?).ok()? {
        0 => Vec::new(),
        distance => operations(format, &translations[start.checked_sub(distance)?..], &[])?,
    };
    let all = operations(format, &translations[start..], &earlier)?;
    let frames = all.iter().filter(|it| it.opcode < INTERPRETED_FRAMES);
    // The lowest bit is the sign.
    let number = |it: u64| u32::try_from(it >> 1).ok().filter(|_| it & 1 == 0);
    frames
        .map(|it| Some((number(it.operands[1])?, number(it.operands[0]))))
        .collect()
}

#[derive(Clone, Copy)]
struct Operation {
    opcode: u8,
    /// The first two.
    operands: [u64; 2],
}

/// Those of the translation at the start of `bytes`.
fn operations(
    format: &Translations,
    mut bytes: &[u8],
    earlier: &[Operation],
) -> Option<Vec<Operation>> {
    let opcodes = format.operands.len();
    let mut all = Vec::new();
    while let Some(&opcode) = bytes.split_off_first() {
        if opcode.wrapping_sub(format.begin) < 2 && !all.is_empty() {
            break;
        }
        // The last opcode takes a run from the earlier translation. Those past it include the count.
        let run = match usize::from(opcode).checked_sub(opcodes - 1) {
            Some(0) => usize::try_from(varint(&mut bytes)?).ok()?,
            Some(past) => past - 1,
            None => {
                let mut operands = [0; 9];
                let count = format.operands[usize::from(opcode)] - b'0';
                for operand in &mut operands[..count.into()] {
                    *operand = varint(&mut bytes)?;
                }
                let operands = [operands[0], operands[1]];
                all.push(Operation { opcode, operands });
                continue;
            }
        };
        all.extend_from_slice(earlier.get(all.len()..)?.get(..run)?);
    }
    Some(all)
}
