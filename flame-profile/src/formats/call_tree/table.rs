//! Call trees that are saved as tables, with any usual separator and any order of columns.

use std::io::{self, Cursor, Read, SeekFrom};

use super::{indentation, lines, number, unexpected};
use crate::formats::malformed::Malformed;
use crate::formats::{Head, Loaded, ReadError, ReadOptions, input};
use crate::{Metric, Profile};

const SEPARATORS: [char; 4] = ['\t', ',', ';', '|'];
/// How many lines of titles and messages may come before the header, for detection.
const MOST_BANNER_LINES: usize = 200;

/// A reader of one tool's table.
pub trait Table: Sized {
    /// What a row holds.
    const ROW: &str;
    /// How to save a table that can be read.
    const ADVICE: &str;

    fn is_header(header: &Header) -> bool;

    /// `None` if the table has no column of weights.
    fn new(header: &Header) -> Option<Self>;

    /// Asked once, at the first row.
    fn metrics(&mut self, first: &Row) -> Result<Vec<Metric>, ReadError>;

    fn row(
        &mut self,
        row: &Row,
        profile: &mut Profile,
        options: &ReadOptions,
    ) -> Result<(), ReadError>;

    /// Ends the tree. Another may follow.
    fn end(&mut self, _profile: &mut Profile) {}

    /// Whether the last column is [`milliseconds`], which the tool's own scripts fold by.
    fn folds_by_last_metric(&self) -> bool {
        false
    }
}

/// A column that repeats the time in milliseconds.
pub fn milliseconds() -> Metric {
    Metric {
        name: "milliseconds".into(),
        unit: crate::Unit::Other("ms".into()),
    }
}

/// The names of the columns, in lower case and without spaces, underscores or quotes.
pub struct Header {
    names: Vec<String>,
}

impl Header {
    /// The position of the first of `names` that is a column.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        let position = |name: &&str| self.names.iter().position(|known| known == name);
        names.iter().find_map(position)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    fn parse<T: Table>(line: &str) -> Option<(Self, Splitter)> {
        // A folded stack, whose frames may be called anything.
        if (line.rsplit_once(' ')).is_some_and(|(_, last)| number::decimal(last).is_some()) {
            return None;
        }
        let mut present = SEPARATORS.into_iter().filter(|&mark| line.contains(mark));
        present.find_map(|separator| {
            let is_kept = |it: &char| !it.is_whitespace() && !matches!(it, '"' | '_');
            let simplified = |cell: &str| {
                let kept: String = cell.chars().filter(is_kept).collect();
                kept.to_lowercase()
            };
            // A splitter is costly to make, so it waits until the line looks right.
            let names = line.split(separator).map(simplified).collect();
            T::is_header(&Self { names }).then_some(())?;
            let mut splitter = Splitter::new(separator);
            let cells = splitter.split(line.trim_start_matches(' ')).ok()?;
            let names = cells.iter().map(simplified).collect();
            Some((Self { names }, splitter))
        })
    }
}

/// One line of a table.
pub struct Row<'a> {
    pub number: u64,
    line: &'a str,
    cells: &'a csv::StringRecord,
    /// Whether empty cells at the end were trimmed away with the line's white space.
    has_tabs: bool,
    advice: &'static str,
}

impl Row<'_> {
    /// A cell without the white space around it.
    pub fn cell(&self, column: usize) -> Result<&str, ReadError> {
        match self.cells.get(column) {
            Some(cell) => Ok(cell.trim()),
            None if self.has_tabs => Ok(""),
            None => Err(self.unexpected(&format!("{} columns or more", column + 1), self.line)),
        }
    }

    /// A cell that the table need not have.
    pub fn optional(&self, column: Option<usize>) -> &str {
        let cell = column.and_then(|column| self.cells.get(column));
        cell.map_or("", str::trim)
    }

    /// A cell as `parse` reads it. `expected` says what it should hold.
    pub fn parse<V>(
        &self,
        column: usize,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<V>,
    ) -> Result<V, ReadError> {
        let cell = self.cell(column)?;
        parse(cell).ok_or_else(|| self.unexpected(expected, cell))
    }

    /// The spaces before a cell's text, which may be inside or outside its quotes.
    pub fn indentation(&self, column: usize) -> usize {
        let outside = if column == 0 { self.line } else { "" };
        indentation(outside) + indentation(self.cells.get(column).unwrap_or_default())
    }

    fn unexpected(&self, expected: &str, found: &str) -> ReadError {
        unexpected(self.number, expected, found, self.advice)
    }
}

