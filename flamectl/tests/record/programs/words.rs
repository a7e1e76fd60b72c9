//! Sorts, hashes and allocates on two threads.

use std::collections::HashMap;
use std::hint::black_box;

struct Index(HashMap<String, usize>);

impl Index {
    #[inline(never)]
    fn add_words<const N: usize>(&mut self) {
        let mut words: Vec<String> = (0..N).map(|n| format!("{:x}", n * 7919 % 10_007)).collect();
        words.sort();
        for word in words {
            *self.0.entry(word).or_default() += 1;
        }
    }
}

fn work() {
    for _ in 0..150 {
        black_box(Index(HashMap::new())).add_words::<20_000>();
    }
}

fn main() {
    let second = std::thread::spawn(work);
    work();
    second.join().unwrap();
}
