#!/bin/sh
# Compiles a hundred small functions: with cc at size 1, and else with rustc.
set -e
if [ "$1" = 1 ]; then
    seq 100 | sed 's/.*/long f&(long *v, int n) { long s = 0; while (n--) s += v[n] % &; return s; }/' >unit.c
    exec cc -O2 -S unit.c
fi
seq 100 | sed 's/.*/pub fn f&(v: \&[u64]) -> Vec<u64> { v.iter().map(|x| x % &).collect() }/' >unit.rs
exec rustc -O --crate-type=lib --emit=asm -Ccodegen-units=1 unit.rs
