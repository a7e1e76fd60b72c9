//! The backends' schemas, from their makers' crates. Those are fetched and read, as building them
//! would bring in two SDKs.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use protox::prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, Value as Field};
use serde_json::{Value, json};

use crate::host::succeed;

pub const OTLP: &str = "opentelemetry.proto.collector.profiles.v1development";

pub static SCHEMAS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let otlp = fetched("opentelemetry-proto", "0.32.0").join("src/proto/opentelemetry-proto");
    let changes = fs::read_to_string(otlp.join("CHANGELOG.md")).unwrap();
    let newest = changes.lines().find(|line| line.starts_with("## 1."));
    assert!(newest.unwrap().starts_with("## 1.10.0"));

    let generated = fetched("pyroscope", "2.1.5").join("src/encode/gen");
    let files = ["push.rs", "types.rs", "google.rs"];
    let rust = files.map(|name| fs::read_to_string(generated.join(name)).unwrap());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("push.proto"), as_proto(&rust.concat())).unwrap();

    let mut compiler = protox::Compiler::new([&otlp, folder.path()]).unwrap();
    let service = format!("{}/profiles_service.proto", OTLP.replace('.', "/"));
    compiler.open_files([&service, "push.proto"]).unwrap();
    compiler.descriptor_pool()
});

fn fetched(name: &str, version: &str) -> PathBuf {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.unwrap_or_else(|| Path::new(&env::var("HOME").unwrap()).join(".cargo"));
    let find = || {
        let registries = fs::read_dir(home.join("registry/src")).ok()?.flatten();
        let mut folders = registries.map(|it| it.path().join(format!("{name}-{version}")));
        folders.find(|it| it.join(".cargo-ok").exists())
    };
    find().unwrap_or_else(|| {
        succeed(Command::new(env!("CARGO")).args(["info", &format!("{name}@{version}")]));
        find().expect("cargo info unpacks the crate")
    })
}

/// Pyroscope's crate has only what prost made of the schema, which names each field's type and tag.
fn as_proto(rust: &str) -> String {
    let (mut proto, mut attribute) = (String::from("syntax = \"proto3\";\n"), "");
    for line in rust.lines().map(str::trim) {
        if let Some(message) = line.strip_prefix("pub struct ") {
            proto += &format!("message {message}\n");
        } else if let Some(rest) = line.strip_prefix("#[prost(") {
            attribute = rest;
        } else if let Some((name, rust_type)) =
            line.strip_prefix("pub ").and_then(|it| it.split_once(':'))
        {
            let kind = match attribute.split([',', ' ']).next().unwrap() {
                "message" => rust_type.rsplit([':', '<']).next().unwrap(),
                scalar => scalar,
            };
            let (kind, name) = (kind.trim_end_matches(['>', ',']), name.replace("r#", ""));
            let repeated = attribute.contains("repeated").then_some("repeated");
            let tag = attribute.rsplit('"').nth(1).unwrap();
            proto += &format!("{} {kind} {name} = {tag};\n", repeated.unwrap_or_default());
        } else if line == "}" {
            proto += "}\n";
        }
    }
    proto
}

pub fn message(name: &str) -> DynamicMessage {
    DynamicMessage::new(SCHEMAS.get_message_by_name(name).unwrap())
}

/// The fields that are set, by their names in the schema. Any other field is a fault.
pub fn decode(name: &str, bytes: &[u8]) -> Value {
    as_json(&DynamicMessage::decode(message(name).descriptor(), bytes).unwrap())
}

fn as_json(message: &DynamicMessage) -> Value {
    assert_eq!(message.unknown_fields().count(), 0);
    let fields = message.fields();
    Value::Object(
        (fields.map(|(field, value)| (field.name().into(), field_as_json(value)))).collect(),
    )
}

fn field_as_json(field: &Field) -> Value {
    match field {
        Field::Message(it) => as_json(it),
        Field::List(it) => it.iter().map(field_as_json).collect(),
        Field::String(it) => json!(it),
        Field::Bytes(it) => json!(it[..]),
        Field::Bool(it) => json!(it),
        Field::I32(it) => json!(it),
        Field::I64(it) => json!(it),
        Field::U64(it) => json!(it),
        other => panic!("flamed sends no {other:?}"),
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> u64 {
    (value.as_u64()).unwrap_or_else(|| {
        if value.is_null() {
            0
        } else {
            panic!("{value}")
        }
    })
}

pub fn bytes(value: &Value) -> Vec<u8> {
    list(value).iter().map(|it| number(it) as u8).collect()
}

/// The entry of `table` at `index`, which must exist.
pub fn at<'a>(table: &'a Value, index: &Value) -> &'a Value {
    &list(table)[number(index) as usize]
}
