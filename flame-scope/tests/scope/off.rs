use flame_scope::{Recorder, begin, end, guard, scope};

fn name() -> String {
    panic!("a name was evaluated")
}

#[test]
fn nothing_is_evaluated_recorded_or_written() {
    let recorder = Recorder::new();
    scope!();
    scope!("{}", name());
    drop(guard!(in recorder, name()));
    begin!(name());
    end!();
    end!(in recorder);

    for snapshot in [flame_scope::snapshot(), recorder.snapshot().in_time_order()] {
        let mut bytes = Vec::new();
        snapshot.write(&mut bytes).unwrap();
        assert!(bytes.is_empty() && snapshot.losses().is_empty());
        assert_eq!(snapshot.dump().unwrap(), None);
        snapshot.dump_to("/no/such/folder/x.folded").unwrap();
    }
}
