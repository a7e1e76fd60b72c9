use flame_profile::select::{GroupBy, Selection};

use super::*;

/// The first column's name, and the stacks with their processes.
fn read(text: &str) -> (String, Vec<String>) {
    let mut loaded = load(text);
    assert_eq!((loaded.format.name(), &*warnings(&loaded)), ("bcc", ""));
    let mut selection = Selection::default();
    selection.group_by = vec![GroupBy::Comm];
    loaded.profile = selection.apply(&loaded.profile);
    (
        loaded.profile.metrics()[0].shown_name().into(),
        folded(&loaded),
    )
}

#[test]
fn each_tools_stacks_start_at_the_process_and_its_banner_gives_the_unit() {
    let profile = [
        "cron;[Missed User Stack];hash 4",
        "my shop;main;Cart::load(int);read;do_syscall_64;copy_page 3",
    ];
    for (name, column, stacks) in [
        ("profile", "samples", &profile[..]),
        (
            "stackcount",
            "calls",
            &["kernel_read;vfs_read 2", "shop;ksys_read;vfs_read 5"],
        ),
        (
            "offwaketime",
            "offcpu",
            &["shop;read;pipe_read;schedule;--;pipe_write;write;cron 1500"],
        ),
    ] {
        let text = fixture(&format!("bcc/{name}.txt"));
        let stacks = Vec::from_iter(stacks.iter().map(ToString::to_string));
        assert_eq!(read(&text), (column.into(), stacks.clone()));
        assert_eq!(
            read(text.split_once('\n').unwrap().1),
            ("weight".into(), stacks)
        );
    }
}

#[test]
fn the_frequency_in_the_banner_gives_the_time() {
    assert_eq!(
        total(&load(&fixture("bcc/profile.txt")), "time"),
        7.0 * 20_408_163.0
    );
}

#[test]
fn memleak_gives_its_last_report() {
    let report = |bytes| {
        format!(
            "[10:41:07] Top 1 stacks with outstanding allocations:\n\t{bytes} bytes in 5 allocations \
             from stack\n\t\t0x000055d0c0a01205\tgrow+0x6d [shop]\n\t\t1 [<000055d0c0a01080>] main+0x30\n"
        )
    };
    assert_eq!(
        read(&(report(80) + &report(160))),
        ("bytes".into(), vec!["main;grow 160".into()])
    );
}

#[test]
fn a_stack_without_a_value_joins_no_other_and_losses_are_passed_on() {
    let text = fixture("bcc/profile.txt").replace("        3\n", "");
    let loaded = load(&(text + "WARNING: 2 stack traces could not be displayed.\n"));

    assert_eq!(folded(&loaded), ["[Missed User Stack];hash 4"]);
    assert_says(&warnings(&loaded), "a stack with no value");
    assert_says(&warnings(&loaded), "2 stack traces");
}
