//! From rows to an export request, with one resource and one profile for each service.

use std::collections::BTreeMap;

use flame_profile::{LabelsId, Profile, Row, label};
use indexmap::IndexMap;
use prost::Message;

use super::message::{self, AnyValue, Attribute, Value};
use crate::export::{
    delivery::{Part, id_of, period},
    origin::{Origin, group},
    symbols::{CPU_TIME, SAMPLES, Symbols, Table},
};

const PROGRAM: &str = "process.executable.name";
const BUILD_ID: &str = "process.executable.build_id.gnu";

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

pub fn request(part: &Part, host: &str, is_per_process: bool) -> message::Request {
    let mut tables = Tables {
        is_per_process,
        ..Tables::default()
    };
    let groups = group(part.profile, &part.rows, |origin| resource(origin, host));
    let resources = groups.into_iter().map(|(attributes, positions)| {
        let rows = Vec::from_iter(positions.into_iter().map(|it| part.rows[it]));
        let attributes = attributes.into_iter().map(|(key, text)| message::KeyValue {
            key: key.into(),
            value: Value::Text(text.into()).into(),
        });
        let mut resource = message::ResourceProfiles {
            resource: message::Resource {
                attributes: attributes.collect(),
            },
            scope_profiles: message::ScopeProfiles {
                scope: message::Scope {
                    name: env!("CARGO_PKG_NAME").into(),
                    version: env!("CARGO_PKG_VERSION").into(),
                },
                profile: tables.profile(part, &rows),
            },
        };
        // Two parts of a window can have the same indices into different tables.
        let identity = [resource.encode_to_vec(), part.nth.to_be_bytes().into()].concat();
        resource.scope_profiles.profile.id = id_of(&identity).into();
        resource
    });
    message::Request {
        resources: resources.collect(),
        dictionary: tables.finish(),
    }
}

/// Parca reads the function before the one that a line names, so each gets a twin there.
pub fn double_functions(dictionary: &mut message::Dictionary) {
    let pairs = dictionary.functions.split_off(1).into_iter().map(|it| {
        let system_name = it.name;
        [message::Function { system_name, ..it }, it]
    });
    dictionary.functions.extend(pairs.flatten());
    for line in (dictionary.locations.iter_mut()).flat_map(|it| &mut it.lines) {
        line.function *= 2;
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

impl From<Value> for AnyValue {
    fn from(value: Value) -> Self {
        Self { value: Some(value) }
    }
}

#[derive(Default)]
struct Tables {
    is_per_process: bool,
    symbols: Symbols,
    attributes: Table<Attribute>,
    stacks: Table<message::Stack>,
}

impl Tables {
    fn profile(&mut self, part: &Part, rows: &[Row]) -> message::Profile {
        let (mut counts, mut known) = (IndexMap::<_, u64>::new(), IndexMap::new());
        for row in rows {
            let locations = self.symbols.stack(part.profile, row.stack);
            let stack = self.stacks.position(message::Stack { locations });
            let attributes = (known.entry(row.labels))
                .or_insert_with(|| self.sample_attributes(part.profile, row.labels));
            *counts.entry((stack, attributes.clone())).or_default() += row.values[0] as u64;
        }
        let samples = (counts.into_iter()).map(|((stack, attributes), count)| message::Sample {
            stack,
            attributes,
            values: vec![count],
        });
        message::Profile {
            sample_type: self.symbols.value_type(SAMPLES),
            samples: samples.collect(),
            time_unix_nano: part.span.start.max(0) as u64,
            duration_nano: part.span.end.abs_diff(part.span.start),
            period_type: self.symbols.value_type(CPU_TIME),
            period: period(rows),
            id: Vec::new(),
        }
    }

    fn sample_attributes(&mut self, profile: &Profile, labels: LabelsId) -> Vec<u32> {
        if !self.is_per_process {
            let program = Origin::of(profile, labels).program;
            return vec![self.attribute(PROGRAM, Value::Text(program.into()))];
        }
        let attributes = PROCESS_ATTRIBUTES
            .iter()
            .filter_map(|&(label, key, is_integer)| {
                let text = profile.label(labels, label).filter(|it| !it.is_empty())?;
                let value = match is_integer {
                    true => Value::Integer(text.parse().ok()?),
                    false => Value::Text(text.into()),
                };
                Some(self.attribute(key, value))
            });
        attributes.collect()
    }

    fn attribute(&mut self, key: &str, value: Value) -> u32 {
        let (key, value) = (self.symbols.string(key), Some(value.into()));
        self.attributes.position(Attribute { key, value })
    }

    fn finish(mut self) -> message::Dictionary {
        let locations = std::mem::take(&mut self.symbols.locations).into_values();
        let locations = Vec::from_iter(locations.map(|location| {
            let frame_type = (location.frame_type)
                .map(|it| self.attribute("profile.frame.type", Value::Text(it.into())));
            message::Location {
                mapping: location.module,
                lines: location.lines,
                attributes: frame_type.into_iter().collect(),
            }
        }));
        let modules = std::mem::take(&mut self.symbols.modules).into_values();
        let mappings = Vec::from_iter(modules.map(|module| {
            let build_id = Some(module.build_id).filter(|it| !it.is_empty());
            let build_id = build_id.map(|it| self.attribute(BUILD_ID, Value::Text(it)));
            message::Mapping {
                filename: module.name,
                attributes: build_id.into_iter().collect(),
            }
        }));
        let functions = (self.symbols.functions.into_values()).map(|it| message::Function {
            name: it.name,
            system_name: 0,
            filename: it.file,
        });
        message::Dictionary {
            mappings,
            locations,
            functions: functions.collect(),
            links: (),
            strings: self.symbols.strings.into_values().collect(),
            attributes: self.attributes.into_values().collect(),
            stacks: self.stacks.into_values().collect(),
        }
    }
}
