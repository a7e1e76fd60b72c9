//! Many records in one value, column by column. Each column then gets a code of its own, which saves
//! a fifth of the space.

use std::io;

use prost::{Message, bytes::Bytes};

use super::{ShardError, record::Record, value, varints};

/// Before compression. Larger ones are hardly denser, and a reader holds a whole one.
const FULL_BYTES: usize = 768 << 10;

/// It has none of a [`Record`]'s field numbers, so either can stand in a value.
#[derive(Message)]
struct Pack {
    /// With empty columns.
    #[prost(message, repeated, tag = "30")]
    records: Vec<Record>,
    /// For each record, those of its columns.
    #[prost(bytes = "vec", tag = "31")]
    lengths: Vec<u8>,
    /// For each of [`Record::columns`], those of all records.
    #[prost(bytes = "bytes", repeated, tag = "32")]
    columns: Vec<Bytes>,
}

/// The first value of a file of packs that is read from any position.
#[derive(Message)]
struct Index {
    /// Those of each pack's records.
    #[prost(uint64, repeated, tag = "1")]
    counts: Vec<u64>,
}

/// Makes the values of a file.
#[derive(Default)]
pub struct Packer {
    open: Pack,
    columns: Vec<Vec<u8>>,
    bytes: usize,
    values: Vec<io::Result<Vec<u8>>>,
    index: Index,
}

impl Packer {
    pub fn push(&mut self, mut record: Record) {
        self.bytes += record.encoded_len();
        let columns = record.columns().map(std::mem::take);
        self.columns.resize(columns.len(), Vec::new());
        for (all, own) in self.columns.iter_mut().zip(columns) {
            varints::push(&mut self.open.lengths, own.len() as u64);
            all.extend(own);
        }
        self.open.records.push(record);
        if self.bytes >= FULL_BYTES {
            self.close();
        }
    }

    pub fn finish(mut self) -> io::Result<Vec<Vec<u8>>> {
        self.close();
        self.values.into_iter().collect()
    }

    /// For [`records_from`].
    pub fn finish_with_index(mut self) -> io::Result<Vec<Vec<u8>>> {
        self.close();
        self.values.insert(0, value::encode(&self.index));
        self.finish()
    }

    fn close(&mut self) {
        if self.open.records.is_empty() {
            return;
        }
        self.index.counts.push(self.open.records.len() as u64);
        let columns = self.columns.drain(..).map(|column| Pack {
            columns: vec![column.into()],
            ..Pack::default()
        });
        let parts = [std::mem::take(&mut self.open)].into_iter().chain(columns);
        self.values.push(value::encode_in_parts(parts));
        self.bytes = 0;
    }
}

/// The records in these values, each of which is a pack or one record.
pub fn records(
    values: impl Iterator<Item = Result<impl AsRef<[u8]>, ShardError>>,
) -> impl Iterator<Item = Result<Record, ShardError>> {
    values.flat_map(|value| {
        let (records, error) = match value.and_then(|it| unpack(it.as_ref())) {
            Ok(records) => (records, None),
            Err(error) => (Vec::new(), Some(Err(error))),
        };
        records.into_iter().map(Ok).chain(error)
    })
}

/// Those from position `first` on, in values that start with an index. There must be `required`.
pub fn records_from(
    values: Vec<Bytes>,
    first: u64,
    required: u64,
) -> Result<impl Iterator<Item = Result<Record, ShardError>>, ShardError> {
    let Index { counts } = value::decode(values.first().map_or(&[], |it| it))?;
    let held: u64 = counts.iter().sum();
    if held < required {
        return Err(ShardError::lacking(held, required));
    }
    let mut within = first;
    let passed = (counts.iter()).map_while(|it| within.checked_sub(*it).map(|left| within = left));
    let rest = values.into_iter().skip(1 + passed.count()).map(Ok);
    let is_wanted =
        move |(record, place): &(Result<_, _>, u64)| *place >= within || record.is_err();
    Ok(records(rest).zip(0..).filter(is_wanted).map(|it| it.0))
}

fn unpack(value: &[u8]) -> Result<Vec<Record>, ShardError> {
    let bytes = Bytes::from(value::unpack(value)?);
    let mut pack = Pack::decode(bytes.clone()).map_err(ShardError::damaged)?;
    if pack.records.is_empty() {
        return Ok(vec![Record::decode(&*bytes).map_err(ShardError::damaged)?]);
    }
    let mut lengths = varints::unpack(&pack.lengths);
    let mut rest = Vec::from_iter(pack.columns.iter().map(|it| &**it));
    for record in &mut pack.records {
        for (own, all) in record.columns().into_iter().zip(&mut rest) {
            let part = lengths.next().and_then(|it| all.split_off(..it as usize));
            own.extend(part.ok_or_else(|| ShardError::damaged("a column is cut short"))?);
        }
    }
    Ok(pack.records)
}
