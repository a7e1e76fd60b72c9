//! Figures against their targets.

use anyhow::{Result, ensure};

/// What a benchmark has measured so far.
#[derive(Debug, Default)]
pub struct Targets {
    rows: Vec<String>,
    misses: usize,
}

impl Targets {
    /// Notes a figure that misses its target if it is over `limit`.
    pub fn at_most(&mut self, what: &str, figure: f64, limit: f64, unit: &str) {
        let holds = figure <= limit;
        self.misses += usize::from(!holds);
        let outcome = if holds { "holds" } else { "MISSED" };
        self.rows.push(format!(
            "| {what} | {figure:.3}{unit} | {limit:.3}{unit} | {outcome} |"
        ));
    }

    /// Prints them all, and fails if any is missed.
    pub fn pronounce(self) -> Result<()> {
        if self.rows.is_empty() {
            println!("\nNo target applies to what was chosen.");
        } else {
            println!("\n| Target | Measured | At most | |\n|---|--:|--:|---|");
            println!("{}", self.rows.join("\n"));
        }
        ensure!(self.misses == 0, "targets missed: {}", self.misses);
        Ok(())
    }
}
