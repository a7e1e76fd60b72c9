//! Written by `cargo xtask layouts`.

use super::layout::Fields;

#[rustfmt::skip]
pub(super) const VERSIONS: &[(u32, Fields)] = &[
    (36, Fields { interpreter_statement: 208, interpreter_stack: 224, context_bytes: 104, context_statement: 16, context_return: 48, context_outer: 56, context_sub: 72, context_required: 64, statement_line: 36, statement_file: 48, stash_name: 32, stash_name_count: 60 }),
    (40, Fields { interpreter_statement: 208, interpreter_stack: 224, context_bytes: 104, context_statement: 16, context_return: 48, context_outer: 56, context_sub: 72, context_required: 64, statement_line: 36, statement_file: 48, stash_name: 32, stash_name_count: 60 }),
    (44, Fields { interpreter_statement: 208, interpreter_stack: 224, context_bytes: 104, context_statement: 16, context_return: 48, context_outer: 56, context_sub: 72, context_required: 64, statement_line: 36, statement_file: 48, stash_name: 32, stash_name_count: 60 }),
];