/// Splits one line at a time, so that a stray quote cannot swallow the lines after it.
struct Splitter {
    separator: char,
    reader: csv::Reader<Cursor<Vec<u8>>>,
    cells: csv::StringRecord,
}

impl Splitter {
    fn new(separator: char) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator as u8);
        builder.has_headers(false).flexible(true);
        Self {
            separator,
            reader: builder.from_reader(Cursor::default()),
            cells: csv::StringRecord::new(),
        }
    }

    fn split(&mut self, line: &str) -> io::Result<&csv::StringRecord> {
        let buffer = self.reader.get_mut().get_mut();
        buffer.clear();
        buffer.extend_from_slice(line.as_bytes());
        (self.reader).seek_raw(SeekFrom::Start(0), csv::Position::new())?;
        self.reader.read_record(&mut self.cells)?;
        Ok(&self.cells)
    }
}

pub fn detect<T: Table>(head: &Head) -> bool {
    (lines(head).take(MOST_BANNER_LINES))
        .any(|line| line.len() < 1 << 16 && Header::parse::<T>(line).is_some())
}

pub fn read<T: Table>(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut layout: Option<(T, Splitter, String)> = None;
    let mut profile: Option<Profile> = None;
    let mut malformed = Malformed::new(T::ROW);
    let mut has_text = false;
    let mut width = 0;

    let lines = input::for_each_line(input, |number, line| {
        has_text |= !line.is_empty();
        let Some((table, splitter, header_line)) = &mut layout else {
            if let Some((header, splitter)) = Header::parse::<T>(line) {
                width = header.names.len();
                let lacking = || unexpected(number, "a column of self weights", line, T::ADVICE);
                layout = Some((T::new(&header).ok_or_else(lacking)?, splitter, line.into()));
            }
            return Ok(());
        };
        if line == header_line {
            profile.iter_mut().for_each(|profile| table.end(profile));
            return Ok(());
        }
        let has_tabs = splitter.separator == '\t';
        let cells = splitter.split(line.trim_start_matches(' '))?;
        match cells.iter().filter(|cell| !cell.trim().is_empty()).count() {
            0 => return Ok(()),
            // A message. If it took the place of a caller, the next row skips a level.
            1 if cells.len() == 1 && !(has_tabs && line.starts_with(' ')) => {
                malformed.skip(number, line);
                return Ok(());
            }
            _ => {}
        }
        let row = Row {
            number,
            line,
            cells,
            has_tabs,
            advice: T::ADVICE,
        };
        // A separator in a name that has lost its quotes would shift the numbers.
        if cells.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            return Err(row.unexpected(&format!("{width} columns"), line));
        }
        let profile = match &mut profile {
            Some(profile) => profile,
            none => none.insert(options.profile(table.metrics(&row)?)),
        };
        table.row(&row, profile, options)
    })?;
    malformed.refuse_most_of(lines)?;

    let Some((mut table, ..)) = layout else {
        return Err(if has_text {
            ReadError::Broken {
                cause: "no line names the columns of a call tree".into(),
                advice: T::ADVICE,
            }
        } else {
            ReadError::Empty
        });
    };
    let mut profile = profile.unwrap_or_else(Profile::cpu);
    table.end(&mut profile);
    profile.tell_namesakes_apart();
    let mut loaded = malformed.finish(profile)?;
    if table.folds_by_last_metric() {
        loaded.folding_metric = loaded.profile.metrics().len() - 1;
    }
    Ok(loaded)
}
