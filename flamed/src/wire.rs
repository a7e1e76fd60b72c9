//! Times as gRPC carries them.

use std::time::Duration;

use flame_proto::{Timestamp, v1::TimeRange};

use flame_store::{SECOND, Span, WallTime};

/// A time beyond the years 1678 to 2262 becomes the nearest within them.
pub fn wall_time(timestamp: Timestamp) -> WallTime {
    let whole = timestamp.seconds.saturating_mul(SECOND);
    whole.saturating_add(timestamp.nanos.into())
}

pub fn timestamp(time: WallTime) -> Timestamp {
    Timestamp {
        seconds: time.div_euclid(SECOND),
        nanos: time.rem_euclid(SECOND) as i32,
    }
}

pub fn range(span: Span) -> TimeRange {
    TimeRange {
        start: Some(timestamp(span.start)),
        end: Some(timestamp(span.end)),
    }
}

pub fn duration(duration: Duration) -> Option<flame_proto::Duration> {
    duration.try_into().ok()
}
