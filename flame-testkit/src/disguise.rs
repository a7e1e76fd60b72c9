//! Shell commands that turn a real runtime into one that flamed cannot read. They need a mount
//! namespace of their own, and leave a copy in the working folder.

/// Renames a field in the tables of the system's JVM.
pub const UNKNOWN_JVM: &str = "own=$(dirname $(realpath /usr/bin/java))/../lib/server/libjvm.so; \
    LC_ALL=C sed s/_stub_buffer/_stub_buffeR/g $own > unknown.so; chmod 755 unknown.so; \
    mount --bind unknown.so $own";

/// Renames the constants that describe V8, in Node or in its library.
pub const UNKNOWN_NODE: &str = "own=$(ldd /usr/bin/node | grep -o '/.*libnode[^ ]*' || echo /usr/bin/node); \
    LC_ALL=C sed s/v8dbg_off_/v8dbg_ofF_/g $own > unknown; chmod 755 unknown; mount --bind unknown $own";
