//! Telling a service that is still warming up.

use flame_profile::{Profile, StackId};

use super::level::{Level, Step};

/// How the functions of HotSpot's, V8's and .NET's compilers start.
const COMPILERS: [&str; 6] = [
    "CompileBroker::",
    "v8::internal::compiler::",
    "v8::internal::maglev::",
    "v8::internal::OptimizingCompile",
    "CILJit::",
    "[libclrjit.so",
];

/// A compiler that has so much more of its service than usual is not done.
const BUSY_COMPILER: f64 = 0.05;

/// A step fades if it loses so much of its height from the first half of a time to the second.
const FADING: f64 = 0.3;
const LEAST_SCORE: f64 = 2.0;

/// For each row, whether it is the work of a JIT's compiler.
pub(super) fn compiler_rows(profile: &Profile) -> Vec<bool> {
    let is_of_compiler = |name: &str| COMPILERS.iter().any(|it| name.starts_with(it));
    let frames = profile.frame_table();
    let frames = Vec::from_iter(frames.map(|it| is_of_compiler(profile.name(it.function))));
    let mut stacks = vec![false];
    for (callers, frame) in profile.stack_table() {
        stacks.push(stacks[callers.index()] || frames[frame.index()]);
    }
    let is_in = |stack: StackId| stacks[stack.index()];
    profile.rows().map(|row| is_in(row.stack)).collect()
}

/// Given the compiler's levels in the usual time and of late.
pub(super) fn is_compiling(sides: [&[Level]; 2]) -> bool {
    let [usual, of_late] = sides.map(|it| it.iter().sum::<Level>());
    of_late.weight / of_late.whole > usual.weight / usual.whole + BUSY_COMPILER
}

/// Whether a signal is on its way back, as when caches fill.
pub(super) fn is_fading(step: &Step, recent: &[Level]) -> bool {
    let (first, second) = recent.split_at(recent.len() / 2);
    step.height(second) < (1.0 - FADING) * step.height(first)
        && step.yardstick.score([second, first]) > LEAST_SCORE
}
