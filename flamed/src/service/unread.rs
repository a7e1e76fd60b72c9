//! Telling a client of the runtimes that cannot be read.

use flame_proto::v1;
use flame_sampler::UnreadRuntime;

use crate::access::View;

/// Those that a client with this view may know of.
pub fn shown(all: &[UnreadRuntime], view: Option<&View>) -> Vec<v1::UnreadRuntime> {
    let own = all
        .iter()
        .filter(|it| view.is_none_or(|view| view.is_of(it.owner)));
    own.map(|it| v1::UnreadRuntime {
        pid: view
            .map_or(Some(it.pid), |view| view.own_pid(it.pid))
            .unwrap_or(0),
        name: it.name.clone(),
        reason: it.reason.clone(),
    })
    .collect()
}
