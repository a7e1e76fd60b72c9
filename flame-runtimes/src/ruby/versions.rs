//! Written by `cargo xtask layouts`.

use super::layout::Fields;

#[rustfmt::skip]
pub(super) const VERSIONS: &[(u32, Fields)] = &[
    (301, Fields { frame_bytes: 64, body_path: 64, body_lines: 120, body_holder: 176, definition_name: 32, class_path: 0, class_attached: 0, is_singleton: 4096, attached_id: 3089, vm_shapes: 0 }),
    (302, Fields { frame_bytes: 64, body_path: 64, body_lines: 112, body_holder: 168, definition_name: 32, class_path: 0, class_attached: 0, is_singleton: 4096, attached_id: 3105, vm_shapes: 376 }),
    (303, Fields { frame_bytes: 56, body_path: 64, body_lines: 112, body_holder: 168, definition_name: 32, class_path: 152, class_attached: 128, is_singleton: 4096, attached_id: 0, vm_shapes: 0 }),
    (304, Fields { frame_bytes: 56, body_path: 64, body_lines: 112, body_holder: 168, definition_name: 32, class_path: 152, class_attached: 128, is_singleton: 8192, attached_id: 0, vm_shapes: 0 }),
    (400, Fields { frame_bytes: 56, body_path: 64, body_lines: 112, body_holder: 176, definition_name: 32, class_path: 152, class_attached: 136, is_singleton: 8192, attached_id: 0, vm_shapes: 0 }),
];
