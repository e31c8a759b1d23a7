//! Evaluates policy test cases against the deployed configuration. `doorward gate` compares the
//! results with those of the same function on a repository's configuration.

use crate::api::guard::{Valid, Validate};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::{Json, invalid_request};
use doorward_policy::id::OrganizationId;
use doorward_policy::policy_test::{MAX_CASES, PolicyTestResult};
use doorward_policy::test_case::TestCase;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The test cases to evaluate.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cases")]
pub struct PolicyTestRequest {
    /// The organization of the cases' hypothetical credentials.
    organization: String,
    /// Each case has a `role`, optional `scopes`, `kind` and `project`, and one call: a `scope`, a
    /// `route` like `GET /api/evals`, or a `door` with a `tool` or a `method`.
    #[schemars(with = "Vec<Map<String, Value>>", length(max = MAX_CASES))]
    cases: Vec<TestCase>,
}

/// The results of the test cases.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Decisions")]
pub struct PolicyTestResponse {
    /// One decision for each case, in the same order.
    decisions: Vec<PolicyTestResult>,
}

impl Validate for Json<PolicyTestRequest> {
    fn validate(&self) -> Result<(), HttpError> {
        if self.0.cases.len() > MAX_CASES {
            return Err(invalid_request(format!("cases must have at most {MAX_CASES} elements")));
        }
        Ok(())
    }
}

/// Returns a decision for each case. It makes none of the calls that the cases describe.
pub async fn handle_policy_tests(
    ctx: &RequestContext,
    _: &Permit<'_>,
    Valid(Json(PolicyTestRequest { organization, cases })): Valid<Json<PolicyTestRequest>>,
) -> Result<Json<PolicyTestResponse>, HttpError> {
    let organization = OrganizationId::new(organization);
    // A role or scope that only the repository's configuration defines is a difference to report,
    // not a bad request.
    let evaluate = |case| {
        ctx.policy().run_policy_test(case, &organization).unwrap_or_else(PolicyTestResult::from)
    };
    Ok(Json(PolicyTestResponse { decisions: cases.iter().map(evaluate).collect() }))
}
