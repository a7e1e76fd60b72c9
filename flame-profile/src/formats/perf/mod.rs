//! The text that `perf script` prints, with any choice of `-F` fields.
//!
//! A [`Lexer`] turns each line into a token without looking at any other line, so the input can be
//! cut anywhere and shared among threads. One [`Builder`] then puts the tokens together in order.

mod aside;
mod builder;
mod dictionary;
mod header;
mod lexer;
mod line;
mod recent;
mod site;
mod span;
mod words;

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use builder::Builder;
use header::{Certainty, Header};
use lexer::{Batch, Lexer};
use line::{Code, Line};

use super::blocks::{BLOCK_BYTES, Blocks, Filled};
use super::{Format, Head, Loaded, ReadError, ReadOptions};

pub(super) const FORMAT: Format = Format {
    name: "perf",
    detect,
    read: |input, options| read(Blocks::new(input, BLOCK_BYTES), options),
};

/// An input of fewer blocks is not worth starting threads for.
const SMALL_INPUT_BLOCKS: usize = 16;
/// The one builder could not keep up with more.
const MAX_THREADS: usize = 16;
const BATCHES_PER_THREAD: usize = 4;
const DETECTED_LINES: usize = 200;
/// perf's width for an address.
const ADDRESS_WIDTH: usize = 16;

fn detect(head: &Head) -> bool {
    let lines = (head.whole_lines())
        .filter(|line| !matches!(Line::of(line.as_bytes()), Line::Blank | Line::Aside));
    let (mut flat, mut others) = (0, 0);
    let mut follows_header = false;
    let is_named = |header: &Header| header.certainty == Certainty::Named;
    for text in lines.take(DETECTED_LINES) {
        let line = Line::of(text.as_bytes());
        match &line {
            Line::Header(header) if header.certainty == Certainty::Timed => {
                return !header.comm.contains(&b';') || header.comm.len() <= ADDRESS_WIDTH;
            }
            Line::Frame(_) if follows_header => return true,
            Line::Header(header)
                if follows_header && is_named(header) && header.details.trim_ascii().is_empty() =>
            {
                return true;
            }
            Line::Frame(code) if text.starts_with('\t') && code.width == ADDRESS_WIDTH + 1 => {
                return true;
            }
            Line::Header(header)
                if Code::in_header(header.details).is_some_and(|it| it.is_telling()) =>
            {
                flat += 1
            }
            Line::Lone(code) if code.is_telling() => flat += 1,
            _ => others += 1,
        }
        follows_header = matches!(&line, Line::Header(header) if is_named(header));
    }
    // Without call chains, `-F +srcline` gives each sample a second line.
    flat > 0 && flat * 2 >= others
}

fn read(mut blocks: Blocks, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let threads = (options
        .threads
        .or_else(|| thread::available_parallelism().ok()))
    .map_or(1, NonZeroUsize::get)
    .min(MAX_THREADS);
    let mut builder = Builder::new(options);
    let mut lexer = Lexer::new(options);
    let mut batch = Batch::default();
    let mut blocks_read = 0;
    let mut filled = Filled::Lines;
    while filled == Filled::Lines {
        if threads > 1 && blocks_read == SMALL_INPUT_BLOCKS {
            filled = read_in_threads(&mut blocks, threads, options, &mut builder)?;
            break;
        }
        filled = blocks.fill(&mut batch.block)?;
        if filled == Filled::Lines {
            lexer.fill(&mut batch);
            builder.add(0, &mut batch)?;
            blocks_read += 1;
        }
    }
    if filled == Filled::LineTooLong {
        let line = builder.lines_read() + 1;
        return Err(ReadError::LineTooLong { line });
    }
    drop((lexer, batch));
    builder.finish()
}

