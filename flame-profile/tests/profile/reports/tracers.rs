use flame_profile::Metric;

use super::*;

#[test]
fn dtrace_joins_user_and_kernel_stacks_and_tidies_names() {
    let loaded = load(&fixture("dtrace/profile.txt"));
    assert_eq!(
        folded(&loaded),
        [
            "0x7f3a10c2;shop/Cart:::add;shop/Item:::price_[i] 2",
            "shop`main;shop`<shop::Db as shop::Store>::load;libc.so.1`__read;unix`sys_syscall;genunix`copyout 3",
            "shop`main;shop`checkout;shop`Cart::total 7",
        ]
    );
    assert_eq!(warnings(&loaded), "");
}

#[test]
fn dtrace_keeps_the_offsets_of_callers_on_request() {
    let loaded = load_with(&fixture("dtrace/profile.txt"), |it| it.offsets = true);
    assert_eq!(
        folded(&loaded)[1..],
        [
            "shop`main+0x1d;shop`<shop::Db as shop::Store>::load+0x3e;libc.so.1`__read+0xa;unix`sys_syscall+0x17a;genunix`copyout 3",
            "shop`main+0x9;shop`checkout+0x41;shop`Cart::total 7",
        ]
    );
}

#[test]
fn dtrace_keys_are_roots_and_an_empty_stack_counts() {
    assert_eq!(
        folded(&load(&fixture("dtrace/keys.txt"))),
        [
            "812;shop`main 2",
            "[unknown] 40",
            "shop;shop`main;shop`hash 5",
            "shop`main;shop`sleep 4",
            "worker;shop`main;shop`parse 11",
        ]
    );
}

#[test]
fn dtrace_drops_and_a_stack_that_is_cut_short_are_reported() {
    let text = fixture("dtrace/profile.txt");
    let loaded = load(&(text.clone() + "dtrace: 12 drops on CPU 1\n"));
    assert_says(&warnings(&loaded), "12 drops");
    let loaded = load(text.trim_end().trim_end_matches('2'));
    assert_eq!(total(&loaded, "samples"), 10.0);
    assert_says(&warnings(&loaded), "a stack with no value");
}

#[test]
fn a_dtrace_stack_without_a_value_joins_no_other() {
    let stack =
        |module: &str, leaf| format!("\n{0:14}{module}`{leaf}+0x1\n{0:14}{module}`top\n", "");
    let [lost, lost_in_kernel] = [stack("a", "lost"), stack("unix", "lost")];
    let (user, kernel) = (stack("a", "f"), stack("unix", "g"));
    let both = "a`top;a`f;unix`top;unix`g 7";
    for (parts, expected) in [
        (&[&*lost, &user][..], "a`top;a`f 7"),
        (&[&lost, &kernel, &user], both),
        (&[&lost_in_kernel, &kernel, &user], both),
        (&[&lost_in_kernel, &lost, &kernel, &user], both),
        (&[&lost_in_kernel, "\n", &user], "a`top;a`f 7"),
        (&["  cron", &lost, "\n  shop", &user], "shop;a`top;a`f 7"),
    ] {
        let loaded = load(&(parts.concat() + "                7\n"));
        assert_eq!(folded(&loaded), [expected]);
        assert_says(&warnings(&loaded), "a stack with no value");
    }
    let text = fixture("dtrace/profile.txt");
    assert_eq!(
        folded(&load(&text.replace('\n', "\r\r\n"))),
        folded(&load(&text))
    );
}

#[test]
fn the_values_of_tracers_can_be_given_a_unit() {
    for name in ["dtrace/profile.txt", "bpftrace/text.txt"] {
        let loaded = load_with(&fixture(name), |it| it.folded_metric = Some(Metric::time()));
        assert_eq!(loaded.profile.metrics(), [Metric::time()]);
    }
}

#[test]
fn bpftrace_text_and_json_read_alike_without_the_other_maps() {
    let text = fixture("bpftrace/text.txt");
    let unindented = text.replace("\n    ", "\n");
    for text in [text, unindented, fixture("bpftrace/messages.json")] {
        let loaded = load(&text);
        assert_eq!(
            folded(&loaded),
            [
                "my shop 2",
                "my shop;0x7f31a2c0;Cart::total(int, bool) 4",
                "my shop;main;read;do_syscall_64;copy_to_user 3",
            ]
        );
        assert_eq!(warnings(&loaded), "");
    }
}

#[test]
fn each_bpftrace_map_with_stacks_is_a_column() {
    let loaded = load(&fixture("bpftrace/maps.txt"));
    assert_eq!(
        folded_by(&loaded, "@bytes"),
        ["812;main;grow;clear_page 600"]
    );
    assert_eq!(folded_by(&loaded, "@waits"), ["main;sleep 5"]);
    assert_eq!(total(&loaded, "samples"), 605.0);
    assert_says(&warnings(&loaded), "--metric @bytes");
    assert_says(&warnings(&loaded), "lost 7 events");
}

#[test]
fn bpftrace_without_whole_stacks_says_so() {
    assert_says(
        &refusal("Attaching 1 probe...\n@[shop]: 3\n"),
        "no map has a stack",
    );
    let cut = load("@[\n    a+1\n]: 3\n@[\n    b+1\n");
    assert_says(&warnings(&cut), "line 4");
    let json = fixture("bpftrace/messages.json");
    assert_says(&refusal(&json[..120]), "message 2 is broken");
}
