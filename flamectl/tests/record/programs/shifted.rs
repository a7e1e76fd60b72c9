//! With `--cfg shift`, more code and data move every address, and `changed` does other work.

use std::collections::BTreeSet;
use std::hint::black_box;

#[cfg(shift)]
#[inline(never)]
fn added() {
    static SPARE: [u64; 1500] = [1; 1500];
    println!("{:?}", black_box(&SPARE).map(|it| it.to_string()));
}

#[inline(never)]
fn gathers() -> usize {
    let numbers = (0..black_box(20_000_u64)).map(|it| it * 7919 % 10_007);
    numbers.collect::<BTreeSet<_>>().len()
}

#[inline(never)]
fn changed() -> u64 {
    let factor = if cfg!(shift) { 77 } else { 33 };
    (0..400_000).fold(1, |it: u64, _| black_box(it).wrapping_mul(factor))
}

fn main() {
    #[cfg(shift)]
    if std::env::args().count() > 5 {
        added();
    }
    for _ in 0..300 {
        black_box((gathers(), changed()));
    }
}
