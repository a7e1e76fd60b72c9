//! The `Findings` call.

use flame_proto::v1;

use crate::{access::Scope, clock::Moment, findings::Findings, wire};

pub fn list(
    findings: Option<&Findings>,
    scope: Scope,
    request: v1::FindingsRequest,
) -> v1::FindingsResponse {
    let all = findings.map(|it| it.list(scope.owner(), Moment::now().wall));
    let (mut response, range) = (all.unwrap_or_default(), request.range.unwrap_or_default());
    let start = range.start.map_or(i64::MIN, wire::wall_time);
    let end = range.end.map_or(i64::MAX, wire::wall_time);
    response.findings.retain(|it| {
        let at = wire::wall_time(it.at.unwrap_or_default());
        at < end && (at >= start || it.lasting)
    });
    response
}
