//! The call tree under `head`, which nests as deeply as the program's stacks.

use super::tree::Node;
use crate::formats::json::Json;
use crate::formats::{MAX_DEPTH, ReadError};

pub(super) fn read(json: &mut Json) -> Result<Vec<Node>, ReadError> {
    let mut nodes = Vec::new();
    let mut callers: Vec<Node> = Vec::new();
    // Nodes need no id where no sample names them. V8's own are positive.
    let mut spare_id = 0;
    let mut open = |json: &mut Json| {
        spare_id -= 1;
        json.open(b'{').map(|()| Node {
            id: spare_id,
            ..Node::default()
        })
    };
    let mut node = open(json)?;
    loop {
        let is_among_children = match json.next_key()?.as_deref() {
            Some("children") => json.open(b'[').map(|()| true)?,
            Some(key) => read_field(json, key, &mut node).map(|()| false)?,
            None => {
                let id = node.id;
                nodes.push(node);
                let Some(caller) = callers.pop() else {
                    return Ok(nodes);
                };
                node = caller;
                node.children.push(id);
                true
            }
        };
        if is_among_children && json.next_item()? {
            if callers.len() == MAX_DEPTH {
                return Err(json.invalid(format_args!(
                    "a stack is over the limit of {MAX_DEPTH} frames"
                )));
            }
            callers.push(std::mem::replace(&mut node, open(json)?));
        }
    }
}

fn read_field(json: &mut Json, key: &str, node: &mut Node) -> Result<(), ReadError> {
    match key {
        "id" => node.id = json.value()?,
        "callFrame" => node.call_frame = json.value()?,
        "functionName" => node.call_frame.function_name = json.value()?,
        "url" => node.call_frame.url = json.value()?,
        // Outside `callFrame`, lines count from 1.
        "lineNumber" => node.call_frame.line_number = json.value::<i64>()?.checked_sub(1),
        "hitCount" => node.hit_count = json.value()?,
        "selfSize" => node.self_size = json.value()?,
        _ => json.skip()?,
    }
    Ok(())
}
