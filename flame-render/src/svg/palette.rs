//! Which colour a function gets.

use super::picture::Key;
use super::text::without_suffix;
use super::{Color, Shading, Style, language};
use flame_profile::FrameKind;
use flame_profile::tree::CallTree;

/// A scheme of colours. All but the first are those of flamegraph.pl and inferno.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Palette {
    /// Native code is orange, the kernel blue, JIT code green and interpreted code purple.
    Kind,
    /// Red to yellow.
    Hot,
    /// Green to turquoise.
    Mem,
    /// Blues.
    Io,
    /// Aqua.
    Wakeup,
    /// Blue, and aqua for the waker's frames, which end in `_[w]`.
    Chain,
    /// Tells Java, inlined code, C++ and the kernel apart.
    Java,
    /// Tells JavaScript, its packages, built-ins, C++ and the kernel apart.
    Js,
    /// Tells Perl, C++ and the kernel apart.
    Perl,
    /// Tells Python's own library and installed packages from the rest.
    Python,
    /// Tells Rust's own library, other Rust and the rest apart.
    Rust,
    /// Shades of red.
    Red,
    /// Shades of green.
    Green,
    /// Shades of blue.
    Blue,
    /// Shades of aqua.
    Aqua,
    /// Shades of yellow.
    Yellow,
    /// Shades of purple.
    Purple,
    /// Shades of orange.
    Orange,
}

impl Palette {
    /// Every palette, by its name on the command line.
    pub const NAMED: &[(&str, Self)] = &[
        ("kind", Self::Kind),
        ("hot", Self::Hot),
        ("mem", Self::Mem),
        ("io", Self::Io),
        ("wakeup", Self::Wakeup),
        ("chain", Self::Chain),
        ("java", Self::Java),
        ("js", Self::Js),
        ("perl", Self::Perl),
        ("python", Self::Python),
        ("rust", Self::Rust),
        ("red", Self::Red),
        ("green", Self::Green),
        ("blue", Self::Blue),
        ("aqua", Self::Aqua),
        ("yellow", Self::Yellow),
        ("purple", Self::Purple),
        ("orange", Self::Orange),
    ];

    fn role(self, name: &str, kind: FrameKind) -> Role {
        match self {
            Self::Kind => match kind {
                FrameKind::Native => ("native", NATIVE),
                FrameKind::Kernel => ("kernel", KERNEL),
                FrameKind::Jit => ("JIT", JIT),
                FrameKind::Interpreted => ("interpreted", INTERPRETED),
                FrameKind::Marker => ("", MARKER),
            },
            Self::Chain if name.ends_with("_[w]") => ("waker", AQUA),
            Self::Chain => ("blocked", BLUE),
            Self::Java => language::java(name),
            Self::Js => language::javascript(name),
            Self::Perl => language::perl(name),
            Self::Python => language::python(name),
            Self::Rust => language::rust(name),
            Self::Hot => ("", HOT),
            Self::Mem => ("", MEM),
            Self::Io => ("", IO),
            Self::Red => ("", RED),
            Self::Green => ("", GREEN),
            Self::Blue => ("", BLUE),
            Self::Aqua | Self::Wakeup => ("", AQUA),
            Self::Yellow => ("", YELLOW),
            Self::Purple => ("", PURPLE),
            Self::Orange => ("", ORANGE),
        }
    }
}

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

    fn at(self, shades: [f64; 3]) -> Color {
        let amounts = self.follows.map(|shade| shades[shade]);
        self.from.towards(self.to, amounts)
    }
}

const NATIVE: Range = Range::new([0xfd, 0xd9, 0x8c], [0xf7, 0x9a, 0x62]);
const KERNEL: Range = Range::new([0xb4, 0xd6, 0xf7], [0x7d, 0xaf, 0xea]);
const JIT: Range = Range::new([0xb2, 0xe8, 0xcf], [0x6c, 0xcb, 0xa8]);
const INTERPRETED: Range = Range::new([0xe6, 0xcd, 0xf6], [0xc7, 0xa2, 0xe8]);
const MARKER: Range = Range::new([0xdd, 0xe1, 0xe6], [0xc9, 0xcf, 0xd7]);
const WAITING: Range = Range::new([0xc3, 0xdf, 0xe0], [0x9f, 0xc8, 0xcc]);
const WAITING_IN_KERNEL: Range = Range::new([0x93, 0xb4, 0xc0], [0x7b, 0x9f, 0xb0]);
const BY_WIDTH: Range = Range::new([0xff, 0xec, 0xe4], [0xf8, 0x60, 0x58]);

