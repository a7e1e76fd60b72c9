//! What a client may have measured, and how often.

use std::num::NonZeroU32;

use flame_proto::v1::{EventMode, record_start};
use flame_sampler::{Event, Mode, Options, Trigger};
use tonic::Status;

use crate::access::{HOW_TO_SEE_THE_HOST, Scope};

/// `max_hz` is the daemon's limit on samples a second on each CPU.
pub fn set(
    options: &mut Options,
    asked: Option<record_start::Mode>,
    scope: Scope,
    max_hz: u32,
) -> Result<(), Status> {
    options.mode = match asked {
        None => Mode::Cpu,
        Some(record_start::Mode::Event(event)) => Mode::Event(trigger(&event, max_hz)?),
        Some(record_start::Mode::OffCpu(_)) => Mode::OffCpu,
        Some(record_start::Mode::Wall(_)) => Mode::Wall,
        Some(record_start::Mode::Alloc(alloc)) if scope == Scope::Host => Mode::Alloc {
            sample_bytes: alloc.sample_bytes,
        },
        Some(record_start::Mode::Alloc(_)) => {
            return Err(Status::permission_denied(format!(
                "flamed probes allocations only for those who see the host; {HOW_TO_SEE_THE_HOST}"
            )));
        }
    };
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    options.walk_budget = NonZeroU32::new(max_hz.saturating_mul(cpus as u32));
    Ok(())
}

fn trigger(asked: &EventMode, max_hz: u32) -> Result<Trigger, Status> {
    let event = Event::named(&asked.name).ok_or_else(|| {
        let names = Vec::from_iter(Event::ALL.iter().map(|event| event.name())).join(", ");
        Status::invalid_argument(format!("flamed knows no such event; name one of {names}"))
    })?;
    // The budget spares the walk of a sample, but not the interrupt of a hardware counter.
    let most_a_second: u64 = match event {
        Event::Cycles | Event::Instructions => 5_000_000_000,
        _ if event.is_hardware() => 100_000_000,
        _ => 0,
    };
    let shortest = most_a_second / u64::from(max_hz.max(1));
    if (1..shortest).contains(&asked.period) {
        return Err(Status::resource_exhausted(format!(
            "a sample every {} {event} could exceed flamed's limit of {max_hz} Hz; raise --period \
             to {shortest}, or use --hz",
            asked.period
        )));
    }
    let mut trigger = Trigger::new(event, asked.period);
    trigger.precise = asked.precise;
    Ok(trigger)
}
