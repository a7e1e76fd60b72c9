//! The check that stands before every call.

use std::{
    future,
    sync::Arc,
    task::{Context, Poll},
};

use http_body_util::BodyExt;
use hyper::{Request, Response, header::AUTHORIZATION};
use tonic::{Status, body::Body, codegen::BoxFuture, transport::server::TlsConnectInfo};
use tower::Service;

use super::{Client, HOW_TO_SEE_THE_HOST, Permit, Quota, Scope, Token};
use crate::listen::Caller;

/// The calls that confine their answer to the client's scope. All others need [`Scope::Host`].
const CONFINED_CALLS: [&str; 4] = [
    "/flame.v1.Profiler/Query",
    "/flame.v1.Profiler/Record",
    "/flame.v1.Profiler/Status",
    "/flame.v1.Watcher/Findings",
];
/// These tell nothing about the host.
const PUBLIC_SERVICES: [&str; 2] = ["/grpc.health.", "/grpc.reflection."];

/// Passes admitted calls on to `services`, with their [`Client`] attached.
#[derive(Clone)]
pub struct Gate<S> {
    pub services: S,
    pub token: Option<Token>,
    pub calls: Arc<Quota>,
}

impl<S> Gate<S> {
    fn admit(&self, request: &mut Request<Body>) -> Result<Permit, Status> {
        let shown = request.headers_mut().remove(AUTHORIZATION);
        let caller = request.extensions().get::<Caller>();
        let caller = caller.ok_or_else(|| Status::internal("the connection has no caller"))?;
        let client = caller.client;
        if let Client::Remote(_) = client {
            // TLS has verified any certificate that got this far.
            let tls = request.extensions().get::<TlsConnectInfo<Caller>>();
            let has_certificate = tls.is_some_and(|tls| tls.peer_certs().is_some());
            let has_token = (self.token.as_ref().zip(shown))
                .is_some_and(|(token, shown)| token.is_in(shown.as_bytes()));
            if !has_certificate && !has_token {
                return Err(Status::unauthenticated("the token is missing or wrong"));
            }
            caller.mark_authenticated();
        }
        check_scope(client.scope(), request.uri().path())?;
        request.extensions_mut().insert(client);
        self.calls.take(client)
    }
}

fn check_scope(scope: Scope, path: &str) -> Result<(), Status> {
    let is_public = PUBLIC_SERVICES.iter().any(|start| path.starts_with(start));
    if scope == Scope::Host || is_public || CONFINED_CALLS.contains(&path) {
        return Ok(());
    }
    Err(Status::permission_denied(format!(
        "this needs access to the whole host; {HOW_TO_SEE_THE_HOST}"
    )))
}

impl<S> Service<Request<Body>> for Gate<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
    S::Error: Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<Self::Response, Self::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.services.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let permit = match self.admit(&mut request) {
            Ok(permit) => permit,
            Err(refusal) => return Box::pin(future::ready(Ok(refusal.into_http()))),
        };
        let response = self.services.call(request);
        Box::pin(async move {
            // A streamed answer is work until its last message is taken.
            let hold_permit = move |frame| {
                let _held = &permit;
                frame
            };
            let response = response.await?;
            Ok(response.map(|body| Body::new(body.map_frame(hold_permit))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_is_not_listed_is_for_the_host_alone() {
        for path in ["/flame.v1.Profiler/Import", "/flame.v1.Profiler/Query2"] {
            assert!(check_scope(Scope::Host, path).is_ok());
            let refusal = check_scope(Scope::Owner(1000), path).unwrap_err();
            assert_eq!(refusal.code(), tonic::Code::PermissionDenied);
        }
    }
}
