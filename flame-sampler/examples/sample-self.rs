//! Samples a part of its own work, prints the first samples, and writes `NAME.folded` and `NAME.svg`.
//!
//! ```sh
//! cargo run --release --example sample-self -- NAME
//! ```

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use flame_sampler::inside::SelfSampler;

#[inline(never)]
fn count_primes(below: u32) -> usize {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    black_box((2..black_box(below)).filter(is_prime).count())
}

fn run(name: &str) -> Result<(), Box<dyn Error>> {
    let mut sampler = SelfSampler::on_cpu_clock(999)?;
    let start = Instant::now();
    sampler.start()?;
    count_primes(400_000);
    let recording = sampler.stop();

    for sample in recording.samples().iter().take(5) {
        let (time, address) = (sample.time - start, sample.instruction_pointer);
        if let Some(symbol) = recording.resolve(address) {
            println!("{time:.1?} thread {} {address:#x} {symbol}", sample.thread);
        }
    }
    let (taken, lost) = (recording.samples().len(), recording.lost_samples());
    println!("{taken} samples, {lost} lost");
    recording.write_folded(File::create(format!("{name}.folded"))?)?;
    Ok(recording.write_svg(File::create(format!("{name}.svg"))?)?)
}

fn main() -> ExitCode {
    let name = std::env::args().nth(1);
    match run(name.as_deref().unwrap_or("primes")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