const HOT: Range = Range::new([205, 0, 0], [255, 230, 55]).following([2, 0, 1]);
const MEM: Range = Range::new([0, 190, 0], [0, 240, 210]).following([0, 1, 0]);
const IO: Range = Range::new([80, 80, 190], [140, 140, 245]).following([0, 0, 1]);
const BLUE: Range = Range::new([80, 80, 205], [140, 140, 255]);
pub(super) const RED: Range = Range::new([200, 50, 50], [255, 130, 130]);
pub(super) const GREEN: Range = Range::new([50, 200, 50], [110, 255, 110]);
pub(super) const AQUA: Range = Range::new([50, 165, 165], [110, 220, 220]);
pub(super) const YELLOW: Range = Range::new([175, 175, 50], [230, 230, 70]);
pub(super) const PURPLE: Range = Range::new([190, 80, 190], [255, 140, 255]);
pub(super) const ORANGE: Range = Range::new([190, 90, 0], [255, 155, 0]);

/// Colours frames, and keeps track of what the legend has to explain.
pub(super) struct Painter<'a> {
    palette: Palette,
    marks_waiting: bool,
    style: &'a Style,
    roles: Vec<Role>,
}

impl<'a> Painter<'a> {
    pub fn new(palette: Palette, marks_waiting: bool, style: &'a Style) -> Self {
        Self {
            palette,
            marks_waiting,
            style,
            roles: Vec::new(),
        }
    }

    pub fn fill(&mut self, tree: &CallTree, node: usize, share: f64) -> Color {
        let (name, kind) = (tree.name(node), tree.kind(node));
        let shades = match (name, self.style.shading) {
            // Tools put these between the user's and the kernel's stack, and before a waker's.
            ("-", _) => return Color([200; 3]),
            ("--", _) => return Color([160; 3]),
            (_, Shading::Width) => return BY_WIDTH.at([share.sqrt(); 3]),
            (_, Shading::Name) => shades(name.as_bytes(), 0),
            (_, Shading::Seeded(seed)) => shades(name.as_bytes(), seed),
            (_, Shading::Prefix) => shades_by_prefix(name),
        };
        let waits = self.marks_waiting && tree.call(node).waits;
        let role = match (waits, self.style.color_map.get(name)) {
            (true, _) if kind == FrameKind::Kernel => ("waiting, in the kernel", WAITING_IN_KERNEL),
            (true, _) => ("waiting", WAITING),
            (false, Some(color)) => return color,
            (false, None) => self.palette.role(name, kind),
        };
        if !role.0.is_empty() && self.roles.iter().all(|known| known.0 != role.0) {
            self.roles.push(role);
        }
        role.1.at(shades)
    }

    pub fn legend(mut self) -> Vec<Key> {
        self.roles.sort_by_key(|role| role.0.to_ascii_lowercase());
        let keys = self.roles.into_iter().map(|(label, range)| Key {
            label,
            fill: range.at([0.6; 3]),
            outline: None,
        });
        keys.collect()
    }
}

/// Three numbers from 0 to 1, which are the same on every machine and in every release.
fn shades(name: &[u8], seed: u64) -> [f64; 3] {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(ODD);
    let hash = (name.iter()).fold(seed, |hash, &byte| mix(hash, byte.into()));
    let hash = mix(hash, hash >> 29);
    [48, 32, 16].map(|shift| f64::from((hash >> shift) as u16) / f64::from(u16::MAX))
}

/// The first letters set the colour, and the rest only shift it a little.
fn shades_by_prefix(name: &str) -> [f64; 3] {
    let function = name.split_once('`').map_or(name, |(_module, rest)| rest);
    let function = without_suffix(function).as_bytes();
    let [start, whole] = [&function[..function.len().min(3)], function].map(|it| shades(it, 0));
    std::array::from_fn(|index| 0.85 * start[index] + 0.15 * whole[index])
}
