//! The committed eBPF object.

use std::path::Path;

#[test]
fn the_object_was_built_from_the_present_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    assert_eq!(
        include_str!("../object/source.sha256").trim(),
        flame_testkit::kernel_source_hash(root).unwrap(),
        "run `cargo xtask ebpf` and commit the result",
    );
}
