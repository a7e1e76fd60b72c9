//! The fields of a sample, in the order of `perf_event_open(2)`.
//!
//! linux-perf-data's parser misreads the counters of `perf record -e '{a,b}:S'`, and all after them.

use linux_perf_data::linux_perf_event_reader::{
    BranchSampleFormat, SampleFormat as Has, SamplingPolicy,
};

use super::bytes::Fields;
use super::header::Event;

const READ_TIMES: u64 = 0b11;
const READ_ID_AND_LOST: u64 = 0b1_0100;
const READ_GROUP: u64 = 0b1000;
const BRANCH_COUNTERS: u64 = 1 << 19;
const ABI_64: u64 = 2;

pub(super) struct Sample<'a> {
    pub address: Option<u64>,
    pub pid: i32,
    pub tid: i32,
    pub time: Option<u64>,
    pub period: u64,
    /// Leaf first, with markers between the kernel's part and the user's.
    pub chain: &'a [[u8; 8]],
    pub user: Option<UserState<'a>>,
}

/// What `--call-graph dwarf` copies.
pub(super) struct UserState<'a> {
    pub is_64_bit: bool,
    /// Which registers there are, in perf's numbering.
    pub mask: u64,
    pub registers: &'a [[u8; 8]],
    /// From the stack pointer up.
    pub stack: &'a [u8],
}

impl<'a> Sample<'a> {
    pub fn parse(body: &'a [u8], event: &Event) -> Option<Self> {
        let attributes = &event.attributes;
        let has = |field| attributes.sample_format.contains(field);
        let mut fields = Fields(body);
        let mut word = |field| {
            if has(field) {
                fields.u64().map(Some)
            } else {
                Some(None)
            }
        };
        word(Has::IDENTIFIER)?;
        let (address, task, time) = (word(Has::IP)?, word(Has::TID)?, word(Has::TIME)?);
        for field in [Has::ADDR, Has::ID, Has::STREAM_ID, Has::CPU] {
            word(field)?;
        }
        let period = word(Has::PERIOD)?.unwrap_or(match attributes.sampling_policy {
            SamplingPolicy::Period(period) => period.get(),
            SamplingPolicy::Frequency(hz @ 1..) if event.is_clock() => 1_000_000_000 / hz,
            _ => 1,
        });
        if has(Has::READ) {
            skip_counters(&mut fields, event.read_format)?;
        }
        let chain_length = if has(Has::CALLCHAIN) {
            fields.u64()?
        } else {
            0
        };
        let chain = fields.words(chain_length)?;
        let user = if has(Has::REGS_USER | Has::STACK_USER) {
            user_state(fields, event)?
        } else {
            None
        };
        Some(Self {
            address,
            pid: task.map_or(-1, |it| it as i32),
            tid: task.map_or(-1, |it| (it >> 32) as i32),
            time,
            period,
            chain,
            user,
        })
    }
}

fn skip_counters(fields: &mut Fields, format: u64) -> Option<()> {
    let counters = if format & READ_GROUP == 0 {
        1
    } else {
        fields.u64()?
    };
    let words_each = 1 + (format & READ_ID_AND_LOST).count_ones();
    fields.words((format & READ_TIMES).count_ones().into())?;
    fields
        .words(counters.checked_mul(words_each.into())?)
        .map(drop)
}

/// `Some(None)` for a kernel thread.
fn user_state<'a>(mut fields: Fields<'a>, event: &Event) -> Option<Option<UserState<'a>>> {
    let attributes = &event.attributes;
    if attributes.sample_format.contains(Has::RAW) {
        let size = fields.u32()?;
        fields.bytes(size.into())?;
    }
    if attributes.sample_format.contains(Has::BRANCH_STACK) {
        let (count, format) = (fields.u64()?, attributes.branch_sample_format);
        fields.words(format.contains(BranchSampleFormat::HW_INDEX).into())?;
        fields
            .words(count.checked_mul(3 + u64::from(event.branch_format & BRANCH_COUNTERS != 0))?)?;
    }
    let abi = fields.u64()?;
    if abi == 0 {
        return Some(None);
    }
    let mask = attributes.sample_regs_user;
    let registers = fields.words(mask.count_ones().into())?;
    let room = fields.u64()?;
    let stack = fields.bytes(room)?;
    let used = if room == 0 {
        0
    } else {
        fields.u64()?.min(room)
    };
    Some(Some(UserState {
        is_64_bit: abi == ABI_64,
        mask,
        registers,
        stack: &stack[..used as usize],
    }))
}
