//! speedscope's JSON, which py-spy, rbspy, dotnet-trace and pyinstrument also write.

mod events;
mod read;
mod track;
mod write;

pub use write::write;

use super::json::{self, has_key, starts_object};
use super::{Format, Head};

pub(super) const FORMAT: Format = Format {
    name: "speedscope",
    detect,
    read: read::read,
};

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";

fn detect(head: &Head) -> bool {
    let has = |key| has_key(head.text, key);
    starts_object(json::without_banner(head.text))
        && !has("traceEvents")
        && (head.text.contains(SCHEMA) || has("profiles") || (has("shared") && has("frames")))
}
