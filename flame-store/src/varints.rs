//! A packed column of Protocol Buffers varints, decoded as it is read. Queries spend most of their
//! time on these, and most take one byte.

pub fn pack(numbers: impl IntoIterator<Item = impl Into<u64>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for number in numbers {
        push(&mut bytes, number.into());
    }
    bytes
}

pub fn push(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// A number that is cut short is left out.
pub fn unpack(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let mut bytes = bytes.iter();
    std::iter::from_fn(move || {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *bytes.next()?;
            number |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return Some(number);
            }
            shift = shift.wrapping_add(7);
        }
    })
}

pub fn count(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte < 0x80).count()
}
