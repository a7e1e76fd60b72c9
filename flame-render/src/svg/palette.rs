//! Which colour a function gets.

use super::hues::{
    AQUA, BLUE, BY_WIDTH, GREEN, HOT, INTERPRETED, IO, JIT, KERNEL, MARKER, MEM, NATIVE, ORANGE,
    PURPLE, RED, Role, WAITING, WAITING_IN_KERNEL, YELLOW,
};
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
