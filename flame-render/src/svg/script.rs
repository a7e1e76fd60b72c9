//! The script inside a picture.

/// Each after the modules that it imports.
const MODULES: [&str; 9] = [
    include_str!("../viewer/web/hash.js"),
    include_str!("../viewer/web/pattern.js"),
    include_str!("script/dom.js"),
    include_str!("script/frames.js"),
    include_str!("script/labels.js"),
    include_str!("script/zoom.js"),
    include_str!("script/search.js"),
    include_str!("script/cursor.js"),
    include_str!("flamegraph.js"),
];

/// The modules in one scope, as SVG cannot load them, and without their comments.
pub(super) fn text() -> String {
    let mut script = String::from("(() => {\n");
    let lines = MODULES.iter().flat_map(|module| module.lines());
    for line in lines.filter(|line| is_code(line.trim())) {
        script.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
    }
    script + "})();\n"
}

fn is_code(line: &str) -> bool {
    let starts = ["import ", "//", "/*", "*"];
    !line.is_empty() && !starts.iter().any(|start| line.starts_with(start))
}
