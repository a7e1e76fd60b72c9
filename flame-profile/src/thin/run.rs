//! Giving the weight of a run of rows to one of them.

use super::Row;

/// Merges the rows at the positions `run`, given a random number from 0 to 1. Returns the position
/// of the row that has the time now, and the most variance that a nanosecond of the run can have.
pub(super) fn merge(rows: &mut [Row], run: &[usize], chance: f64) -> (usize, f64) {
    // Each column has a draw of its own, as waits differ in length. For CPU time the two agree.
    let draw = |weight: fn(&Row) -> f64| {
        let total: f64 = run.iter().map(|&row| weight(&rows[row])).sum();
        let mut left = chance * total;
        let drawn = run.iter().find(|&&row| {
            left -= weight(&rows[row]);
            left < 0.0
        });
        (*drawn.unwrap_or(&run[0]), total)
    };
    let ((counter, samples), (heir, time)) = (draw(|it| it.samples), draw(|it| it.time));
    // Horvitz and Thompson's estimate: the heir's variance stands for that of the whole run.
    let Row {
        time: own,
        variance: earlier,
        ..
    } = rows[heir];
    let grain = if own > 0.0 { time + earlier / own } else { 0.0 };
    for &row in run {
        let row = &mut rows[row];
        (row.samples, row.time, row.variance) = (0.0, 0.0, 0.0);
    }
    rows[counter].samples = samples;
    (rows[heir].time, rows[heir].variance) = (time, time * (grain - own));
    (heir, grain)
}
