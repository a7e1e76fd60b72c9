//! Stack unwinding from compact tables, and the names of code in ELF files.
