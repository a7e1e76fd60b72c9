//! From rows to an export request, with one resource and one profile for each service.

use std::collections::BTreeMap;

use flame_profile::{LabelsId, Profile, Row, label};
use indexmap::IndexMap;
use opentelemetry_proto::tonic::{
    collector::profiles::v1development::ExportProfilesServiceRequest as Request,
    common::v1::{InstrumentationScope, KeyValue},
    profiles::v1development as otlp,
    resource::v1::Resource,
};
use prost::Message;

use super::tables::{Tables, Value};
use crate::export::{
    delivery::{Part, id_of, period},
    origin::{Origin, group},
};

const PROGRAM: &str = "process.executable.name";

/// A label, its attribute, and whether that is an integer. Their values keep changing, and would soon
/// use up Pyroscope's 5,000 series.
const PROCESS_ATTRIBUTES: [(&str, &str, bool); 6] = [
    (label::PID, "process.pid", true),
    (label::COMM, PROGRAM, false),
    (label::THREAD, "thread.name", false),
    (label::UID, "process.real_user.id", true),
    (label::CGROUP, "process.linux.cgroup", false),
    (label::UNIT, "systemd.unit", false),
];

pub fn request(part: &Part, host: &str, is_per_process: bool) -> Request {
    let mut tables = Tables::default();
    let groups = group(part.profile, &part.rows, |origin| resource(origin, host));
    let resources = groups.into_iter().map(|(attributes, positions)| {
        let rows = Vec::from_iter(positions.into_iter().map(|it| part.rows[it]));
        let attributes = attributes.into_iter().map(|(key, text)| KeyValue {
            key: key.into(),
            value: Some(Value::Text(text.into()).into()),
            key_strindex: 0,
        });
        let resource = Resource {
            attributes: attributes.collect(),
            ..Default::default()
        };
        let mut profile = profile(&mut tables, part, &rows, is_per_process);
        // Two parts of a window can have the same indices into different tables.
        let identity = [
            resource.encode_to_vec(),
            profile.encode_to_vec(),
            part.nth.to_be_bytes().into(),
        ];
        profile.profile_id = id_of(&identity.concat()).into();
        let scope = otlp::ScopeProfiles {
            scope: Some(InstrumentationScope {
                name: env!("CARGO_PKG_NAME").into(),
                version: env!("CARGO_PKG_VERSION").into(),
                ..Default::default()
            }),
            profiles: vec![profile],
            ..Default::default()
        };
        otlp::ResourceProfiles {
            resource: Some(resource),
            scope_profiles: vec![scope],
            ..Default::default()
        }
    });
    Request {
        resource_profiles: resources.collect(),
        dictionary: Some(tables.finish()),
    }
}

/// Parca reads the function before the one that a line names, so each gets a twin there.
pub fn double_functions(dictionary: &mut otlp::ProfilesDictionary) {
    let pairs = dictionary
        .function_table
        .split_off(1)
        .into_iter()
        .map(|it| {
            let system_name_strindex = it.name_strindex;
            [
                otlp::Function {
                    system_name_strindex,
                    ..it
                },
                it,
            ]
        });
    dictionary.function_table.extend(pairs.flatten());
    for line in (dictionary.location_table.iter_mut()).flat_map(|it| &mut it.lines) {
        line.function_index *= 2;
    }
}

fn resource<'a>(origin: Origin<'a>, host: &'a str) -> BTreeMap<&'a str, &'a str> {
    let mut attributes = BTreeMap::from([("host.name", host), ("service.name", origin.service)]);
    attributes.extend(origin.container.map(|id| ("container.id", id)));
    attributes.extend(origin.pod.map(|uid| ("k8s.pod.uid", uid)));
    attributes.extend(origin.given.into_iter().map(|(key, value)| match key {
        label::HOST => ("host.name", value),
        "service_name" => ("service.name", value),
        _ => (key, value),
    }));
    attributes
}

fn profile(tables: &mut Tables, part: &Part, rows: &[Row], is_per_process: bool) -> otlp::Profile {
    let (mut counts, mut known) = (IndexMap::<_, i64>::new(), IndexMap::new());
    for row in rows {
        let stack = tables.stack(part.profile, row.stack);
        let attributes = known
            .entry(row.labels)
            .or_insert_with(|| match is_per_process {
                true => process_attributes(tables, part.profile, row.labels),
                false => {
                    let program = Origin::of(part.profile, row.labels).program;
                    vec![tables.attribute(PROGRAM, Value::Text(program.into()))]
                }
            });
        *counts.entry((stack, attributes.clone())).or_default() += row.values[0] as i64;
    }
    let samples = counts
        .into_iter()
        .map(|((stack_index, attribute_indices), count)| otlp::Sample {
            stack_index,
            attribute_indices,
            values: vec![count],
            ..Default::default()
        });
    otlp::Profile {
        sample_type: Some(tables.value_type("samples", "count")),
        samples: samples.collect(),
        time_unix_nano: part.span.start.max(0) as u64,
        duration_nano: part.span.end.abs_diff(part.span.start),
        period_type: Some(tables.value_type("cpu", "nanoseconds")),
        period: period(rows) as i64,
        ..Default::default()
    }
}

fn process_attributes(tables: &mut Tables, profile: &Profile, labels: LabelsId) -> Vec<i32> {
    let attributes = PROCESS_ATTRIBUTES
        .iter()
        .filter_map(|&(label, key, is_integer)| {
            let text = profile.label(labels, label).filter(|it| !it.is_empty())?;
            let value = match is_integer {
                true => Value::Integer(text.parse().ok()?),
                false => Value::Text(text.into()),
            };
            Some(tables.attribute(key, value))
        });
    attributes.collect()
}
