//! The page's markup, style, scripts and data, joined into one file.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quick_xml::escape::escape;
use serde::Serialize;
use serde_json::{Map, json};

use super::Data;

macro_rules! modules {
    ($($name:ident)*) => {
        &[$((stringify!($name), include_str!(concat!("web/", stringify!($name), ".js")))),*]
    };
}

const MODULES: &[(&str, &str)] = modules! {
    app chart data describe dom drag format functions graph hash heatmap host keys labels layout looks menu
    names narrow paint overview palette pattern rearrange search source stage standalone state strips
    table theme tooltip tree verdicts
};
const STYLE: &str = include_str!("web/viewer.css");
const BODY: &str = include_str!("web/body.html");

pub(super) enum Content<'a> {
    Embedded(&'a Data),
    Served,
}

pub(super) fn write(content: Content, mut output: impl Write) -> io::Result<()> {
    let (title, connections, own_files) = match content {
        Content::Embedded(data) => (escape(&data.opening.title), "'none'", ""),
        Content::Served => ("flamed".into(), "'self'", " 'self'"),
    };
    write!(
        output,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; connect-src {connections}; script-src 'unsafe-inline' data:{own_files}; style-src 'unsafe-inline'{own_files}; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
{STYLE}</style>
{BODY}"#
    )?;
    write_json(r#"type="importmap""#, &import_map(), &mut output)?;
    let start = match content {
        Content::Embedded(data) => {
            write_json(r#"type="application/json" id="data""#, data, &mut output)?;
            r#"<script type="module">import "viewer/standalone.js";</script>"#
        }
        Content::Served => r#"<script type="module" src="main.js"></script>"#,
    };
    writeln!(output, "{start}")
}

/// A module in a `data:` URL has no folder, so they import each other by names that this resolves.
fn import_map() -> impl Serialize {
    let entry = |&(name, source): &(&str, &str)| {
        let source = STANDARD.encode(source.replace(r#"from "./"#, r#"from "viewer/"#));
        let url = format!("data:text/javascript;base64,{source}");
        (format!("viewer/{name}.js"), url.into())
    };
    json!({ "imports": MODULES.iter().map(entry).collect::<Map<_, _>>() })
}

fn write_json(attributes: &str, value: &impl Serialize, mut output: impl Write) -> io::Result<()> {
    // Only `<` can end a script element, or start a comment in it.
    let text = serde_json::to_string(value)?.replace('<', r"\u003c");
    writeln!(output, "<script {attributes}>{text}</script>")
}
