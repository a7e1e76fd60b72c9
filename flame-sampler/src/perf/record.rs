//! Reading the ring of samples.
//!
//! The layout is decoded here, as perf-event2's parser expects registers even in the samples of
//! kernel threads, which have none.

use flame_ebpf::{PAGE_BYTES, Task, UserFrame, activity};
use flame_unwind::perf;
use flame_unwind::walk::{Registers, WalkEnd};
use perf_event::{SampleFlag, Sampler};

use super::losses::Losses;
use crate::sample::{Sample, StackPages, UnwalkedStack};

/// A record has them in this order, with any period after the id.
pub(super) const FIELDS: SampleFlag = SampleFlag::TID
    .union(SampleFlag::TIME)
    .union(SampleFlag::ID)
    .union(SampleFlag::CALLCHAIN)
    .union(SampleFlag::REGS_USER)
    .union(SampleFlag::STACK_USER);

const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_THROTTLE: u32 = 5;
const PERF_RECORD_UNTHROTTLE: u32 = 6;
const PERF_RECORD_SAMPLE: u32 = 9;
const PERF_SAMPLE_REGS_ABI_NONE: u64 = 0;
const PERF_SAMPLE_REGS_ABI_32: u64 = 1;
/// From here up, the entries of a call chain mark its parts.
const PERF_CONTEXT_MAX: u64 = -4095_i64 as u64;

/// The [`Tick::timer`] of a CPU's timer that stands in for those of threads, and ticks for others too.
pub(super) const STAND_IN: u64 = u64::MAX;

/// A sample whose task is known only by number.
pub(crate) struct Tick {
    pub thread: u32,
    pub cpu: usize,
    /// The id of the first timer that was opened with the one from which the thread has its own.
    pub timer: u64,
    pub sample: Sample,
}

/// `choose` gets a tick's event id and time, and gives the [`Tick::timer`] of those that are samples.
pub(super) fn read(
    ring: &mut Sampler,
    cpu: usize,
    period: Option<u64>,
    mut choose: impl FnMut(u64, u64) -> Option<u64>,
    ticks: &mut Vec<Tick>,
    losses: &mut Losses,
) {
    while let Some(record) = ring.next_record() {
        let bytes = record.to_contiguous();
        let mut fields = Fields(&bytes);
        if record.ty() == PERF_RECORD_SAMPLE {
            let tick = match fields.words() {
                Some([ids, time, id]) => match choose(id, time) {
                    Some(timer) => decode([ids, time, timer], fields, cpu, period),
                    None => continue,
                },
                None => None,
            };
            match tick {
                // The idle task and those outside this PID namespace have pid 0, and a task that
                // has been reaped, which may be anyone's, has -1.
                Some(tick) if matches!(tick.sample.task.pid, 0 | u32::MAX) => {}
                Some(tick) => ticks.push(tick),
                None => tracing::warn!("the kernel sent a sample that cannot be decoded"),
            }
            continue;
        }
        match (record.ty(), fields.words()) {
            (PERF_RECORD_LOST, Some([_, ticks, _])) => losses.note_lost(ticks),
            (PERF_RECORD_THROTTLE, Some([time, _, id])) => losses.note_throttle(cpu, id, time),
            (PERF_RECORD_UNTHROTTLE, Some([time, _, id])) => losses.note_unthrottle(cpu, id, time),
            _ => {}
        }
    }
}

fn decode(
    [ids, time, timer]: [u64; 3],
    mut fields: Fields<'_>,
    cpu: usize,
    period: Option<u64>,
) -> Option<Tick> {
    let [amount] = period.map(|it| [it]).or_else(|| fields.words())?;
    let [chain_length] = fields.words()?;
    let [pid, thread]: [u32; 2] = bytemuck::cast(ids);
    let mut kernel_frames: Vec<u64> =
        bytemuck::pod_collect_to_vec(fields.bytes(chain_length.checked_mul(8)?)?);
    kernel_frames.retain(|address| *address < PERF_CONTEXT_MAX);
    for return_address in kernel_frames.iter_mut().skip(1) {
        *return_address = return_address.wrapping_sub(1);
    }
    let mut sample = Sample {
        time,
        task: Task {
            pid,
            ..bytemuck::Zeroable::zeroed()
        },
        amount: Some(amount),
        activity: activity::RUNNING,
        slot: None,
        generation: u64::MAX,
        kernel_frames,
        user_frames: Vec::new(),
        python: Default::default(),
        end: WalkEnd::NoUserStack,
        rest: None,
    };
    let [abi] = fields.words()?;
    if abi != PERF_SAMPLE_REGS_ABI_NONE {
        let registers = perf::registers(
            perf::REGISTER_MASK,
            &fields.words::<17>()?.map(u64::to_le_bytes),
        )?;
        add_user_stack(&mut sample, abi, registers, fields.stack()?);
    }
    Some(Tick {
        thread,
        cpu,
        timer,
        sample,
    })
}

fn add_user_stack(sample: &mut Sample, abi: u64, registers: Registers, stack: &[u8]) {
    // Inside `execve` and `exit` the memory is gone, and io_uring's workers have never run in it.
    let has_none = registers.pc == 0 || (stack.is_empty() && perf::is_in_system_call(&registers));
    if has_none && !sample.kernel_frames.is_empty() {
        return;
    }
    let stack_pointer = registers.stack_pointer();
    if abi == PERF_SAMPLE_REGS_ABI_32 {
        sample.end = WalkEnd::Compat32;
        return sample.user_frames.push(UserFrame {
            code_address: registers.code_address(),
            stack_pointer,
        });
    }
    let mut pages = StackPages::default();
    for (offset, page) in (0..).step_by(PAGE_BYTES).zip(stack.chunks(PAGE_BYTES)) {
        pages.push(stack_pointer.wrapping_add(offset), page);
    }
    sample.end = WalkEnd::UnknownCode;
    sample.rest = Some(Box::new(UnwalkedStack { registers, pages }));
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn words<const COUNT: usize>(&mut self) -> Option<[u64; COUNT]> {
        Some(bytemuck::pod_read_unaligned(self.bytes(8 * COUNT as u64)?))
    }

    /// The part of the room for the stack that the kernel could fill.
    fn stack(&mut self) -> Option<&'a [u8]> {
        let [room] = self.words()?;
        let bytes = self.bytes(room)?;
        let [filled] = if room == 0 { [0] } else { self.words()? };
        bytes.get(..usize::try_from(filled).ok()?)
    }
}
