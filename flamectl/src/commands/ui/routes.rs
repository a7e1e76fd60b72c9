//! The page's files, and the questions that it asks.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use flame_render::viewer;
use serde_json::json;

use super::graph::Graph;
use super::guard::{self, Token};
use super::question::Question;
use super::{Site, timeline};

const SCRIPT: &str = "text/javascript";
/// Each with its name and type.
const FILES: &[(&str, &str, &str)] = &[
    ("api.js", SCRIPT, include_str!("web/api.js")),
    ("export.js", SCRIPT, include_str!("web/export.js")),
    ("filters.js", SCRIPT, include_str!("web/filters.js")),
    ("main.js", SCRIPT, include_str!("web/main.js")),
    ("plot.js", SCRIPT, include_str!("web/plot.js")),
    ("ranges.js", SCRIPT, include_str!("web/ranges.js")),
    ("timeline.js", SCRIPT, include_str!("web/timeline.js")),
    ("times.js", SCRIPT, include_str!("web/times.js")),
    ("ui.css", "text/css", include_str!("web/ui.css")),
];
const CONTROLS: &str = include_str!("web/controls.html");

pub fn router(site: Site, token: Token) -> Router {
    let with_slash = |Path(token): Path<String>| async move { Redirect::to(&format!("/{token}/")) };
    Router::new()
        .route("/{token}", get(with_slash))
        .route("/{token}/", get(page))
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
    if let Some(&(_, kind, text)) = FILES.iter().find(|file| file.0 == name) {
        return ([(header::CONTENT_TYPE, kind)], text).into_response();
    }
    let question = Question::new(&parameters);
    let answer = tokio::task::spawn_blocking(move || answer(&site, &name, &question)).await;
    match answer {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => (StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn answer(site: &Site, name: &str, question: &Question) -> Result<Response> {
    Ok(match (name, name.strip_prefix("flame.")) {
        ("start", _) => {
            let start = json!({
                "source": site.source,
                "isFile": site.file.is_some(),
                "filters": site.flags.filters,
            });
            Json(start).into_response()
        }
        ("timeline", _) if site.file.is_none() => {
            Json(timeline::load(&site.address, question)?).into_response()
        }
        ("graph", _) => Json(Graph::load(site, question)?.for_page()).into_response(),
        (_, Some(ending)) => {
            let file = Graph::load(site, question)?.as_file(ending)?;
            ([(header::CONTENT_DISPOSITION, "attachment")], file).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    })
}
