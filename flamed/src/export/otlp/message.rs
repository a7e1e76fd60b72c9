//! The fields of opentelemetry-proto 1.10 that we use. Text is an index into the string table. On
//! the wire our unsigned numbers are the same as the schema's signed ones.

use prost::{Message, Oneof};

use crate::export::symbols::{Line, ValueType};

#[derive(Message)]
pub struct Request {
    #[prost(message, repeated, tag = "1")]
    pub resources: Vec<ResourceProfiles>,
    #[prost(message, required, tag = "2")]
    pub dictionary: Dictionary,
}

#[derive(Message)]
pub struct Response {
    #[prost(message, optional, tag = "1")]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
pub struct PartialSuccess {
    #[prost(uint64, tag = "1")]
    pub rejected_profiles: u64,
    #[prost(string, tag = "2")]
    pub error_message: String,
}

#[derive(Message)]
pub struct ResourceProfiles {
    #[prost(message, required, tag = "1")]
    pub resource: Resource,
    #[prost(message, required, tag = "2")]
    pub scope_profiles: ScopeProfiles,
}

#[derive(Message)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: AnyValue,
}

#[derive(PartialEq, Eq, Hash, Message)]
pub struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 3")]
    pub value: Option<Value>,
}

#[derive(PartialEq, Eq, Hash, Oneof)]
pub enum Value {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(int64, tag = "3")]
    Integer(i64),
}

#[derive(Message)]
pub struct ScopeProfiles {
    #[prost(message, required, tag = "1")]
    pub scope: Scope,
    #[prost(message, required, tag = "2")]
    pub profile: Profile,
}

#[derive(Message)]
pub struct Scope {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
}

#[derive(Message)]
pub struct Profile {
    #[prost(message, required, tag = "1")]
    pub sample_type: ValueType,
    #[prost(message, repeated, tag = "2")]
    pub samples: Vec<Sample>,
    #[prost(fixed64, tag = "3")]
    pub time_unix_nano: u64,
    #[prost(uint64, tag = "4")]
    pub duration_nano: u64,
    #[prost(message, required, tag = "5")]
    pub period_type: ValueType,
    #[prost(uint64, tag = "6")]
    pub period: u64,
    #[prost(bytes, tag = "7")]
    pub id: Vec<u8>,
}

#[derive(Message)]
pub struct Sample {
    #[prost(uint32, tag = "1")]
    pub stack: u32,
    #[prost(uint32, repeated, tag = "2")]
    pub attributes: Vec<u32>,
    #[prost(uint64, repeated, tag = "4")]
    pub values: Vec<u64>,
}

#[derive(Message)]
pub struct Dictionary {
    #[prost(message, repeated, tag = "1")]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "2")]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = "3")]
    pub functions: Vec<Function>,
    /// Only the empty one that every table starts with.
    #[prost(message, required, tag = "4")]
    pub links: (),
    #[prost(string, repeated, tag = "5")]
    pub strings: Vec<String>,
    #[prost(message, repeated, tag = "6")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "7")]
    pub stacks: Vec<Stack>,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint32, tag = "4")]
    pub filename: u32,
    #[prost(uint32, repeated, tag = "5")]
    pub attributes: Vec<u32>,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint32, tag = "1")]
    pub mapping: u32,
    #[prost(message, repeated, tag = "3")]
    pub lines: Vec<Line>,
    #[prost(uint32, repeated, tag = "4")]
    pub attributes: Vec<u32>,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint32, tag = "2")]
    pub system_name: u32,
    #[prost(uint32, tag = "3")]
    pub filename: u32,
}

#[derive(PartialEq, Eq, Hash, Message)]
pub struct Attribute {
    #[prost(uint32, tag = "1")]
    pub key: u32,
    #[prost(message, optional, tag = "2")]
    pub value: Option<AnyValue>,
}

#[derive(PartialEq, Eq, Hash, Message)]
pub struct Stack {
    #[prost(uint32, repeated, tag = "1")]
    pub locations: Vec<u32>,
}
