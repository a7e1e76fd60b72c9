//! What a request holds, checked against the published rules of its format.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use serde_json::{Value, json};

use super::schemas::{OTLP, at, bytes, decode, list, number};

pub const HZ: u64 = 199;

/// One profile, with its stacks as `flamectl collapse` prints them.
pub struct Received {
    pub id: Vec<u8>,
    pub start: u64,
    pub labels: BTreeMap<String, String>,
    pub stacks: Vec<(String, u64)>,
    /// The distinct sets of attributes of its samples.
    pub attributes: BTreeSet<String>,
    /// Those of the request's mappings.
    pub build_ids: BTreeSet<String>,
    /// Gzipped, if it came as that.
    pub pprof: Vec<u8>,
    pub pprof_size: usize,
}

pub fn gunzip(gzipped: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(gzipped);
    decoder.read_to_end(&mut plain).unwrap();
    plain
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn folded(comm: &str, mut leaf_first: Vec<String>) -> String {
    leaf_first.push(comm.into());
    let names = leaf_first.iter().rev().map(|name| name.replace(';', ":"));
    Vec::from_iter(names).join(";")
}

fn frames(lines: &Value, is_kernel: bool, name: impl Fn(&Value) -> String) -> Vec<String> {
    let frames = list(lines).iter().enumerate().map(|(index, line)| {
        let is_inlined = index + 1 < list(lines).len();
        let suffix = if is_kernel { "_[k]" } else { "" };
        name(line) + if is_inlined { "_[i]" } else { suffix }
    });
    frames.collect()
}

fn assert_timed(period: &Value, duration: &Value) {
    assert!(number(period).abs_diff(1_000_000_000 / HZ) <= 1, "{period}");
    assert!(number(duration) > 0);
}

/// Parca takes the function `before` the one that a line names: 1, where others have 0.
pub fn otlp(request: &[u8], before: u64) -> Vec<Received> {
    let request = decode(&format!("{OTLP}.ExportProfilesServiceRequest"), request);
    let tables = &request["dictionary"];
    for name in "mapping location function link string attribute stack".split(' ') {
        let table = list(&tables[format!("{name}_table")]);
        let zero = if name == "string" {
            json!("")
        } else {
            json!({})
        };
        assert_eq!(table[0], zero, "{name}");
        let distinct = BTreeSet::from_iter(table.iter().map(Value::to_string));
        assert_eq!(distinct.len(), table.len(), "{name}");
    }
    let string = |index: &Value| text(at(&tables["string_table"], index));
    let kind = |it: &Value| [&it["type_strindex"], &it["unit_strindex"]].map(string);
    let attributes = |owner: &Value| {
        let all = list(&owner["attribute_indices"]).iter();
        let all = all.map(|index| at(&tables["attribute_table"], index));
        Value::from_iter(all.map(|it| (string(&it["key_strindex"]), it["value"].clone())))
    };
    let locations = Vec::from_iter(list(&tables["location_table"]).iter().map(|location| {
        assert_eq!(number(&location["address"]), 0);
        string(&at(&tables["mapping_table"], &location["mapping_index"])["filename_strindex"]);
        let is_kernel = attributes(location)["profile.frame.type"]["string_value"] == "kernel";
        frames(&location["lines"], is_kernel, |line| {
            let index = json!(number(&line["function_index"]) - before);
            string(&at(&tables["function_table"], &index)["name_strindex"])
        })
    }));
    let stack = |sample: &Value| {
        let attributes = attributes(sample);
        let indices = &at(&tables["stack_table"], &sample["stack_index"])["location_indices"];
        let frames = (list(indices).iter()).flat_map(|it| locations[number(it) as usize].clone());
        let comm = text(&attributes["process.executable.name"]["string_value"]);
        assert_eq!(list(&sample["values"]).len(), 1);
        (
            folded(&comm, frames.collect()),
            number(&sample["values"][0]),
        )
    };
    let build_ids = list(&tables["mapping_table"]).iter().filter_map(|it| {
        Some(
            attributes(it)["process.executable.build_id.gnu"]["string_value"]
                .as_str()?
                .into(),
        )
    });
    let mut received = Vec::new();
    for resource in list(&request["resource_profiles"]) {
        let labels = list(&resource["resource"]["attributes"]).iter();
        let labels = labels.map(|it| (text(&it["key"]), text(&it["value"]["string_value"])));
        let scopes = list(&resource["scope_profiles"]).iter();
        for profile in scopes.flat_map(|scope| list(&scope["profiles"])) {
            assert_eq!(kind(&profile["sample_type"]), ["samples", "count"]);
            assert_eq!(kind(&profile["period_type"]), ["cpu", "nanoseconds"]);
            assert_timed(&profile["period"], &profile["duration_nano"]);
            assert_eq!(bytes(&profile["profile_id"]).len(), 16);
            received.push(Received {
                id: bytes(&profile["profile_id"]),
                start: number(&profile["time_unix_nano"]),
                labels: labels.clone().collect(),
                stacks: list(&profile["samples"]).iter().map(stack).collect(),
                attributes: (list(&profile["samples"]).iter())
                    .map(|it| attributes(it).to_string())
                    .collect(),
                build_ids: build_ids.clone().collect(),
                pprof: Vec::new(),
                pprof_size: 0,
            });
        }
    }
    received
}

pub fn pyroscope(request: &[u8]) -> Vec<Received> {
    let mut received = Vec::new();
    for series in list(&decode("PushRequest", request)["series"]) {
        let pairs = list(&series["labels"]).iter();
        let labels = BTreeMap::from_iter(pairs.map(|it| (text(&it["name"]), text(&it["value"]))));
        assert!(labels.len() == list(&series["labels"]).len() && labels.len() <= 30);
        assert!(labels["__name__"] == "process_cpu" && !labels["service_name"].is_empty());
        for (name, value) in &labels {
            assert!(
                name.chars()
                    .all(|it| it.is_ascii_alphanumeric() || it == '_')
            );
            assert!(!name.starts_with(|it: char| it.is_ascii_digit()));
            assert!(name.len() <= 1024 && value.len() <= 2048);
        }
        received.extend(list(&series["samples"]).iter().map(|it| pprof(it, &labels)));
    }
    received
}

fn pprof(raw: &Value, labels: &BTreeMap<String, String>) -> Received {
    let plain = gunzip(&bytes(&raw["raw_profile"]));
    let profile = decode("Profile", &plain);
    assert!(plain.len() <= 4 << 20 && list(&profile["sample"]).len() <= 16_000);
    assert_eq!(profile["string_table"][0], "");
    let string = |index: &Value| text(at(&profile["string_table"], index));
    let kind = |it: &Value| [&it["type"], &it["unit"]].map(string).join(":");
    let kinds = Vec::from_iter(list(&profile["sample_type"]).iter().map(kind));
    assert_eq!(kinds, ["samples:count", "cpu:nanoseconds"]);
    assert_eq!(kind(&profile["period_type"]), "cpu:nanoseconds");
    assert_timed(&profile["period"], &profile["duration_nanos"]);
    let [mappings, functions, locations] = ["mapping", "function", "location"].map(|name| {
        BTreeMap::from_iter(
            list(&profile[name])
                .iter()
                .map(|it| (it["id"].as_u64().unwrap(), it)),
        )
    });
    let location = |id: &Value| {
        let location = locations[&number(id)];
        assert_eq!(number(&location["address"]), 0);
        let module = string(&mappings[&number(&location["mapping_id"])]["filename"]);
        frames(&location["line"], module == "kernel", |line| {
            string(&functions[&number(&line["function_id"])]["name"])
        })
    };
    let stacks = list(&profile["sample"]).iter().map(|sample| {
        assert!(sample["label"].is_null(), "each would make a series");
        let (count, time) = (number(&sample["value"][0]), number(&sample["value"][1]));
        assert_eq!(time, count * number(&profile["period"]));
        let frames = list(&sample["location_id"]).iter().flat_map(location);
        (folded(&labels["comm"], frames.collect()), count)
    });
    Received {
        id: text(&raw["id"]).into(),
        start: number(&profile["time_nanos"]),
        labels: labels.clone(),
        stacks: stacks.collect(),
        attributes: BTreeSet::new(),
        build_ids: (mappings.values().map(|it| string(&it["build_id"]))).collect(),
        pprof: bytes(&raw["raw_profile"]),
        pprof_size: plain.len(),
    }
}
