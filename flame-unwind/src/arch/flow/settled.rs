//! The frame before each instruction whose rule is decided. A browser has millions, so each takes
//! only a word.

use foldhash::HashMap;

/// An instruction's place in its block of code has so many bits.
const PLACE_BITS: u32 = u8::BITS;
pub(super) const MAX_SETTLED: usize = 1 << (u32::BITS - PLACE_BITS);

pub(super) struct Settled<Frame> {
    /// For each instruction of a block, its position in `frames` above its place.
    blocks: HashMap<u64, Vec<u32>>,
    /// Most instructions share that of the one before.
    frames: Vec<Frame>,
}

impl<Frame: Copy + Eq> Settled<Frame> {
    pub fn new() -> Self {
        Self {
            blocks: HashMap::default(),
            frames: Vec::new(),
        }
    }

    /// `address` must be new.
    pub fn insert(&mut self, address: u64, frame: Frame) {
        if self.frames.last() != Some(&frame) {
            self.frames.push(frame);
        }
        let word = (self.frames.len() as u32 - 1) << PLACE_BITS | u32::from(address as u8);
        let block = self.blocks.entry(address >> PLACE_BITS).or_default();
        block.push(word);
    }

    pub fn get(&self, address: u64) -> Option<Frame> {
        let block = self.blocks.get(&(address >> PLACE_BITS))?;
        let word = block.iter().find(|it| **it as u8 == address as u8)?;
        Some(self.frames[(word >> PLACE_BITS) as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_an_instruction_has_a_frame() {
        let known = [(0x1ff, 'a'), (0x200, 'a'), (0x100, 'b'), (0x2ff, 'a')];
        let mut settled = Settled::new();
        for (address, frame) in known {
            settled.insert(address, frame);
        }
        for address in 0..0x400 {
            let expected = known.iter().find(|it| it.0 == address).map(|it| it.1);
            assert_eq!(settled.get(address), expected);
        }
    }
}
