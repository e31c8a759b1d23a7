//! Parses `doorward.gate.toml`, which lists the calls that must be allowed and those that must be
//! denied.

use crate::error::{CliError, CliResult, ExitKind};
use crate::text_file::TextFile;
use doorward_policy::Policy;
use doorward_policy::id::OrganizationId;
use doorward_policy::policy_test::PolicyTestResult;
use doorward_policy::test_case::TestCase;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt::Display;
use toml::de::DeTable;
use toml::{Spanned, Table};

const MAX_CASE_BYTES: usize = 32 * 1024;

/// The parsed file.
pub struct Expectations {
    /// The organization of the hypothetical credentials.
    pub organization: OrganizationId,
    /// The `[[allow]]` and `[[deny]]` entries, in file order.
    pub entries: Vec<Expectation>,
}

/// One test case and its expected decision.
pub struct Expectation {
    /// The 1-based line on which the entry starts.
    pub line: usize,
    /// An optional label for reports.
    pub name: Option<String>,
    /// `true` for `[[allow]]`, and `false` for `[[deny]]`.
    pub allowed: bool,
    /// The expected reason of a denial, if the entry states one.
    pub reason: Option<DenialReason>,
    pub case: TestCase,
    /// The case as JSON, to send to the deployment.
    pub json: Value,
}

/// The values that the `reason` key accepts.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DenialReason {
    ScopeNotGranted,
    AboveRole,
    AboveKind,
    NoRule,
    NotFound,
    OrganizationNotServed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectationsFile {
    organization: Option<OrganizationId>,
    #[serde(default)]
    allow: Vec<Spanned<Table>>,
    #[serde(default)]
    deny: Vec<Spanned<Table>>,
}

impl Expectations {
    /// Parses `file`. A file with no entry is an error, because it would always pass.
    pub fn parse(file: &TextFile) -> CliResult<Self> {
        let ExpectationsFile { organization, allow, deny } =
            toml::from_str(&file.text).map_err(|error| {
                // For a TOML syntax error, the configuration loader has the more helpful message.
                match (DeTable::parse(&file.text), Policy::from_toml(&file.text)) {
                    (Err(_), Err(error)) => {
                        ExitKind::Invalid.with_message(format!("{}, {error}", file.name))
                    }
                    _ => invalid_at_line(
                        file,
                        file.find_line_number(error.span().unwrap_or_default().start),
                        error.message(),
                    ),
                }
            })?;
        let entries = allow.into_iter().map(|entry| (entry, true));
        let entries = entries.chain(deny.into_iter().map(|entry| (entry, false)));
        let parse_entry = |(entry, allowed): (Spanned<Table>, bool)| {
            let line = file.find_line_number(entry.span().start);
            Expectation::from_table(line, entry.into_inner(), allowed)
                .map_err(|error| invalid_at_line(file, line, error))
        };
        let mut expectations = entries.map(parse_entry).collect::<CliResult<Vec<_>>>()?;
        if expectations.is_empty() {
            let message =
                format!("{} has no expectations; add an [[allow]] or a [[deny]]", file.name);
            return Err(ExitKind::Invalid.with_message(message));
        }
        expectations.sort_by_key(|expectation| expectation.line);
        Ok(Self {
            organization: organization.unwrap_or(OrganizationId::new("org_example")),
            entries: expectations,
        })
    }
}

/// Returns an error that names `file` and `line`.
pub fn invalid_at_line(file: &TextFile, line: usize, reason: impl Display) -> CliError {
    ExitKind::Invalid.with_message(format!("{}, line {line}: {reason}", file.name))
}

impl Expectation {
    fn from_table(line: usize, mut entry: Table, allowed: bool) -> Result<Self, String> {
        // The `toml` crate puts the key on a separate line of its message.
        let format_error = |error: toml::de::Error| error.to_string().trim().replace('\n', " ");
        let name =
            entry.remove("name").map(|name| name.try_into()).transpose().map_err(format_error)?;
        let reason = entry
            .remove("reason")
            .map(|value| value.try_into())
            .transpose()
            .map_err(format_error)?;
        if allowed && reason.is_some() {
            return Err("only a [[deny]] has a reason".into());
        }
        let json = serde_json::to_value(&entry).map_err(|error| error.to_string())?;
        if json.to_string().len() > MAX_CASE_BYTES {
            return Err(format!("the expectation is larger than {MAX_CASE_BYTES} bytes"));
        }
        Ok(Self {
            line,
            name,
            allowed,
            reason,
            json,
            case: entry.try_into().map_err(format_error)?,
        })
    }

    /// Returns whether `decision` is the expected one. A mistyped path or tool is denied too, so
    /// without a `reason` only a missing scope satisfies a `[[deny]]`.
    pub fn is_met_by(&self, decision: &PolicyTestResult) -> bool {
        let reasons = match &self.reason {
            _ if self.allowed => return decision.allowed,
            Some(reason) => std::slice::from_ref(reason),
            None => {
                &[DenialReason::ScopeNotGranted, DenialReason::AboveRole, DenialReason::AboveKind]
            }
        };
        reasons.iter().any(|reason| json!(reason) == decision.reason)
    }

    /// Formats the expectation as a sentence, such as `viewer may not call GET /api/evals`.
    pub fn describe_assertion(&self) -> String {
        let TestCase { role, scopes, scope, route, door, tool, method, .. } = &self.case;
        let name = self.name.as_ref().filter(|name| !name.is_empty());
        let name = name.map(|name| format!("{name}: ")).unwrap_or_default();
        let grant = scopes.as_ref().map(|scopes| format!(" with [{}]", scopes.join(", ")));
        let modal = if self.allowed { "may" } else { "may not" };
        let call = [scope, route, tool, method].into_iter().flatten().next();
        let verb = if scope.is_some() { "use" } else { "call" };
        let door = door.as_ref().map(|door| format!(" at {door}")).unwrap_or_default();
        let (grant, call) = (grant.unwrap_or_default(), call.map_or("", String::as_str));
        format!("{name}{role}{grant} {modal} {verb} {call}{door}")
    }
}
