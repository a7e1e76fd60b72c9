//! The pprof that Pyroscope needs: dated, with Go's sample types, and with no labels, since each set
//! of those would become a series.

use indexmap::IndexMap;
use prost::Message;

use crate::export::{
    delivery::{Part, period},
    symbols::{CPU_TIME, Line, SAMPLES, Symbols, ValueType},
};

const MILLISECOND: i64 = 1_000_000;

pub fn encode(part: &Part) -> Vec<u8> {
    let mut symbols = Symbols::default();
    let mut sums = IndexMap::<_, [u64; 2]>::new();
    for row in &part.rows {
        let stack = symbols.stack(part.profile, row.stack);
        let [samples, time] = sums.entry(stack).or_default();
        *samples += row.values[0] as u64;
        *time += row.values[1] as u64;
    }
    let samples = sums.into_iter().map(|(locations, values)| Sample {
        locations,
        values: values.into(),
    });
    let sample_types = [SAMPLES, CPU_TIME].map(|it| symbols.value_type(it)).into();
    let period_type = symbols.value_type(CPU_TIME);
    // Every location has a mapping, if only the nameless one.
    let mappings = (1..).zip(std::mem::take(&mut symbols.modules).into_values());
    let mappings = Vec::from_iter(mappings.map(|(id, module)| Mapping {
        id,
        filename: module.name,
        build_id: symbols.string(&module.build_id),
        has_functions: true,
    }));
    let locations = (0..).zip(symbols.locations.into_values()).skip(1);
    let locations = locations.map(|(id, location)| Location {
        id,
        mapping: location.module + 1,
        lines: location.lines,
    });
    let functions = (0..).zip(symbols.functions.into_values()).skip(1);
    let functions = functions.map(|(id, it)| Function {
        id,
        name: it.name,
        filename: it.file,
    });
    let profile = Profile {
        sample_types,
        samples: samples.collect(),
        mappings,
        locations: locations.collect(),
        functions: functions.collect(),
        strings: symbols.strings.into_values().collect(),
        // Profiles of one series and one moment could be taken for replicas of each other.
        time_nanos: part.span.start + i64::from(part.nth) * MILLISECOND,
        duration_nanos: part.span.end.abs_diff(part.span.start),
        period_type,
        period: period(&part.rows),
    };
    profile.encode_to_vec()
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, required, tag = "11")]
    period_type: ValueType,
    #[prost(uint64, tag = "12")]
    period: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint32, repeated, tag = "1")]
    locations: Vec<u32>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "5")]
    filename: u32,
    #[prost(uint32, tag = "6")]
    build_id: u32,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    mapping: u32,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Function {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    name: u32,
    #[prost(uint32, tag = "4")]
    filename: u32,
}
