//! The ranges of colours that the palettes choose from.

use super::Color;

/// What the legend calls a group of functions, if anything, and their colours.
pub(super) type Role = (&'static str, Range);

/// The colours between two others.
#[derive(Clone, Copy)]
pub(super) struct Range {
    from: Color,
    to: Color,
    /// Which of a name's three shades moves each channel.
    follows: [usize; 3],
}

impl Range {
    const fn new(from: [u8; 3], to: [u8; 3]) -> Self {
        Self {
            from: Color(from),
            to: Color(to),
            follows: [0; 3],
        }
    }

    const fn following(self, follows: [usize; 3]) -> Self {
        Self { follows, ..self }
    }

    pub fn at(self, shades: [f64; 3]) -> Color {
        let amounts = self.follows.map(|shade| shades[shade]);
        self.from.towards(self.to, amounts)
    }
}

pub(super) const NATIVE: Range = Range::new([0xfd, 0xd9, 0x8c], [0xf7, 0x9a, 0x62]);
pub(super) const KERNEL: Range = Range::new([0xb4, 0xd6, 0xf7], [0x7d, 0xaf, 0xea]);
pub(super) const JIT: Range = Range::new([0xb2, 0xe8, 0xcf], [0x6c, 0xcb, 0xa8]);
pub(super) const INTERPRETED: Range = Range::new([0xe6, 0xcd, 0xf6], [0xc7, 0xa2, 0xe8]);
pub(super) const MARKER: Range = Range::new([0xdd, 0xe1, 0xe6], [0xc9, 0xcf, 0xd7]);
pub(super) const WAITING: Range = Range::new([0xc3, 0xdf, 0xe0], [0x9f, 0xc8, 0xcc]);
pub(super) const WAITING_IN_KERNEL: Range = Range::new([0x93, 0xb4, 0xc0], [0x7b, 0x9f, 0xb0]);
pub(super) const BY_WIDTH: Range = Range::new([0xff, 0xec, 0xe4], [0xf8, 0x60, 0x58]);

pub(super) const HOT: Range = Range::new([205, 0, 0], [255, 230, 55]).following([2, 0, 1]);
pub(super) const MEM: Range = Range::new([0, 190, 0], [0, 240, 210]).following([0, 1, 0]);
pub(super) const IO: Range = Range::new([80, 80, 190], [140, 140, 245]).following([0, 0, 1]);
pub(super) const BLUE: Range = Range::new([80, 80, 205], [140, 140, 255]);
pub(super) const RED: Range = Range::new([200, 50, 50], [255, 130, 130]);
pub(super) const GREEN: Range = Range::new([50, 200, 50], [110, 255, 110]);
pub(super) const AQUA: Range = Range::new([50, 165, 165], [110, 220, 220]);
pub(super) const YELLOW: Range = Range::new([175, 175, 50], [230, 230, 70]);
pub(super) const PURPLE: Range = Range::new([190, 80, 190], [255, 140, 255]);
pub(super) const ORANGE: Range = Range::new([190, 90, 0], [255, 155, 0]);
