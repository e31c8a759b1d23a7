//! The health check, for load balancers and monitors.

use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Json;
use doorward_policy::lease::Lease;
use doorward_store::health::CheckHealth;
use schemars::JsonSchema;
use serde::Serialize;
use std::cell::Cell;
use std::time::Duration;

/// How long an instance caches a successful storage probe. The route is anonymous, so this bounds
/// the load that it can cause.
const PROBE_CACHE_DURATION: Duration = Duration::from_secs(5);

/// The response of a healthy instance.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Health")]
pub struct HealthResponse {
    /// Always `ok`. An unhealthy instance returns an error response.
    status: &'static str,
    version: &'static str,
}

/// The period for which the instance's last successful probe is valid.
#[derive(Default)]
struct LastProbe(Cell<Lease>);

/// Succeeds if storage has responded within the last [`PROBE_CACHE_DURATION`].
pub async fn check_health(ctx: &RequestContext, (): ()) -> Result<Json<HealthResponse>, HttpError> {
    let now = ctx.host.monotonic_now();
    let LastProbe(last_probe) = ctx.state.get();
    if !last_probe.get().is_valid(now) {
        ctx.store.execute(CheckHealth).await?;
        last_probe.set(Lease::new(now, PROBE_CACHE_DURATION));
    }
    Ok(Json(HealthResponse { status: "ok", version: env!("CARGO_PKG_VERSION") }))
}
