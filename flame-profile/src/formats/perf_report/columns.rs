//! The table of a report.

use crate::formats::call_tree::number;

/// What separates cells, unless `-t` chose something else.
const PADDING: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Children,
    Own,
    /// A percentage of no use here, such as `sys`.
    Share,
    Samples,
    Period,
    Command,
    PidAndCommand,
    Symbol,
    Other,
}

impl Column {
    fn titled(title: &str) -> Self {
        match title {
            "Children" => Self::Children,
            "Self" | "Overhead" => Self::Own,
            "sys" | "usr" | "guest sys" | "guest usr" | "Latency" => Self::Share,
            "Samples" => Self::Samples,
            "Period" => Self::Period,
            "Command" => Self::Command,
            "Pid:Command" | "Tid:Command" | "Tgid:Command" => Self::PidAndCommand,
            "Symbol" => Self::Symbol,
            _ => Self::Other,
        }
    }

    fn is_percentage(self) -> bool {
        matches!(self, Self::Children | Self::Own | Self::Share)
    }

    fn is_number(self) -> bool {
        self.is_percentage() || matches!(self, Self::Samples | Self::Period)
    }
}

pub struct Columns {
    columns: Vec<Column>,
    separator: String,
    /// Whether `--hierarchy` put several keys in one column.
    pub is_nested: bool,
}

/// One line of the table.
#[derive(Default)]
pub struct Cells<'a> {
    pub own_percent: f64,
    pub children_percent: Option<f64>,
    pub samples: Option<f64>,
    pub period: Option<f64>,
    pub command: Option<&'a str>,
    pub symbol: Option<&'a str>,
}

impl Columns {
    /// Reads the titles in a comment, without its `#`.
    pub fn parse(comment: &str) -> Option<Self> {
        let after_title = ["Overhead", "Children"]
            .into_iter()
            .find_map(|title| Some(comment.split_once(title)?.1))?;
        let separator = match after_title.chars().next() {
            None | Some(' ') => PADDING.into(),
            Some(mark) if mark.is_alphanumeric() => return None,
            Some(mark) => mark.to_string(),
        };
        let columns: Vec<_> = split(comment, &separator).map(Column::titled).collect();
        let is_table = columns.contains(&Column::Own) && columns.len() > 1;
        is_table.then(|| Self {
            columns,
            separator,
            is_nested: comment.contains(" / "),
        })
    }

    /// The columns of a line that has no titles above it, as under `--quiet`.
    pub fn guess(line: &str) -> Option<Self> {
        let mut cells = split(line, PADDING).peekable();
        number::percentage(cells.next()?)?;
        let mut columns = match cells.next_if(|cell| number::percentage(cell).is_some()) {
            Some(_) => vec![Column::Children, Column::Own],
            None => vec![Column::Own],
        };
        columns.extend((cells.next_if(|it| number::is_digits(it))).map(|_| Column::Samples));
        match cells.position(|cell| symbol(cell).is_some())? {
            0 => {}
            1 => columns.push(Column::Other),
            keys => {
                columns.push(Column::Command);
                columns.resize(columns.len() + keys - 1, Column::Other);
            }
        }
        columns.push(Column::Symbol);
        Some(Self {
            columns,
            separator: PADDING.into(),
            is_nested: false,
        })
    }

    pub fn starts_with_symbol(&self) -> bool {
        self.columns.iter().find(|it| !it.is_number()) == Some(&Column::Symbol)
    }

    /// `None` if `line` is no entry.
    pub fn cells<'a>(&self, line: &'a str) -> Option<Cells<'a>> {
        let texts: Vec<&str> = split(line, &self.separator).collect();
        // `--group` repeats each number for every event. The first event is kept.
        let shares = texts.iter().filter_map(|it| number::percentage(it)).count();
        let titles = self.columns.iter().filter(|it| it.is_percentage()).count();
        let events = shares / titles;
        if events == 0 || texts.len() < 2 {
            return None;
        }
        let mut cells = Cells::default();
        let mut position = 0;
        for column in &self.columns {
            let text = texts.get(position).copied().unwrap_or_default();
            position += if column.is_number() { events } else { 1 };
            match column {
                Column::Children => cells.children_percent = Some(number::percentage(text)?),
                Column::Own => cells.own_percent = number::percentage(text)?,
                Column::Samples => cells.samples = Some(number::digits(text)?),
                Column::Period => cells.period = Some(number::digits(text)?),
                Column::Command => cells.command = Some(text),
                Column::PidAndCommand => cells.command = text.split_once(':').map(|it| it.1),
                Column::Symbol => cells.symbol = texts.iter().find_map(|it| symbol(it)),
                Column::Share | Column::Other => {}
            }
        }
        Some(cells)
    }
}

fn split<'a>(line: &'a str, separator: &str) -> impl Iterator<Item = &'a str> {
    let cells = line.split(separator).map(str::trim);
    cells.filter(|cell| !cell.is_empty())
}

/// The name after the privilege level in `[k] name`, or in the `B [.] name` of `--verbose`.
fn symbol(cell: &str) -> Option<&str> {
    let (before, name) = cell.split_once("] ")?;
    let levels = ["[.", "[k", "[g", "[u", "[H"];
    levels.iter().any(|it| before.ends_with(it)).then_some(name)
}
