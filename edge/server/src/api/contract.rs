//! A route that runs raw operations in a partition, so that one suite can test every host's storage.
//!
//! It exists only under the feature `cell-contract`, which no released build enables.

use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Json;
use doorward_store::contract::ExecuteScript;
use serde_json::Value;

/// The path of the route.
pub const PATH: &str = "/cell-contract";

/// Runs `script`, and returns the result of each step.
pub async fn run_script(
    ctx: &RequestContext,
    Json(script): Json<ExecuteScript>,
) -> Result<Json<Vec<Value>>, HttpError> {
    Ok(Json(ctx.store.execute(script).await?))
}
