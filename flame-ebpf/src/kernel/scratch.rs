//! The space in which a sample is built.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use flame_ebpf::{Code, FunctionRecord, SampleHeader, StackPage};
use flame_runtimes::{Frame, Runtime, WalkerState, mix};
use flame_unwind::walk::{MAX_FRAMES, WalkEnd};

use crate::arch::registers::SavedRegisters;
use crate::rules::RecentRules;
use crate::sys::bounded;

/// Room for the deepest kernel, user and runtime stacks together, as a power of two.
pub const FRAME_WORDS: usize = 8192;
/// Functions that a lane remembers having sent. A collision only sends one again.
pub const SENT_SLOTS: usize = 4096;

/// By lane. A per-CPU array cannot hold values this large.
#[map]
pub static SCRATCH: Array<Scratch> = Array::with_max_entries(1, 0);

/// The verifier does not track values kept in a map, so loops over this state cost it one pass.
#[repr(C)]
pub struct Scratch {
    pub word_count: u32,
    /// The mapping of the last frame, which is usually that of the next, and its address. An unknown
    /// one ends at 0.
    pub code: Code,
    pub callee: u64,
    pub rules: RecentRules,
    pub saved: SavedRegisters,
    pub runtime: Runtime,
    pub walker: WalkerState,
    pub frame: Frame,
    /// 1 until a walker has said what names the function of that.
    pub is_describing: u64,
    /// Those of an unwinder, which wait here for the end of the native frames.
    pub generated: [Frame; MAX_FRAMES],
    pub generated_count: u32,
    /// 1 if user space must read the process to name the sample, and should do that at once.
    pub is_urgent: u32,
    /// The address and stack pointer of the frame that an unwinder is leaving.
    pub left: [u64; 2],
    /// Of the runtime's frames so far.
    pub runtime_hash: u64,
    /// The next link of a chain that is being followed.
    pub link: u64,
    pub function: FunctionRecord,
    pub page: StackPage,
    pub header: SampleHeader,
    /// Follows the header, as it does in the ring.
    pub words: [u64; FRAME_WORDS],
    pub sent_functions: [u64; SENT_SLOTS],
}

impl Scratch {
    #[inline(always)]
    pub fn push(&mut self, word: u64) {
        self.words[bounded::<FRAME_WORDS>(self.word_count)] = word;
        self.word_count += 1;
    }

    /// Appends [`Scratch::frame`].
    #[inline(always)]
    pub fn push_runtime_frame(&mut self) {
        let [id, object, position_and_kind, stack_address] = bytemuck::must_cast(self.frame);
        self.runtime_hash = mix(mix(mix(self.runtime_hash, id), object), position_and_kind);
        self.push(id);
        self.push(object);
        self.push(position_and_kind);
        self.push(stack_address);
        self.header.runtime_depth += 1;
    }

    /// Whether user space has work to do on the sample that cannot wait.
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.is_unfinished() || self.is_urgent != 0
    }

    /// Whether user space has to finish the walk.
    #[inline(always)]
    pub fn is_unfinished(&self) -> bool {
        self.header.end == WalkEnd::UnknownCode as u32
    }
}
