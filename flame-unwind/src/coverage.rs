//! The rules collected so far, function by function.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use crate::Elf;
use crate::arch::rule::Rule;

const LARGE_CODE_BYTES: u64 = 4 << 20;
const HUGE_CODE_BYTES: u64 = 64 << 20;
const MAX_GAP_BYTES_IN_HUGE_CODE: u64 = 1 << 20;
const FUNCTION_ALIGNMENT: u64 = 16;

/// Instructions that follow each other and belong to one function.
#[derive(Clone)]
pub struct Piece {
    /// The file's own.
    pub addresses: Range<u64>,
    /// Where that function starts.
    pub function: u64,
}

impl Piece {
    /// All of a function.
    pub fn whole(addresses: Range<u64>) -> Self {
        Self {
            function: addresses.start,
            addresses,
        }
    }
}

/// Disjoint ranges of addresses, each with its rows.
pub(crate) struct Coverage {
    /// By start address: the end address, and the function's part of `rows`.
    functions: BTreeMap<u64, (u64, Range<usize>)>,
    /// Bytes from the start of the function, and the number of the rule from there on.
    rows: Vec<(u32, u32)>,
    rules: Vec<Rule>,
    rule_numbers: HashMap<Rule, u32>,
}

impl Default for Coverage {
    fn default() -> Self {
        Self {
            functions: BTreeMap::new(),
            rows: Vec::new(),
            rules: vec![Rule::FRAME_POINTER],
            rule_numbers: HashMap::from_iter([(Rule::FRAME_POINTER, 0)]),
        }
    }
}

impl Coverage {
    /// Adds `(address, rule)` rows for `addresses`, unless some of that range has rules already.
    /// Rows outside the range or out of order are dropped.
    pub fn add(&mut self, addresses: Range<u64>, rows: impl IntoIterator<Item = (u64, Rule)>) {
        let is_free = self
            .gap_around(addresses.start)
            .is_some_and(|gap| addresses.end <= gap.end);
        if addresses.is_empty() || !is_free || addresses.end - addresses.start > u32::MAX.into() {
            return;
        }
        let first = self.rows.len();
        let mut earliest = addresses.start;
        for (address, rule) in rows {
            if (earliest..addresses.end).contains(&address) {
                earliest = address;
                let number = self.number_of(rule);
                self.rows.push(((address - addresses.start) as u32, number));
            }
        }
        let function = (addresses.end, first..self.rows.len());
        self.functions.insert(addresses.start, function);
    }

    /// Gives all of `addresses` one rule.
    pub fn add_uniform(&mut self, addresses: Range<u64>, rule: Rule) {
        self.add(addresses.clone(), [(addresses.start, rule)]);
    }

    /// Gives `addresses` one rule, in place of those at the end of a function that they overlap.
    pub fn overrule(&mut self, addresses: Range<u64>, rule: Rule) {
        if let Some((_, (end, _))) = self.functions.range_mut(..addresses.start).next_back() {
            *end = addresses.start.min(*end);
        }
        self.add_uniform(addresses, rule);
    }

    /// The range without rules that holds `address`, or `None` if it has a rule.
    pub fn gap_around(&self, address: u64) -> Option<Range<u64>> {
        let before = self.functions.range(..=address).next_back();
        let start = before.map_or(0, |(_, (end, _))| *end);
        let after = self.functions.range(address..).next();
        (start <= address).then(|| start..after.map_or(u64::MAX, |(start, _)| *start))
    }

    /// The parts of the file's code that have no rules, ascending.
    ///
    /// A large file has padding after most functions, and reading it would bring all of its code into
    /// memory. So there, gaps in which no aligned function can start are left out, unless the file
    /// holds its own C library, whose assembly hides in such gaps.
    ///
    /// So are the long gaps of a huge file such as a browser, which was built to be walked by frame
    /// pointer. Following the part that fits the limit takes seconds, and completes no stack.
    pub fn gaps(&self, elf: &Elf<'_>) -> Vec<Range<u64>> {
        let code_ranges = elf.code_ranges();
        let alignment = match is_read_in_full(elf) {
            true => 1,
            false => FUNCTION_ALIGNMENT,
        };
        let longest =
            match code_bytes(elf) > HUGE_CODE_BYTES && crate::go::Table::find(elf).is_none() {
                true => MAX_GAP_BYTES_IN_HUGE_CODE,
                false => u64::MAX,
            };
        let mut gaps = Vec::new();
        let mut add = |gap: Range<u64>| {
            let aligned = gap.start.checked_next_multiple_of(alignment);
            if aligned.is_some_and(|it| it < gap.end) && gap.end - gap.start <= longest {
                gaps.push(gap);
            }
        };
        for code in code_ranges {
            let before = self.functions.range(..code.start).next_back();
            let mut start = before.map_or(0, |(_, (end, _))| *end).max(code.start);
            for (next, (end, _)) in self.functions.range(code.clone()) {
                add(start..*next);
                start = *end;
            }
            add(start..code.end);
        }
        gaps
    }

    /// Each covered range, ascending, with its `(bytes from its start, rule number)` rows.
    pub fn functions(&self) -> impl Iterator<Item = (Range<u64>, &[(u32, u32)])> {
        self.functions
            .iter()
            .map(|(start, (end, rows))| (*start..*end, &self.rows[rows.clone()]))
    }

    pub fn rule_at(&self, address: u64) -> Option<Rule> {
        let (start, (end, rows)) = self.functions.range(..=address).next_back()?;
        let rows = &self.rows[rows.clone()];
        let reached = rows.partition_point(|row| u64::from(row.0) <= address - start);
        let (_, number) = rows[..reached].last().filter(|_| address < *end)?;
        Some(self.rules[*number as usize])
    }

    pub fn size_in_bytes(&self) -> usize {
        self.functions.len() * size_of::<(u64, u64, Range<usize>)>()
            + size_of_val(&self.rows[..])
            + 2 * size_of_val(&self.rules[..])
    }

    /// The distinct rules, by number.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    fn number_of(&mut self, rule: Rule) -> u32 {
        *self.rule_numbers.entry(rule).or_insert_with(|| {
            self.rules.push(rule);
            self.rules.len() as u32 - 1
        })
    }
}

/// Whether it is small, or holds its own C library.
pub(crate) fn is_read_in_full(elf: &Elf<'_>) -> bool {
    code_bytes(elf) <= LARGE_CODE_BYTES || !elf.has_imports()
}

fn code_bytes(elf: &Elf<'_>) -> u64 {
    elf.code_ranges().iter().map(|it| it.end - it.start).sum()
}
