//! The steps in which a large answer gives up detail, on copies of one real window.

use super::{
    PROGRAMS,
    cluster::{Shard, shards},
    member::{Member, Stacks, shipped_range},
};
use crate::host::Host;

/// More than an answer holds.
const ROWS: u64 = 520_000;

/// `server` is a single node with some windows, and the daemon of `asked` answers from it.
pub fn check_large_answers(server: &Shard, asked: &Host) {
    let id = server.sql("SELECT id FROM flamed.windows ORDER BY row_count DESC LIMIT 1");
    let window = format!("(SELECT * FROM flamed.windows WHERE id = {id} LIMIT 1)");
    let outlines =
        format!("SELECT arrayJoin(arrayJoin(outlines)) AS o FROM {window} WHERE o > 0 GROUP BY o");
    let distinct = server.sql(&format!("SELECT count() FROM ({outlines})"));
    let copies = ROWS / distinct.parse::<u64>().unwrap() + 1;
    let columns = server.sql("DESCRIBE TABLE flamed.windows");

    // The self weights and the notes of `count` copies, in which `n` is the number of each.
    let answer = |case: &str, count: u64, changes: &[(&str, &str)], roots: &str| {
        let (store, values) = (format!("cityHash64('{case}')"), format!("['{case}']"));
        let own = [
            ("store", &*store),
            ("id", "toUInt64(n)"),
            ("label_keys", "['case']"),
            ("label_values", &values),
        ];
        let names = columns.lines().map(|it| it.split('\t').next().unwrap());
        let changed = |name| own.iter().chain(changes).find(|it| it.0 == name);
        let row = Vec::from_iter(names.map(|name| changed(name).map_or(name, |it| it.1)));
        server.sql(&format!(
            "INSERT INTO flamed.windows SELECT {} FROM {window} ARRAY JOIN range({count}) AS n",
            row.join(", ")
        ));
        let mut collapse = asked.flamectl(&["collapse", "1h", "--fleet", "--group-by", roots]);
        let output = collapse.arg(format!("--label=case={case}")).output();
        let output = output.unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        let mut leaves = Stacks::new();
        for line in str::from_utf8(&output.stdout).unwrap().lines() {
            let (stack, weight) = line.rsplit_once(' ').unwrap();
            let leaf = stack.rsplit(';').next().unwrap();
            *leaves.entry(leaf.into()).or_default() += weight.parse::<u64>().unwrap();
        }
        (leaves, notes)
    };

    let (whole, notes) = answer("whole", 1, &[], "none");
    assert!(whole.len() > 1 && !notes.contains("shortened"), "{notes}");

    let (leaves, notes) = answer("outlines", 1, &[("row_count", "300000")], "none");
    assert_eq!(leaves, whole);
    assert!(notes.contains("shortened"), "{notes}");

    server.sql(&format!(
        "INSERT INTO flamed.stacks SELECT hour, store, id + n, rare, base, frames FROM \
         (SELECT * FROM flamed.stacks FINAL WHERE id IN ({outlines})) ARRAY JOIN range({copies}) AS n"
    ));
    let renumbered = "arrayMap((all, k) -> arrayMap((o, j) -> if(o = 0, o, o + j), all, \
                      arrayResize([k], length(all), k)), outlines, arrayResize([n], length(outlines), n))";
    let (leaves, notes) = answer("leaves", copies, &[("outlines", renumbered)], "none");
    let multiplied = whole.iter().map(|(leaf, it)| (leaf.clone(), it * copies));
    assert_eq!(leaves, Stacks::from_iter(multiplied));
    assert!(notes.contains("totals and self weights"), "{notes}");

    let (leaves, notes) = answer("totals", copies, &[("host", "toString(n)")], "host");
    let total = |leaves: &Stacks| leaves.values().sum::<u64>();
    assert_eq!(total(&leaves), total(&whole) * copies);
    assert!(notes.contains("only the totals"), "{notes}");
}

#[test]
#[ignore = "slow"]
fn each_step_keeps_what_it_says() {
    let Some(host) = Host::new(&PROGRAMS) else {
        return;
    };
    let mut shards = shards::<1>(&host.path(""), "");
    shards[0].start();
    let mut members = [Member::new(&host, "a", "service", &shards)];
    members[0].start();
    members[0].host.wait_for_samples(200);
    shipped_range(&members);
    check_large_answers(&shards[0], &members[0].host);
}
