//! Policy tests as Doorward's own server evaluates them. `doorward gate`, the server's endpoint and
//! the built-in `policy-eval` agent all call [`Policy::run_policy_test`], so their results agree.

use crate::config::Policy;
use crate::id::OrganizationId;
use crate::reserved_paths::is_reserved_path;
use crate::test_case::{TestCase, TestCaseError, TestDecision};
use alloc::string::{String, ToString};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The endpoint at which a deployment evaluates test cases.
pub const POLICY_TEST_PATH: &str = "/api/doorward/gate";
/// The maximum number of test cases in one request.
pub const MAX_CASES: usize = 100;

/// The result of one test case.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "Decision"))]
pub struct PolicyTestResult {
    /// Whether the call would be allowed.
    pub allowed: bool,
    /// The scope that the call requires, if any.
    pub scope: Option<String>,
    /// `allowed`, `no_rule`, `invalid`, or a denial such as `above_role`.
    pub reason: String,
    /// An explanation for a reader. Its wording may change between versions.
    pub detail: String,
}

impl Policy {
    /// Evaluates `case` for a credential of `organization`. A route at a reserved path is an error,
    /// because the server applies no door's rule to it.
    pub fn run_policy_test(
        &self,
        case: &TestCase,
        organization: &OrganizationId,
    ) -> Result<PolicyTestResult, TestCaseError> {
        let mut route_parts = case.route.iter().flat_map(|route| route.split([' ', '?']));
        if route_parts.find(|part| part.starts_with('/')).is_some_and(is_reserved_path) {
            return Err(TestCaseError::ReservedPath);
        }
        self.evaluate_test_case(case, organization).map(PolicyTestResult::from)
    }
}

impl PolicyTestResult {
    fn new_denial(scope: Option<String>, reason: &str, detail: impl ToString) -> Self {
        Self { allowed: false, scope, reason: reason.into(), detail: detail.to_string() }
    }
}

impl From<TestDecision> for PolicyTestResult {
    fn from(decision: TestDecision) -> Self {
        match decision {
            TestDecision::Allowed(scope) => {
                let detail = match scope {
                    Some(_) => "the scope is granted, and within the role",
                    None => "it needs no scope",
                };
                Self { allowed: true, scope, reason: "allowed".into(), detail: detail.into() }
            }
            TestDecision::Denied(scope, error) => {
                let scope = Some(scope).filter(|scope| !scope.is_empty());
                Self::new_denial(scope, json!(error).as_str().unwrap_or_default(), error)
            }
            TestDecision::NoRule => Self::new_denial(None, "no_rule", "no rule allows it"),
        }
    }
}

impl From<TestCaseError> for PolicyTestResult {
    fn from(error: TestCaseError) -> Self {
        Self::new_denial(None, "invalid", error)
    }
}
