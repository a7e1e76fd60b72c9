//! Tidying the function names that perf and DTrace print.
