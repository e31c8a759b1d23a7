//! Reauthorizes a call while its response streams, and aborts the stream if that fails.

use super::Permit;
use super::leases::LeaseCache;
use crate::context::RequestContext;
use crate::error::ErrorCode;
use crate::{Body, InternalError, Response};
use doorward_store::authorization::AuthorizeInput;
use futures_util::future::{Either, select};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http::header::CONTENT_LENGTH;
use std::time::Duration;

const REAUTHORIZATION_INTERVAL: Duration = Duration::from_secs(30);
/// A body that declares at most this length is not monitored, so the host can pass it on unread.
const MAX_UNMONITORED_BYTES: u64 = 256 * 1024;

/// Returns `response` with a body that fails once the call of `permit` is no longer authorized.
pub fn monitor_stream(ctx: &RequestContext, permit: Permit, response: Response) -> Response {
    let length = response
        .headers()
        .get(CONTENT_LENGTH)
        .and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    response.map(|body| match body {
        Body::Stream(chunks) if length.is_none_or(|length| length > MAX_UNMONITORED_BYTES) => {
            let revocation = wait_for_revocation(ctx, permit.into_input()).boxed_local();
            let log = ctx.log.clone();
            let chunks =
                chunks.inspect_err(move |error| log.log_stream_abort(ErrorCode::BadGateway, error));
            Body::from_stream(stream::unfold(Some((revocation, chunks)), async |state| {
                let (mut revocation, mut chunks) = state?;
                match select(&mut revocation, chunks.next()).await {
                    // The stream ends in an error, so that the caller can tell that it is truncated.
                    Either::Left(_) => {
                        Some((Err(InternalError::new("the call is no longer authorized")), None))
                    }
                    Either::Right((chunk, _)) => Some((chunk?, Some((revocation, chunks)))),
                }
            }))
        }
        body => body,
    })
}

/// Returns a future that completes when `input` is rejected, or when storage fails to decide it.
fn wait_for_revocation(
    ctx: &RequestContext,
    input: AuthorizeInput,
) -> impl Future<Output = ()> + use<> {
    let (settings, state) = (ctx.settings.clone(), ctx.state.clone());
    let (host, log) = (ctx.host.clone(), ctx.log.clone());
    async move {
        let (code, reason) = loop {
            host.sleep(REAUTHORIZATION_INTERVAL).await;
            let leases = state.get::<LeaseCache>();
            match leases.authorize(&settings.policy, &*host, &input, None).await {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => break (ErrorCode::from(&error), error.to_string()),
                Err(error) => break (ErrorCode::Unavailable, error.to_string()),
            }
        };
        log.log_stream_abort(code, &reason);
    }
}
