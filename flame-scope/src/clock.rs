//! The monotonic clock that scopes are timed by, and the date for a file's name.

use std::time::Duration;

/// Nanoseconds since a moment before the first scope, so more than any time that was recorded.
///
/// Turning an `Instant` into a number would take most of the time that a scope may cost.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[inline]
pub(crate) fn now() -> i64 {
    use std::ffi::c_int;

    const CLOCK_MONOTONIC: c_int = 1;
    unsafe extern "C" {
        fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    }
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: on 64-bit Linux a `timespec` is two such words. The call fills them, since this clock
    // always exists.
    let [seconds, nanoseconds] = unsafe {
        clock_gettime(CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    seconds * 1_000_000_000 + nanoseconds
}

/// Nanoseconds since a moment before the first scope, so more than any time that was recorded.
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(crate) fn now() -> i64 {
    use std::{sync::LazyLock, time::Instant};

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64 + 1
}

/// A time since 1970 in UTC, as in `20261224T100000.250Z`.
pub(crate) fn timestamp(time: Duration) -> String {
    let is_leap = |year: u64| {
        year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))
    };
    let (mut year, mut month, mut day) = (1970, 1, time.as_secs() / 86_400);
    loop {
        let length = match month {
            2 => 28 + u64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < length {
            break;
        }
        day -= length;
        (year, month) = (year + month / 12, month % 12 + 1);
    }
    let second = time.as_secs() % 86_400;
    format!(
        "{year}{month:02}{:02}T{:02}{:02}{:02}.{:03}Z",
        day + 1,
        second / 3600,
        second / 60 % 60,
        second % 60,
        time.subsec_millis()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_are_those_of_the_calendar() {
        for (milliseconds, expected) in [
            (0, "19700101T000000.000Z"),
            (951_868_799_999, "20000229T235959.999Z"),
            (1_798_761_599_007, "20261231T235959.007Z"),
            (4_107_542_400_000, "21000301T000000.000Z"),
        ] {
            assert_eq!(timestamp(Duration::from_millis(milliseconds)), expected);
        }
    }
}
