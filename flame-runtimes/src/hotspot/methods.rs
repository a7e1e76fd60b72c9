//! What a Java method is called.

use super::layout::Offsets;
use super::stream::Stream;
use crate::process::LiveMemory;
use crate::reader::Call;

const HAS_LINES: u8 = 1;
/// Enough for most methods, and for all.
const LINE_TABLE_BYTES: [usize; 2] = [256, 64 << 10];
/// The JVM numbers these classes in the order in which it happens to make them.
const NUMBERED: [&str; 5] = [
    "$$Lambda",
    "$Proxy",
    "GeneratedMethodAccessor",
    "GeneratedConstructorAccessor",
    "GeneratedSerializationConstructorAccessor",
];

/// Libraries put a hash or a random word after these.
const BEFORE_SUFFIX: [&str; 5] = [
    "BySpringCGLIB",
    "ByCGLIB",
    "$ByteBuddy",
    "$HibernateProxy",
    "$MockitoMock",
];

#[derive(Clone, Copy)]
pub(super) struct Methods<'a> {
    pub at: &'a Offsets,
    pub version: u32,
    pub memory: LiveMemory<'a>,
}

impl Methods<'_> {
    /// The method with this `ConstMethod`, at that offset in its bytecode.
    pub fn call(self, constant: u64, bytecode: Option<u32>) -> Option<Call> {
        let Self { at, memory, .. } = self;
        let pool = memory.field(constant, at.constant_pool)?;
        let class = memory.field(pool, at.pool_class)?;
        let class_name = stable(&self.symbol(memory.field(class, at.class_name)?)?);
        let method = self.pooled(pool, memory.field(constant, at.constant_name)?)?;
        let file = match at.pool_file {
            0 => memory.field(class, at.class_file)?,
            offset => memory.field(pool, offset)?,
        };
        // Generated classes have none, or their own name.
        let file = self.pooled(pool, file).filter(|it| it.contains('.'));
        let name = format!("{}.{method}", class_name.replace('/', "."));
        let folder = &class_name[..class_name.rfind('/').map_or(0, |it| it + 1)];
        Some(Call {
            name: file
                .as_ref()
                .map_or(name.clone(), |it| format!("{name} ({it})")),
            file: file.map(|it| format!("{folder}{it}")).unwrap_or_default(),
            line: bytecode.and_then(|it| self.line(constant, it)).unwrap_or(0),
        })
    }

    /// Where a `Method` has what looks like the end of a loop.
    pub fn jumps_back(self, method: u64) -> Vec<u32> {
        let Self { at, memory, .. } = self;
        let bytecode = || {
            let constant: u64 = memory.field(method, at.method_constant)?;
            let length: u16 = memory.field(constant, at.constant_code_bytes)?;
            memory.bytes(
                constant.checked_add(at.constant_bytes.into())?,
                length.into(),
            )
        };
        let jumps_back = |it: &[u8; 2]| matches!(it, [0x99..=0xa7 | 0xc6 | 0xc7, 0xf0..=0xff]);
        let bytecode = bytecode().unwrap_or_default();
        let pairs = (0..).zip(bytecode.array_windows());
        pairs.filter(|it| jumps_back(it.1)).map(|it| it.0).collect()
    }

    /// The table follows the bytecode, which follows the structure.
    fn line(self, constant: u64, bytecode: u32) -> Option<u32> {
        let Self {
            at,
            memory,
            version,
        } = self;
        let code_bytes: u16 = memory.field(constant, at.constant_code_bytes)?;
        let flags: u8 = memory.field(constant, at.constant_flags)?;
        (flags & HAS_LINES != 0 && bytecode < code_bytes.into()).then_some(())?;
        let table = constant.checked_add(u64::from(at.constant_bytes) + u64::from(code_bytes))?;
        // An entry has at most seven bytes, and a bytecode at least one.
        let most = (7 * usize::from(code_bytes)).clamp(LINE_TABLE_BYTES[0], LINE_TABLE_BYTES[1]);
        Stream::new(&memory.bytes_up_to(table, most)?, version).line_at(bytecode)
    }

    fn pooled(self, pool: u64, index: u16) -> Option<String> {
        let slot =
            u64::from(self.at.pool_bytes) + 8 * u64::from(Some(index).filter(|it| *it != 0)?);
        // Until JDK 9 the lowest bit is a flag.
        self.symbol(self.memory.field::<u64>(pool, slot)? & !1)
    }

    fn symbol(self, symbol: u64) -> Option<String> {
        let length: u16 = self.memory.field(symbol, self.at.symbol_length)?;
        let text = symbol.checked_add(self.at.symbol_text.into())?;
        let text = self.memory.bytes(text, length.into())?;
        let text = cesu8::from_java_cesu8(&text).ok()?;
        (!text.is_empty() && !text.contains(char::is_control)).then(|| text.into())
    }
}

/// A class's name without what differs from run to run.
fn stable(class: &str) -> String {
    let mut class = class.split_once("+0x").map_or(class, |it| it.0);
    if let Some(end) = BEFORE_SUFFIX
        .iter()
        .find_map(|it| Some(class.find(it)? + it.len()))
    {
        class = &class[..end];
    }
    // Each class loader's proxies have a package of their own.
    if class.starts_with("jdk/proxy") {
        return "jdk/proxy/$Proxy".into();
    }
    let stem = class.trim_end_matches(|it: char| it.is_ascii_digit());
    let stem = stem.strip_suffix('$').unwrap_or(stem);
    let is_numbered = NUMBERED.iter().any(|it| stem.ends_with(it));
    String::from(if is_numbered { stem } else { class })
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_classes_lose_their_numbers_and_written_ones_keep_them() {
        for (class, name) in [
            ("shop/Cart$$Lambda$12", "shop/Cart$$Lambda"),
            (
                "shop/Cart$$Lambda$12+0x0000000800c03000",
                "shop/Cart$$Lambda",
            ),
            ("shop/Cart$$Lambda+0x00007f5e40000a00", "shop/Cart$$Lambda"),
            ("jdk/proxy2/$Proxy31", "jdk/proxy/$Proxy"),
            (
                "Cart$$EnhancerBySpringCGLIB$$1a2b",
                "Cart$$EnhancerBySpringCGLIB",
            ),
            ("shop/Cart$1", "shop/Cart$1"),
            ("shop/Sha256", "shop/Sha256"),
        ] {
            assert_eq!(super::stable(class), name);
        }
    }
}
