//! A table of numbers: an array for each column, or Gecko's `schema` and rows of `data`.

use foldhash::HashMap;

use crate::formats::ReadError;
use crate::formats::json::{Json, Number};

/// The columns that are kept.
const COLUMNS: [&str; 22] = [
    "address",
    "category",
    "fileName",
    "filename",
    "frame",
    "func",
    "inlineDepth",
    "isJS",
    "lib",
    "line",
    "lineNumber",
    "location",
    "name",
    "prefix",
    "prefixOffset",
    "resource",
    "source",
    "stack",
    "threadCPUDelta",
    "time",
    "timeDeltas",
    "weight",
];
/// Gecko's rows have up to ten cells.
const MAX_CELLS: usize = 16;

/// A cell that holds no number is NaN.
#[derive(Default)]
pub(super) struct Table {
    columns: HashMap<String, Vec<f64>>,
    /// What the column `weight` counts.
    pub weight_type: String,
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a>(&'a [f64]);

impl Table {
    pub const NO_COLUMN: Column<'static> = Column(&[]);

    pub fn read(json: &mut Json) -> Result<Self, ReadError> {
        let mut table = Self::default();
        let mut schema = HashMap::<String, usize>::default();
        let mut cells = [const { Vec::new() }; MAX_CELLS];
        json.open(b'{')?;
        while let Some(key) = json.next_key()? {
            match (&*key, json.peek()?) {
                ("schema", _) => schema = json.value()?,
                ("weightType", Some(b'"')) => table.weight_type = json.value()?,
                ("data", _) => read_rows(json, &mut cells)?,
                (name, Some(b'[')) if COLUMNS.contains(&name) => {
                    let mut column = Vec::new();
                    json.for_each(|json| cell(json).map(|it| column.push(it)))?;
                    table.columns.insert(key, column);
                }
                _ => json.skip()?,
            }
        }
        for (name, position) in schema {
            if let Some(column) = cells
                .get_mut(position)
                .filter(|_| COLUMNS.contains(&&*name))
            {
                table.columns.insert(name, std::mem::take(column));
            }
        }
        Ok(table)
    }

    /// Empty if the table lacks it.
    pub fn column(&self, name: &str) -> Column<'_> {
        self.columns
            .get(name)
            .map_or(Self::NO_COLUMN, |it| Column(it))
    }
}

impl Column<'_> {
    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn number(self, row: usize) -> Option<f64> {
        self.0.get(row).copied().filter(|it| !it.is_nan())
    }

    /// A row of another table. Writers have both null and -1 for none.
    pub fn index(self, row: usize) -> Option<usize> {
        (self.number(row)).and_then(|it| (it >= 0.0).then_some(it as usize))
    }
}

/// A row may leave out its last cells.
fn read_rows(json: &mut Json, columns: &mut [Vec<f64>]) -> Result<(), ReadError> {
    let mut row = 0;
    json.for_each(|json| {
        let mut columns = columns.iter_mut();
        row += 1;
        json.for_each(|json| {
            let value = cell(json)?;
            if let Some(column) = columns.next() {
                column.resize(row - 1, f64::NAN);
                column.push(value);
            }
            Ok(())
        })
    })
}

fn cell(json: &mut Json) -> Result<f64, ReadError> {
    match json.peek()? {
        Some(b'-' | b'0'..=b'9') => Ok(json.value::<Number>()?.0),
        Some(b't' | b'f') => json.value::<bool>().map(f64::from),
        _ => json.skip().map(|()| f64::NAN),
    }
}
