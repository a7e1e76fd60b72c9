//! The page's files, and the questions that it asks.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use flame_render::viewer;
use serde_json::json;

use super::graph::Graph;
use super::guard::{self, Token};
use super::question::Question;
use super::site::Site;
use super::timeline;
use crate::daemon::Unavailable;

macro_rules! scripts {
    ($($name:ident)*) => {
        &[$((concat!(stringify!($name), ".js"), include_str!(concat!("web/", stringify!($name), ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = scripts! {
    api command export filters findings main marks plot ranges timeline times
};
const STYLE: &str = include_str!("web/ui.css");
const CONTROLS: &str = include_str!("web/controls.html");

pub fn router(site: Site, token: Token) -> Router {
    let with_slash = |Path(token): Path<String>| async move { Redirect::to(&format!("/{token}/")) };
    Router::new()
        .route("/{token}", get(with_slash))
        .route("/{token}/", get(page))
        .route(
            "/{token}/ui.css",
            get(([(header::CONTENT_TYPE, "text/css")], STYLE)),
        )
        .route("/{token}/roots", post(add_root))
        .route("/{token}/{name}", get(named))
        .layer(middleware::from_fn_with_state(token, guard::check))
        .with_state(Arc::new(site))
}

async fn page() -> Html<Vec<u8>> {
    let mut page = Vec::new();
    viewer::write_served(&mut page).expect("a vector takes any bytes");
    page.extend(CONTROLS.as_bytes());
    Html(page)
}

async fn named(
    State(site): State<Arc<Site>>,
    Path((_, name)): Path<(String, String)>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Response {
    if let Some(&(_, text)) = SCRIPTS.iter().find(|script| script.0 == name) {
        return ([(header::CONTENT_TYPE, "text/javascript")], text).into_response();
    }
    let question = Question::new(&parameters);
    let answer = tokio::task::spawn_blocking(move || answer(&site, &name, &question)).await;
    match answer {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => refusal(&error),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// The user has agreed to a folder.
async fn add_root(State(site): State<Arc<Site>>, folder: String) -> Response {
    match site.add_root(folder.as_ref()) {
        Ok(()) => Json(site.roots().folders()).into_response(),
        Err(error) => refusal(&error),
    }
}

fn refusal(error: &anyhow::Error) -> Response {
    let status = match error.is::<Unavailable>() {
        true => StatusCode::SERVICE_UNAVAILABLE,
        false => StatusCode::UNPROCESSABLE_ENTITY,
    };
    (status, format!("{error:#}")).into_response()
}

fn answer(site: &Site, name: &str, question: &Question) -> Result<Response> {
    Ok(match (name, name.strip_prefix("flame.")) {
        ("start", _) => {
            let start = json!({
                "source": site.source,
                "isFile": site.file.is_some(),
                "filters": site.flags.filters,
                "roots": site.roots().folders(),
            });
            Json(start).into_response()
        }
        ("timeline", _) if site.file.is_none() => {
            Json(timeline::load(&site.address, question)?).into_response()
        }
        ("graph", _) => Json(Graph::load(site, question, false)?.for_page(site)).into_response(),
        ("source", _) => {
            Json(Graph::load(site, question, true)?.source_of(&question.subject)).into_response()
        }
        (_, Some(ending)) => {
            let has_source = question.picture.iter().any(|it| it == "with-source");
            let file = Graph::load(site, question, has_source)?.into_file(ending, question)?;
            ([(header::CONTENT_DISPOSITION, "attachment")], file).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    })
}
