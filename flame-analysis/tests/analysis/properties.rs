use flame_analysis::diff::Comparison;
use flame_profile::View;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::made::lines;
use crate::parse;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn swapping_the_sides_negates_a_comparison(before in lines(), after in lines()) {
        let [before, after] = [before, after].map(|lines| parse(&lines.concat()));
        let forwards = Comparison::new(&before, &after, &View::default()).unwrap().changes();
        let backwards = Comparison::new(&after, &before, &View::default()).unwrap().changes();
        for change in forwards {
            let twin = backwards.iter().find(|it| it.function == change.function).unwrap();
            prop_assert!((change.delta() + twin.delta()).abs() < 1e-9);
            prop_assert_eq!(change.is_significant(), twin.is_significant());
        }
    }
}
