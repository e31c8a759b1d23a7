//! Fetches and caches Client ID Metadata Documents.

use crate::auth::throttle;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::JSON;
use crate::{Body, Host, InternalError};
use doorward_policy::Timestamp;
use doorward_policy::client::{self, ClientDocumentError, ClientProfile, DocumentUrl};
use doorward_policy::client_cache::{
    CacheEntry, CacheWrite, CachedMetadata, NEW_ENTRIES_PER_USER, Substitute,
};
use doorward_policy::id::UserId;
use doorward_store::counters::{FLOW_STARTS_FAMILY, IncrementCounters};
use http::StatusCode;
use http::header::{ACCEPT, CACHE_CONTROL, USER_AGENT};
use serde::de::IgnoredAny;

/// Returns the client that the document at `url` describes. The request chose `url`, so a fetch
/// counts against `limits.starts_per_minute`, and a new cache entry counts against `user`.
pub async fn load_profile(
    ctx: &RequestContext,
    user: &UserId,
    url: &DocumentUrl,
) -> Result<ClientProfile, HttpError> {
    let parse_document = |text: &str| ctx.policy().parse_client_document(url, text);
    let entry = CacheEntry::from_cached(ctx.cache.get(url.as_str()).await);
    if let Some(text) = entry.get_fresh_text(ctx.now) {
        return Ok(parse_document(text)?);
    }
    throttle::count_flow_start(ctx).await?;
    let fetch = fetch_document(&*ctx.host, url, ctx.now);
    let fetched = ctx.host.with_timeout(client::FETCH_TIMEOUT, fetch).await;
    let profile = match fetched.unwrap_or_else(|| Err(InternalError::new("the request timed out")))
    {
        Ok(document) => {
            let text = document.as_ref().map(|document| document.text.as_str());
            let profile = text.ok_or(ClientDocumentError::Malformed).and_then(parse_document);
            if let Some(write) = entry.plan_write(url, document.filter(|_| profile.is_ok())) {
                write_entry(ctx, user, url, write).await;
            }
            profile
        }
        Err(error) => match entry.select_substitute(url, ctx.now) {
            Some(Substitute::Stale(text)) => parse_document(&text),
            Some(Substitute::Fallback(text, write)) => {
                let reason =
                    format!("{}: {error}; using the shipped fallback document", url.as_str());
                ctx.log.log_immediately(ErrorCode::InvalidClient, &reason);
                write_entry(ctx, user, url, write).await;
                parse_document(&text)
            }
            None => return Err(create_fetch_error(url, error)),
        },
    };
    Ok(profile?)
}

/// Performs `write`, unless it is rate-limited and cannot be charged to `user`. The request succeeds
/// either way, as it does when the cache fails.
async fn write_entry(ctx: &RequestContext, user: &UserId, url: &DocumentUrl, write: CacheWrite) {
    let counter = (format!("{FLOW_STARTS_FAMILY}/client_metadata/{user}"), NEW_ENTRIES_PER_USER);
    let increment = IncrementCounters { counters: vec![counter] };
    if !write.is_rate_limited || matches!(ctx.store.execute(increment).await, Ok(Ok(_))) {
        ctx.cache.put(url.as_str(), &write.value, write.lifetime).await;
    }
}

/// Returns `None` if the publisher reports that the document does not exist, or returns one that is
/// too large or not UTF-8. An error means that the document's state is unknown.
async fn fetch_document(
    host: &dyn Host,
    url: &DocumentUrl,
    now: Timestamp,
) -> Result<Option<CachedMetadata>, InternalError> {
    let request =
        http::Request::get(url.as_str()).header(ACCEPT, JSON).header(USER_AGENT, "Doorward");
    let request = request.body(Body::default()).map_err(InternalError::new)?;
    let (head, body) = host.fetch_public(request).await?.into_parts();
    match head.status {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(None),
        status => return Err(InternalError::new(format!("the response has status {status}"))),
    }
    let cache_control = head.headers.get(CACHE_CONTROL).and_then(|value| value.to_str().ok());
    let fresh_until = now + client::parse_freshness_lifetime(cache_control.unwrap_or_default());
    let bytes = body.read_to_end(client::MAX_DOCUMENT_SIZE).await?.ok();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    // The clients with a fallback publish JSON, so any other body is from a bot filter or a proxy.
    if url.get_fallback_document().is_some()
        && text.as_ref().is_none_or(|text| serde_json::from_str::<IgnoredAny>(text).is_err())
    {
        return Err(InternalError::new("the response has status 200 and a body that is not JSON"));
    }
    Ok(text.map(|text| CachedMetadata { text, fresh_until }))
}

fn create_fetch_error(url: &DocumentUrl, cause: InternalError) -> HttpError {
    let message = format!(
        "{} did not return the client's metadata document; try again, or ask the operator to pin the client under [clients]",
        url.host()
    );
    HttpError::new(ErrorCode::InvalidClient, message)
        .with_log_reason(format!("{}: {cause}", url.as_str()))
}

impl From<ClientDocumentError> for HttpError {
    fn from(error: ClientDocumentError) -> Self {
        Self::new(ErrorCode::InvalidClient, error)
    }
}
