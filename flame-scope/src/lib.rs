//! Times scopes inside a program and writes them as folded stacks.
