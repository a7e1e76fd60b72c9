//! Links, tooltips and attributes that a file gives to the frames of some functions.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use super::side_file;

const LINK_SCHEMES: [&str; 4] = ["http", "https", "file", "mailto"];
const INERT: [&str; 5] = ["id", "class", "target", "rel", "role"];
const STYLING: [&str; 12] = [
    "style",
    "cursor",
    "opacity",
    "fill",
    "fill-opacity",
    "stroke",
    "stroke-width",
    "stroke-opacity",
    "stroke-dasharray",
    "font-weight",
    "font-style",
    "text-decoration",
];
/// The picture's script reads these.
const RESERVED: [&str; 2] = ["data-cell", "data-name"];

/// By function, what its frames get. Nothing in it can run a script or fetch anything unasked.
#[derive(Clone, Debug, Default)]
pub struct FrameAttributes {
    by_function: HashMap<String, Extras>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Extras {
    /// In place of the tooltip.
    pub title: Option<String>,
    pub attributes: BTreeMap<String, String>,
}

impl FrameAttributes {
    /// Reads lines of a function's name and `name=value` pairs, with tabs between them. The value
    /// of `g_extra` or `a_extra` is itself a list of attributes.
    pub fn read(input: impl Read) -> io::Result<Self> {
        let mut all = Self::default();
        for (number, line) in side_file::lines(&side_file::text(input)?) {
            let malformed = || side_file::malformed(number, "a name, a tab and `name=value` pairs");
            let (function, fields) = line.split_once('\t').ok_or_else(malformed)?;
            let extras = all.by_function.entry(function.into()).or_default();
            for field in fields.split('\t').filter(|field| !field.trim().is_empty()) {
                let (name, value) = field.split_once('=').ok_or_else(malformed)?;
                let pairs = match (name.trim(), unquoted(value.trim())) {
                    ("g_extra" | "a_extra", list) => attribute_list(list),
                    pair => vec![pair],
                };
                for (name, value) in pairs {
                    if let Err(reason) = extras.set(name, value) {
                        let warning = format!("line {number}: `{name}` is left out, as {reason}");
                        all.warnings.push(warning);
                    }
                }
            }
        }
        Ok(all)
    }

    /// What was left out, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn get(&self, function: &str) -> Option<&Extras> {
        self.by_function.get(function)
    }
}

impl Extras {
    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let name = match name {
            "title" => {
                self.title = Some(value.into());
                return Ok(());
            }
            "href" | "xlink:href" if is_plain_link(value) => {
                // Else the link would open inside the <object> that holds the picture.
                let target = self.attributes.entry("target".into());
                target.or_insert_with(|| "_top".into());
                "href"
            }
            "href" | "xlink:href" => return Err("a link is relative, http, https, file or mailto"),
            _ if STYLING.contains(&name) && is_plain_css(value) => name,
            _ if STYLING.contains(&name) => return Err("its value could load another file"),
            _ if INERT.contains(&name) || is_custom(name) => name,
            _ => return Err("it is not known to be harmless"),
        };
        self.attributes.insert(name.into(), value.into());
        Ok(())
    }
}

fn unquoted(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

/// The pairs of `a="b c" d=e`.
fn attribute_list(list: &str) -> Vec<(&str, &str)> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([^ =]+) *= *("[^"]*"|'[^']*'|[^ ]*)"#).expect("the pattern is valid")
    });
    let pairs = PAIR.captures_iter(list).map(|found| found.extract().1);
    pairs.map(|[name, value]| (name, unquoted(value))).collect()
}

fn is_plain_link(link: &str) -> bool {
    let start = link.split(['/', '?', '#']).next().unwrap_or(link);
    start.split_once(':').is_none_or(|(scheme, _)| {
        (LINK_SCHEMES.iter()).any(|known| scheme.eq_ignore_ascii_case(known))
    })
}

/// Whether it calls no function but those that name a colour.
fn is_plain_css(value: &str) -> bool {
    value.match_indices('(').all(|(position, _)| {
        let function = value[..position].rsplit([' ', ':']).next();
        matches!(function, Some("rgb" | "rgba" | "hsl" | "hsla"))
    })
}

fn is_custom(name: &str) -> bool {
    (name.starts_with("data-") || name.starts_with("aria-"))
        && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
        && !RESERVED.contains(&name)
}