/// Deals the remaining blocks out in turn and collects them in the same turn, so that the builder
/// sees them in order. Returns why there were no more.
fn read_in_threads(
    blocks: &mut Blocks,
    threads: usize,
    options: &ReadOptions,
    builder: &mut Builder,
) -> Result<Filled, ReadError> {
    thread::scope(|scope| {
        let mut workers: Vec<(Sender<Batch>, Receiver<Batch>)> = Vec::new();
        for _ in 0..threads {
            let ((deal, dealt), (hand_in, handed_in)) = (mpsc::channel(), mpsc::channel());
            thread::Builder::new().spawn_scoped(scope, move || {
                let mut lexer = Lexer::new(options);
                dealt.into_iter().try_for_each(|mut batch| {
                    lexer.fill(&mut batch);
                    hand_in.send(batch).ok()
                })
            })?;
            workers.push((deal, handed_in));
        }
        let (mut dealt, mut collected) = (0, 0);
        let mut spare = Batch::default();
        let mut filled = Filled::Lines;
        loop {
            while filled == Filled::Lines && dealt - collected < threads * BATCHES_PER_THREAD {
                filled = blocks.fill(&mut spare.block)?;
                if filled == Filled::Lines {
                    let (deal, _) = &workers[dealt % threads];
                    (deal.send(std::mem::take(&mut spare))).expect("a lexer runs to the end");
                    dealt += 1;
                }
            }
            if collected == dealt {
                return Ok(filled);
            }
            let worker = collected % threads;
            spare = workers[worker].1.recv().expect("a lexer runs to the end");
            builder.add(1 + worker, &mut spare)?;
            collected += 1;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_ids_processes_share_their_rows() {
        let sample = |pid| format!("cc {pid} 1.000250: 250000 cpu-clock:\n\t1 main (/bin/cc)\n\n");
        let text = String::from_iter((100..200).map(sample));
        let rows = [false, true].map(|without_ids| {
            let options = ReadOptions {
                without_ids,
                ..ReadOptions::default()
            };
            let loaded = read(Blocks::new(&mut text.as_bytes(), BLOCK_BYTES), &options).unwrap();
            (loaded.profile.rows().len(), loaded.profile.total(0))
        });
        assert_eq!(rows, [(100, 100.0), (1, 100.0)]);
    }

    #[test]
    fn any_blocks_and_threads_give_the_same_profile_and_warnings() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut text = String::new();
        for sample in 0..60 {
            let comm = random.choice(["java", "pool 3 io"]).unwrap();
            let event = random.choice(["cpu-clock", "cpu-clock", "faults"]).unwrap();
            text += &format!("{comm}  4107 {sample:5}.000250:     250000 {event}: \r\n");
            for _ in 0..random.usize(..6) {
                let name = random
                    .choice(["La/B;::f->La/C;::g", "run(int)", "é"])
                    .unwrap();
                text += &format!("\t{:16x} {name}+0x1c (/opt/app)\n", random.u16(..));
                text += random.choice(["", "", "  app.c:7\n", "\tjunk\n"]).unwrap();
            }
            text += "\n";
        }
        let outcome = |block_bytes, threads| {
            let options = ReadOptions {
                threads: NonZeroUsize::new(threads),
                keep_order: true,
                ..ReadOptions::default()
            };
            let loaded = read(Blocks::new(&mut text.as_bytes(), block_bytes), &options).unwrap();
            let profile = &loaded.profile;
            let view = crate::View {
                lines: true,
                ..Default::default()
            };
            let steps = profile.steps().map(|step| {
                let frames = profile.frames_leaf_first(step.row.stack);
                let names = frames.map(|it| view.frame_text(profile, profile.frame(it)));
                let comm = profile.label(step.row.labels, crate::label::COMM);
                format!("{comm:?} {step:?} {:?}", names.collect::<Vec<_>>())
            });
            (steps.collect::<Vec<_>>(), loaded.warnings.clone())
        };
        let whole = outcome(text.len() + 1, 1);
        assert!(whole.0.len() > 10 && whole.1.len() == 2, "{whole:?}");
        for block_bytes in [1, 7, 64, 300] {
            for threads in 1..=3 {
                assert_eq!(
                    outcome(block_bytes, threads),
                    whole,
                    "{block_bytes} {threads}"
                );
            }
        }
    }
}
