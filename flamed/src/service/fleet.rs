//! The `Query` call, for the fleet.

use flame_proto::v1;
use tonic::Status;

use super::{Service, blocking, query, unavailable};
use crate::{
    access::{Client, HOW_TO_SEE_THE_HOST, Scope},
    clock::Moment,
    fleet::TooLarge,
};

/// Each becomes part of a statement.
const MOST_FILTER_VALUES: usize = 4096;

pub async fn answer(
    service: &Service,
    client: Client,
    request: v1::QueryRequest,
) -> Result<query::Responses, Status> {
    if client.scope() != Scope::Host {
        return Err(Status::permission_denied(format!(
            "the fleet needs access to the whole host; {HOW_TO_SEE_THE_HOST}"
        )));
    }
    let Some(fleet) = service.sources.fleet.clone() else {
        return Err(Status::failed_precondition(
            "this flamed knows no fleet; start it with --clickhouse URL, or leave out --fleet",
        ));
    };
    let measure = request.measure();
    let values = request.filters.iter().map(|it| it.values.len().max(1));
    if values.sum::<usize>() > MOST_FILTER_VALUES {
        return Err(Status::invalid_argument(format!(
            "the filters have over {MOST_FILTER_VALUES} values; give those hosts a label"
        )));
    }
    let mut query = query::parse(request)?;
    let _waiting = query::watch(&mut query);
    let range = query.range;
    let turn = service.fleet_reads.clone().acquire_owned().await;
    let found = blocking(move || {
        let _turn = turn;
        fleet.answer(&query, measure)
    });
    let mut found = found.await?.map_err(|error| match error.is::<TooLarge>() {
        true => Status::resource_exhausted(error.to_string()),
        // Not UNAVAILABLE, which a client takes to be about flamed.
        false => Status::failed_precondition(format!("no answer for the fleet: {error:#}")),
    })?;
    let mut summary = query::summarize(
        &mut found.answer,
        measure,
        range,
        found.available,
        Moment::now().wall,
    );
    summary.fleet = Some(v1::FleetSummary { hosts: found.hosts });
    (query::send(summary, found.answer).await).map_err(unavailable)
}
