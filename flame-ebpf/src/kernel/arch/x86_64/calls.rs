//! The system call in which a thread is, on x86-64.

use crate::sys::read_field;

/// Offsets in `pt_regs`: `orig_ax`, the first four arguments, `ip` and `sp`.
const NUMBER: u32 = 15 * 8;
const FIRST: u32 = 14 * 8;
const SECOND: u32 = 13 * 8;
const THIRD: u32 = 12 * 8;
const FOURTH: u32 = 7 * 8;
const INSTRUCTION: u32 = 16 * 8;
const STACK_POINTER: u32 = 19 * 8;

const READ: u64 = 0;
const POLL: u64 = 7;
const READV: u64 = 19;
const SELECT: u64 = 23;
const NANOSLEEP: u64 = 35;
const ACCEPT: u64 = 43;
const RECVFROM: u64 = 45;
const RECVMSG: u64 = 47;
const WAIT4: u64 = 61;
const FUTEX: u64 = 202;
const CLOCK_NANOSLEEP: u64 = 230;
const EPOLL_WAIT: u64 = 232;
const PSELECT6: u64 = 270;
const PPOLL: u64 = 271;
const EPOLL_PWAIT: u64 = 281;
const ACCEPT4: u64 = 288;
const EPOLL_PWAIT2: u64 = 441;

/// `FUTEX_WAIT_BITSET` on a private futex.
const WAIT_AS_RUST_DOES: u32 = 137;
/// The value of Rust's mutex while threads wait for it. musl's condition variables have it too.
const LOCKED_WITH_WAITERS: u32 = 2;

/// Whether a page fault with this error code is a write where no page is.
#[inline(always)]
pub fn adds_page(error_code: u64) -> bool {
    error_code & 3 == 2
}

#[derive(Clone, Copy)]
pub struct Call {
    registers: u64,
    number: u64,
}

impl Call {
    /// Given the address of a thread's saved registers.
    #[inline(always)]
    pub fn of(registers: u64) -> Self {
        Self {
            registers,
            number: read_field(registers, NUMBER),
        }
    }

    /// The descriptor that it reads from.
    #[inline(always)]
    pub fn read_descriptor(self) -> Option<u32> {
        matches!(self.number, READ | READV | RECVFROM | RECVMSG)
            .then(|| read_field(self.registers, FIRST))
    }

    /// The address and the length of its list of `pollfd`s.
    #[inline(always)]
    pub fn polled(self) -> Option<(u64, u32)> {
        matches!(self.number, POLL | PPOLL).then(|| {
            (
                read_field(self.registers, FIRST),
                read_field(self.registers, SECOND),
            )
        })
    }

    /// No name tells that in a stripped program.
    #[inline(always)]
    pub fn waits_for_rusts_mutex(self) -> bool {
        self.number == FUTEX
            && read_field::<u32>(self.registers, SECOND) == WAIT_AS_RUST_DOES
            && read_field::<u32>(self.registers, THIRD) == LOCKED_WITH_WAITERS
            && !self.is_for_idling()
    }

    /// Whether threads with nothing to do wait in such a call.
    #[inline(always)]
    pub fn is_for_idling(self) -> bool {
        match self.number {
            READ | READV | RECVFROM | RECVMSG | ACCEPT | ACCEPT4 | WAIT4 => true,
            POLL | PPOLL | SELECT | PSELECT6 | EPOLL_WAIT | EPOLL_PWAIT | EPOLL_PWAIT2 => true,
            NANOSLEEP | CLOCK_NANOSLEEP => true,
            // That is a timeout, which few locks have.
            FUTEX => read_field::<u64>(self.registers, FOURTH) != 0,
            _ => false,
        }
    }
}

/// Differs for most places in a program's calls, but not between threads, and costs no walk.
#[inline(always)]
pub fn place_in_code(registers: u64) -> u64 {
    read_field::<u64>(registers, INSTRUCTION) ^ (read_field::<u64>(registers, STACK_POINTER) << 52)
}
