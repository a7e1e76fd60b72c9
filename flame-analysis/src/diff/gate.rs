//! Whether anything grew by more than is allowed.

use super::{Change, Comparison};

/// Keeps growth of exactly the limit from failing through a rounding error.
const MARGIN: f64 = 1e-12;

/// Growth that is over the limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    /// A function, or a service that grew as a whole.
    pub name: String,
    /// In the comparison's basis.
    pub growth: f64,
}

impl Comparison {
    /// The largest real growth, if it is over `share` of the total before: a function's own or with
    /// its callees. `changes` are this comparison's. Without sample counts, any growth that did not
    /// just move is real.
    pub fn over(&self, share: f64, changes: &[Change]) -> Option<Excess> {
        let own = (changes.iter())
            .filter(|it| it.is_real())
            .map(|it| (&it.function, it.delta() - it.echo));
        let limit = self.totals()[0] * share + MARGIN;
        let largest = |growths: &mut dyn Iterator<Item = (&String, f64)>| {
            let (name, growth) = growths.max_by(|a, b| a.1.total_cmp(&b.1))?;
            (growth > limit).then(|| Excess {
                name: name.clone(),
                growth,
            })
        };
        let [calls, services] = [&self.judgement.growths, &self.judgement.service_growths]
            .map(|all| all.iter().map(|(name, growth)| (name, *growth)));
        largest(&mut calls.chain(own)).or_else(|| largest(&mut { services }))
    }
}
