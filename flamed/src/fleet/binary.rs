//! ClickHouse's RowBinary: little-endian numbers, and strings and arrays after their length.
//!
//! The clickhouse crate cannot send a table with a query, which `Server::each_among` needs for its
//! speed, and supports no server as old as Debian's.

use std::io::{self, BufRead, Read};

/// A value as a column holds it.
pub trait ToRowBinary {
    fn put(&self, row: &mut Vec<u8>);
}

/// The reverse of [`ToRowBinary`].
pub trait FromRowBinary: Sized {
    fn take(rows: &mut impl BufRead) -> io::Result<Self>;
}

macro_rules! numbers {
    ($($number:ty)+) => {$(
        impl ToRowBinary for $number {
            fn put(&self, row: &mut Vec<u8>) {
                row.extend(self.to_le_bytes());
            }
        }

        impl FromRowBinary for $number {
            fn take(rows: &mut impl BufRead) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                rows.read_exact(&mut bytes)?;
                Ok(Self::from_le_bytes(bytes))
            }
        }
    )+};
}
numbers!(u8 u32 u64 i64);

impl ToRowBinary for &str {
    fn put(&self, row: &mut Vec<u8>) {
        prost::encoding::encode_varint(self.len() as u64, row);
        row.extend(self.as_bytes());
    }
}

impl<T: ToRowBinary> ToRowBinary for Vec<T> {
    fn put(&self, row: &mut Vec<u8>) {
        prost::encoding::encode_varint(self.len() as u64, row);
        self.iter().for_each(|item| item.put(row));
    }
}

impl FromRowBinary for String {
    fn take(rows: &mut impl BufRead) -> io::Result<Self> {
        let (length, mut bytes) = (length(rows)?, Vec::new());
        if Read::take(rows, length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self::from_utf8_lossy(&bytes).into())
    }
}

impl<T: FromRowBinary> FromRowBinary for Vec<T> {
    fn take(rows: &mut impl BufRead) -> io::Result<Self> {
        (0..length(rows)?).map(|_| T::take(rows)).collect()
    }
}

macro_rules! tuples {
    ($(($($item:ident)+))+) => {$(
        impl<$($item: ToRowBinary),+> ToRowBinary for ($($item,)+) {
            fn put(&self, row: &mut Vec<u8>) {
                #[allow(non_snake_case, reason = "each is named after its type")]
                let ($($item,)+) = self;
                $($item.put(row);)+
            }
        }

        impl<$($item: FromRowBinary),+> FromRowBinary for ($($item,)+) {
            fn take(rows: &mut impl BufRead) -> io::Result<Self> {
                Ok(($($item::take(rows)?,)+))
            }
        }
    )+};
}
tuples!((A B) (A B C) (A B C D) (A B C D E));

fn length(rows: &mut impl BufRead) -> io::Result<u64> {
    let mut length = 0;
    for shift in (0..64).step_by(7) {
        let byte = <u8 as FromRowBinary>::take(rows)?;
        length |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(length);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_read_back_whole_or_not_at_all() {
        let (long, mut row) = ("é".repeat(100), Vec::new());
        (7u32, vec![vec![-1i64], vec![]], &*long).put(&mut row);
        type Row = (u32, Vec<Vec<i64>>, String);
        let read = |mut bytes: &[u8]| <Row as FromRowBinary>::take(&mut bytes).ok();
        assert_eq!(read(&row), Some((7, vec![vec![-1], vec![]], long)));
        assert!((0..row.len()).all(|end| read(&row[..end]).is_none()));
    }
}
