//! The policy tests of `doorward gate`: expectations that are evaluated against a local
//! configuration, and optionally against a deployment.

mod expectations;
pub mod isolation;

use crate::api_client::unexpected_response;
use crate::config;
use crate::error::CliResult;
use crate::session::Session;
use crate::text_file::TextFile;
use doorward_policy::id::OrganizationId;
use doorward_policy::policy_test::{MAX_CASES, POLICY_TEST_PATH, PolicyTestResult};
use doorward_policy::repository_link::LINK_SCOPE;
use expectations::{Expectation, Expectations, invalid_at_line};
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::Path;

/// The default name of the expectations file.
pub const FILE_NAME: &str = "doorward.gate.toml";
/// A batch ends once it reaches this size. With the last case, of at most 32 KiB, the request stays
/// within the server's 64 KiB limit.
const MAX_BATCH_BYTES: usize = 30 * 1024;

/// The expectations of one file, with their decisions.
pub struct PolicyTestSuite {
    file_name: String,
    organization: OrganizationId,
    cases: Vec<EvaluatedCase>,
}

struct EvaluatedCase {
    expected: Expectation,
    local: PolicyTestResult,
    /// `None` until the deployment has evaluated the case.
    deployed: Option<PolicyTestResult>,
}

#[derive(Deserialize)]
struct DecisionsResponse {
    decisions: Vec<PolicyTestResult>,
}

impl PolicyTestSuite {
    /// Reads both files, and evaluates the expectations against the configuration.
    pub fn open(config: &Path, expectations: &Path) -> CliResult<Self> {
        Self::new(&TextFile::open(config)?, &TextFile::open(expectations)?)
    }

    /// Evaluates the expectations in `file` against `config`. An invalid case is an error.
    pub fn new(config: &TextFile, file: &TextFile) -> CliResult<Self> {
        let policy = config::load_policy(config)?;
        let Expectations { organization, entries } = Expectations::parse(file)?;
        let evaluate =
            |expected: Expectation| match policy.run_policy_test(&expected.case, &organization) {
                Ok(local) => Ok(EvaluatedCase { expected, local, deployed: None }),
                Err(error) => Err(invalid_at_line(file, expected.line, error)),
            };
        let cases = entries.into_iter().map(evaluate).collect::<CliResult<_>>()?;
        Ok(Self { file_name: file.name.clone(), organization, cases })
    }

    /// Sends the cases to the deployment in batches, and records its decisions.
    pub fn compare_with_deployment(&mut self, session: &Session) -> CliResult<()> {
        session.require_scope(LINK_SCOPE)?;
        let mut pending = self.cases.iter_mut().peekable();
        while pending.peek().is_some() {
            let (mut batch, mut batch_bytes) = (Vec::new(), 0);
            while let Some(case) =
                pending.next_if(|_| batch.len() < MAX_CASES && batch_bytes < MAX_BATCH_BYTES)
            {
                batch_bytes += case.expected.json.to_string().len();
                batch.push(case);
            }
            let cases: Vec<_> = batch.iter().map(|case| &case.expected.json).collect();
            let request = json!({ "organization": self.organization, "cases": cases });
            let DecisionsResponse { decisions } =
                session.client.post(POLICY_TEST_PATH, &request)?.into_json()?;
            if decisions.len() != batch.len() {
                return Err(unexpected_response());
            }
            for (case, decision) in batch.into_iter().zip(decisions) {
                case.deployed = Some(decision);
            }
        }
        Ok(())
    }

    /// Returns whether every expectation is met, and no deployed decision differs from the local
    /// one.
    pub fn has_passed(&self) -> bool {
        self.cases.iter().all(|case| case.is_met() && case.find_mismatch().is_none())
    }

    /// Formats the numbers of met expectations and of mismatches.
    pub fn format_summary(&self) -> String {
        let met_count = self.cases.iter().filter(|case| case.is_met()).count();
        let comparison = match self.cases.iter().filter_map(EvaluatedCase::find_mismatch).count() {
            _ if self.cases.iter().all(|case| case.deployed.is_none()) => String::new(),
            0 => ", and the deployment decides each the same".into(),
            mismatch_count => format!(", and the deployment decides {mismatch_count} differently"),
        };
        format!("{met_count} of {} expectations are met{comparison}", self.cases.len())
    }

    /// Returns lines that explain each unmet expectation and each mismatch.
    pub fn format_failures(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for case in
            self.cases.iter().filter(|case| !case.is_met() || case.find_mismatch().is_some())
        {
            let EvaluatedCase { expected, local, .. } = case;
            lines.push(format!(
                "{}:{}: {}",
                self.file_name,
                expected.line,
                expected.describe_assertion()
            ));
            lines.push(format!("  the configuration {}", format_decision(local)));
            if !case.is_met() && !expected.allowed && !local.allowed {
                let reason = &local.reason;
                lines.push(format!("  If that is the denial you mean, set reason = \"{reason}\"."));
            }
            lines.extend(
                case.find_mismatch()
                    .map(|deployed| format!("  the deployment {}", format_decision(deployed))),
            );
        }
        lines
    }

    /// Returns one object for each expectation, for `--json`.
    pub fn to_json(&self) -> Vec<Value> {
        let describe = |case: &EvaluatedCase| {
            json!({
                "line": case.expected.line,
                "expectation": case.expected.describe_assertion(),
                "met": case.is_met(),
                "local": case.local,
                "deployed": case.deployed,
            })
        };
        self.cases.iter().map(describe).collect()
    }
}

impl EvaluatedCase {
    fn is_met(&self) -> bool {
        self.expected.is_met_by(&self.local)
    }

    /// Returns the deployment's decision if its reason or scope differs from the local one.
    /// `detail` is ignored, because its wording may differ between versions.
    fn find_mismatch(&self) -> Option<&PolicyTestResult> {
        let local = (&self.local.reason, &self.local.scope);
        self.deployed.as_ref().filter(|deployed| (&deployed.reason, &deployed.scope) != local)
    }
}

fn format_decision(PolicyTestResult { allowed, scope, detail, .. }: &PolicyTestResult) -> String {
    match (allowed, scope) {
        (true, Some(scope)) => format!("allows it: it needs {scope}, and {detail}"),
        (true, None) => format!("allows it: {detail}"),
        (false, Some(scope)) => format!("denies it: it needs {scope}, but {detail}"),
        (false, None) => format!("denies it: {detail}"),
    }
}
