//! Reading the ring of samples.

use flame_ebpf::{Task, activity};
use flame_symbols::perf::abi::RecordType;
use flame_symbols::perf::{self, Chain, Fields, SampleLayout};
use flame_symbols::{StackPages, UserFrame};
use flame_unwind::arch::perf::SampledRegisters;
use flame_unwind::arch::registers::Registers;
use flame_unwind::walk::{CodeAddress, WalkEnd};
use perf_event::{SampleFlag, Sampler};

use super::losses::Losses;
use crate::sample::{Sample, UnwalkedStack};

/// A timer without a fixed period adds that.
pub(super) const FIELDS: SampleFlag = SampleFlag::TID
    .union(SampleFlag::TIME)
    .union(SampleFlag::ID)
    .union(SampleFlag::CALLCHAIN)
    .union(SampleFlag::REGS_USER)
    .union(SampleFlag::STACK_USER);

/// What a timer asks for of the interrupted registers.
pub(super) const LINK_MASK: Option<u64> = match cfg!(target_arch = "aarch64") {
    true => Some(1 << flame_unwind::arch::aarch64::registers::LINK),
    false => None,
};

/// The [`Tick::timer`] of a CPU's timer that stands in for those of threads, and ticks for others too.
pub(super) const STAND_IN: u64 = u64::MAX;

/// A sample whose task is known only by number.
pub(crate) struct Tick {
    pub thread: u32,
    pub cpu: usize,
    /// The id of the first timer that was opened with the one from which the thread has its own.
    pub timer: u64,
    pub sample: Sample,
    /// The link register, where there is one.
    link: Option<u64>,
}

impl Tick {
    /// Gives the kernel's frames the form that [`flame_ebpf::MAX_KERNEL_FRAMES`] describes.
    pub fn add_link(&mut self) {
        let frames = &mut self.sample.kernel_frames;
        if let Some(link) = self.link.filter(|_| !frames.is_empty()) {
            frames.insert(1, CodeAddress::before_return(link));
        }
    }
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
    let layout = SampleLayout {
        fields: period
            .map_or(FIELDS | SampleFlag::PERIOD, |_| FIELDS)
            .bits(),
        register_mask: Registers::MASK,
        ..SampleLayout::default()
    };
    while let Some(record) = ring.next_record() {
        let bytes = record.to_contiguous();
        let words = Fields(&bytes).words(3).and_then(|it| it.first_chunk());
        match (
            RecordType(record.ty()),
            words.map(|it| it.map(u64::from_ne_bytes)),
        ) {
            (RecordType::LOST, Some([_, ticks, _])) => losses.note_lost(ticks),
            (RecordType::THROTTLE, Some([time, _, id])) => losses.note_throttle(cpu, id, time),
            (RecordType::UNTHROTTLE, Some([time, _, id])) => losses.note_unthrottle(cpu, id, time),
            (RecordType::SAMPLE, _) => {
                let Some(raw) = perf::Sample::parse(&bytes, &layout) else {
                    tracing::warn!("the kernel sent a sample that cannot be decoded");
                    continue;
                };
                let timer = raw.id.zip(raw.time).and_then(|(id, time)| choose(id, time));
                // The idle task and those outside this PID namespace have pid 0, and a task that
                // has been reaped, which may be anyone's, has -1.
                ticks.extend(timer.filter(|_| raw.pid > 0).map(|timer| Tick {
                    thread: raw.tid as u32,
                    cpu,
                    timer,
                    // It is the last field.
                    link: LINK_MASK.and(bytes.last_chunk().copied().map(u64::from_ne_bytes)),
                    sample: sample_of(&raw, period),
                }));
            }
            _ => {}
        }
    }
}

fn sample_of(raw: &perf::Sample<'_>, period: Option<u64>) -> Sample {
    let mut sample = Sample {
        time: raw.time.unwrap_or(0),
        task: Task {
            pid: raw.pid as u32,
            ..bytemuck::Zeroable::zeroed()
        },
        amount: period.or(raw.period),
        activity: activity::RUNNING,
        surveyed: None,
        slot: None,
        generation: u64::MAX,
        kernel_frames: raw.chains(Chain::Kernel).flat_map(|(_, it)| it).collect(),
        user_frames: Vec::new(),
        runtime_frames: Vec::new(),
        generated_frames: Vec::new(),
        is_runtime_cut: false,
        end: WalkEnd::NoUserStack,
        rest: None,
    };
    if let Some(user) = &raw.user
        && let Some(registers) = user.registers::<Registers>()
        && (!user.has_no_stack(&registers) || sample.kernel_frames.is_empty())
    {
        if user.is_64_bit {
            let mut pages = StackPages::default();
            pages.insert(
                registers.stack_pointer(),
                user.stack.unwrap_or_default(),
                &StackPages::default(),
            );
            let rest = UnwalkedStack {
                registers,
                pages,
                program: None,
            };
            (sample.end, sample.rest) = (WalkEnd::UnknownCode, Some(Box::new(rest)));
        } else {
            (sample.end, sample.user_frames) = (WalkEnd::Compat32, vec![UserFrame::at(&registers)]);
        }
    }
    sample
}
