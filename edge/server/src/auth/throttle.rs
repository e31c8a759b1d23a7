//! Rate limits for callers that have no credential.

use crate::context::RequestContext;
use crate::error::HttpError;
use doorward_policy::Timestamp;
use doorward_policy::budget::{Rate, RateLimitError};
use doorward_policy::id::UserId;
use doorward_policy::network::format_network;
use doorward_policy::user_code::{ATTEMPTS_PER_ADDRESS, ATTEMPTS_PER_USER};
use doorward_store::compute_digest;
use doorward_store::counters::{DecrementCounters, FLOW_STARTS_FAMILY, IncrementCounters};

/// The limit of an IPv6 /48, as a multiple of the limit of one address.
const ADDRESSES_PER_IPV6_SITE: u32 = 10;

/// Counts the start of a flow against the client address.
pub async fn count_flow_start(ctx: &RequestContext) -> Result<(), HttpError> {
    ctx.store
        .execute(create_flow_start_increment(ctx))
        .await?
        .map(drop)
        .map_err(create_flow_start_error)
}

/// Returns the command that counts one flow start, for a command that also does other work.
pub fn create_flow_start_increment(ctx: &RequestContext) -> IncrementCounters {
    create_address_increment(
        ctx,
        FLOW_STARTS_FAMILY,
        Rate::per_minute(ctx.policy().limits.starts_per_minute),
    )
}

/// Returns the 429 error for an address that has started too many flows.
pub fn create_flow_start_error(error: RateLimitError) -> HttpError {
    HttpError::rate_limited("too many requests were started from this address", error)
}

/// Counts a request without a credential against the client address.
pub async fn count_anonymous_read(ctx: &RequestContext) -> Result<(), HttpError> {
    let rate = Rate::per_minute(ctx.policy().limits.anonymous_reads_per_minute);
    let message = "too many requests without a credential came from this address";
    increment_counters(ctx, create_address_increment(ctx, "reads", rate), message).await.map(drop)
}

/// An attempt to enter a user code. It is counted before the code is looked up, so that concurrent
/// attempts cannot exceed the limit.
pub struct UserCodeAttempt(Vec<DecrementCounters>);

impl UserCodeAttempt {
    /// Counts an attempt against both `user` and the client address.
    pub async fn count_attempt(ctx: &RequestContext, user: &UserId) -> Result<Self, HttpError> {
        let mut decrements = Vec::new();
        for increment in [
            IncrementCounters { counters: vec![(format!("guesses/{user}"), ATTEMPTS_PER_USER)] },
            create_address_increment(ctx, "guesses", ATTEMPTS_PER_ADDRESS),
        ] {
            let incremented_at =
                increment_counters(ctx, increment.clone(), "too many wrong codes were entered")
                    .await?;
            decrements.push(DecrementCounters { increment, incremented_at });
        }
        Ok(Self(decrements))
    }

    /// Reverses the count, because the code was correct.
    pub async fn refund_attempt(self, ctx: &RequestContext) -> Result<(), HttpError> {
        for decrement in self.0 {
            ctx.store.execute(decrement).await?;
        }
        Ok(())
    }
}

async fn increment_counters(
    ctx: &RequestContext,
    increment: IncrementCounters,
    message: &str,
) -> Result<Timestamp, HttpError> {
    ctx.store.execute(increment).await?.map_err(|error| HttpError::rate_limited(message, error))
}

fn create_address_increment(ctx: &RequestContext, family: &str, rate: Rate) -> IncrementCounters {
    let address = ctx.host.client_address();
    let create_counter = |prefix_length, rate| {
        (format!("{family}/{}", compute_digest(&format_network(address, prefix_length))), rate)
    };
    // One subscriber controls a whole /64, and can often get a /48 on request.
    let site_rate = Rate { limit: rate.limit.saturating_mul(ADDRESSES_PER_IPV6_SITE), ..rate };
    let is_ipv6 = address.is_some_and(|address| address.to_canonical().is_ipv6());
    let site_counter = is_ipv6.then(|| create_counter(48, site_rate));
    IncrementCounters {
        counters: site_counter.into_iter().chain([create_counter(64, rate)]).collect(),
    }
}
