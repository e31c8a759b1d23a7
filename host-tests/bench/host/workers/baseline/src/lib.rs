//! The benchmark's baseline: an empty Worker or, if `UPSTREAM` is set, a minimal proxy. Both use
//! the `worker` crate's standard API.

use std::sync::OnceLock;
use worker::{Context, Env, Fetch, Request, RequestInit, Response, Result, event};

static UPSTREAM: OnceLock<Option<String>> = OnceLock::new();

#[event(fetch)]
async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
    let upstream = UPSTREAM.get_or_init(|| env.var("UPSTREAM").ok().map(|url| url.to_string()));
    let Some(upstream) = upstream else { return Response::ok("ok") };
    let mut init = RequestInit::new();
    init.with_method(request.method())
        .with_headers(request.headers().clone())
        .with_body(request.inner().body().map(Into::into));
    Fetch::Request(Request::new_with_init(&format!("{upstream}{}", request.path()), &init)?)
        .send()
        .await
}
