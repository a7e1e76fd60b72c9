//! Answers each line with a line. `apply_tax` has 40% of its time.

use std::hint::black_box;

const ITEMS: u32 = 100_000;
const TAX_ROUNDS: u32 = 1;

/* room */

fn fold(count: u32, step: impl Fn(u32, u32) -> u32) -> u32 {
    (0..count).fold(1, |sum, item| black_box(step(sum, item)))
}

#[inline(never)]
fn parse() -> u32 {
    fold(5 * ITEMS, |sum, item| sum.wrapping_mul(31).wrapping_add(item))
}

#[inline(never)]
fn apply_tax() -> u32 {
    fold(8 * ITEMS * TAX_ROUNDS, |sum, item| sum.wrapping_mul(33) ^ item)
}

#[inline(never)] /* inlinable */
fn discount() -> u32 {
    fold(3 * ITEMS, |sum, item| sum.wrapping_mul(17).wrapping_sub(item))
}

#[inline(never)]
fn price() -> u32 {
    apply_tax() ^ discount()
}

#[inline(never)]
fn reply(total: u32) {
    println!("{}", total ^ fold(4 * ITEMS, |sum, item| sum.wrapping_mul(9) ^ (item >> 1)));
}

fn main() {
    for _ in std::io::stdin().lines() {
        reply(parse() ^ price());
    }
}
