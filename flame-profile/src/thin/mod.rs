//! Making many rows few, without favouring any stack.
//!
//! The light rows of one process that end in one function are put in the order of the call tree and
//! cut into runs. One row of each run, drawn in proportion to its weight, takes the whole run's. So
//! totals and self weights stay exact, and the sum of any other set of rows is right on average.
//! Its error is the rows' own variances added up, or less, and thinned rows can be thinned again.

mod order;
mod profile;
mod run;

pub use crate::model::{Exact, Thinning, VARIANCE};
pub use profile::profile;

use order::Kin;

use crate::{Metric, Unit};

/// The columns of [`Row::values`].
pub fn metrics() -> Vec<Metric> {
    let variance = Metric {
        name: VARIANCE.into(),
        unit: Unit::Other("square nanoseconds".into()),
    };
    vec![Metric::samples(), Metric::time(), variance]
}

/// The weights of one stack under one set of labels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    /// A small number for [`Table::labels`].
    pub labels: u32,
    /// A position in [`Table::stacks`].
    pub stack: u32,
    /// How many samples it stands for.
    pub samples: f64,
    /// In nanoseconds.
    pub time: f64,
    /// An estimate of the variance that thinning has given to the time. Those of rows add up.
    pub variance: f64,
}

impl Row {
    /// One for each of [`metrics`].
    pub fn values(&self) -> [f64; 3] {
        [self.samples, self.time, self.variance]
    }

    /// Whether it has lost all its weight to another row.
    pub fn is_dropped(&self) -> bool {
        self.samples == 0.0 && self.time == 0.0
    }
}

/// What the numbers in rows stand for.
pub struct Table<'a> {
    /// The callers and the innermost frame of each. The first is the empty stack, and callers come
    /// before their callees.
    pub stacks: &'a [(u32, u32)],
    /// By frame.
    pub is_kernel: Vec<bool>,
    /// The keys and values of a label set.
    pub labels: &'a dyn Fn(u32) -> Vec<(&'a str, &'a str)>,
}

/// How far to thin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Up to so many rows stay as they are. Of more, one stays for each function of each process,
    /// and at most twice this many besides.
    pub rows: usize,
    /// If processes have more functions than this in all, self weights become estimates too.
    pub functions: usize,
    /// Whether the weights of each thread with 1/256 of the time stay exact, as a process's do.
    pub keeps_threads: bool,
    /// Whether self weights stay exact for someone who is shown no kernel frames.
    pub keeps_user_leaves: bool,
}

impl Budget {
    /// Keeps all that it can exact, however many functions there are.
    pub const fn of_rows(rows: usize) -> Self {
        Self {
            rows,
            functions: usize::MAX,
            keeps_threads: true,
            keeps_user_leaves: true,
        }
    }
}

/// What [`rows`] did.
pub struct Outcome {
    /// For each row, the position of the one that has its time now.
    pub heirs: Vec<u32>,
    /// Of this pass, and of the earlier ones that it built on.
    pub thinning: Thinning,
}

/// Moves the weight of most light rows to the others, which leaves those [dropped](Row::is_dropped).
///
/// The same rows in the same order give the same result. Rows that may be alike and will be summed,
/// such as those of two minutes, need a different `salt`, or their errors would not cancel.
pub fn rows(rows: &mut [Row], table: &Table<'_>, budget: Budget, salt: u64) -> Outcome {
    let mut outcome = Outcome {
        heirs: (0..rows.len() as u32).collect(),
        thinning: Thinning::default(),
    };
    if rows.len() <= budget.rows {
        return outcome;
    }
    let kin = Kin::of(rows, table, budget);
    let (light, exact) = order::light_rows(rows, table, &kin, budget);
    let mut random = fastrand::Rng::with_seed(seed(rows, salt));
    let mut run = Vec::new();
    for group in light.chunk_by(|a, b| a.group == b.group) {
        let limit = kin.threshold(&rows[group[0].row as usize]);
        let mut rest = group.iter().map(|it| it.row as usize).peekable();
        while let Some(first) = rest.next() {
            let mut time = rows[first].time;
            run.clear();
            run.push(first);
            while let Some(next) = rest.next_if(|&next| time + rows[next].time <= limit) {
                time += rows[next].time;
                run.push(next);
            }
            if run.len() > 1 {
                let (heir, grain) = run::merge(rows, &run, random.f64());
                outcome.thinning.include(Thinning { grain, exact });
                for &row in &run {
                    outcome.heirs[row] = heir as u32;
                }
            }
        }
    }
    outcome
}

/// From the weights alone, as the numbers of stacks and labels depend on what else was read.
fn seed(rows: &[Row], salt: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (rows.iter()).fold(salt, |seed, row| {
        (seed ^ row.time as u64).wrapping_mul(ODD).rotate_left(23)
    })
}
