//! Colours.

use std::fmt;

use crate::FrameKind;

#[derive(Clone, Copy)]
pub(super) struct Color([u8; 3]);

pub(super) const UNCHANGED: Color = Color([0xe3, 0xe5, 0xe8]);

impl Color {
    fn towards(self, other: Self, amount: f64) -> Self {
        Self(std::array::from_fn(|channel| {
            let (from, to) = (f64::from(self.0[channel]), f64::from(other.0[channel]));
            (from + (to - from) * amount).round() as u8
        }))
    }
}

impl fmt::Display for Color {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(formatter, "#{red:02x}{green:02x}{blue:02x}")
    }
}

/// The hue tells the kind of code; `shade`, from 0 to 1, tells neighbours apart.
pub(super) fn of_kind(kind: FrameKind, shade: f64) -> Color {
    let (from, to) = match kind {
        FrameKind::Native => ([0xfd, 0xd9, 0x8c], [0xf7, 0x9a, 0x62]),
        FrameKind::Kernel => ([0xb4, 0xd6, 0xf7], [0x7d, 0xaf, 0xea]),
        FrameKind::Jit => ([0xb2, 0xe8, 0xcf], [0x6c, 0xcb, 0xa8]),
        FrameKind::Interpreted => ([0xe6, 0xcd, 0xf6], [0xc7, 0xa2, 0xe8]),
        FrameKind::Marker => ([0xdd, 0xe1, 0xe6], [0xc9, 0xcf, 0xd7]),
    };
    Color(from).towards(Color(to), shade)
}

/// A shade that follows from the name alone, so that a function looks alike in every picture.
pub(super) fn shade_of(name: &str) -> f64 {
    let hash = name.bytes().fold(0_u32, |hash, byte| {
        (hash.rotate_left(7) ^ u32::from(byte)).wrapping_mul(0x9e37_79b1)
    });
    f64::from(hash) / f64::from(u32::MAX)
}

/// Orange for growth and blue for a fall, which red-green colour blindness leaves distinct.
/// `change` is from -1 to 1.
pub(super) fn of_change(change: f64) -> Color {
    let (faint, full) = if change > 0.0 {
        ([0xfe, 0xdf, 0xb8], [0xf5, 0x7c, 0x2f])
    } else {
        ([0xc6, 0xe0, 0xfa], [0x55, 0x9f, 0xe8])
    };
    Color(faint).towards(Color(full), change.abs().sqrt())
}
