//! An authenticated client, and the identity that the deployment reports for its credential.

use crate::api_client::{ApiClient, deserialize_body};
use crate::error::{CliResult, ExitKind};
use crate::saved_logins::SavedLogins;
use crate::settings::{find_explicit_origin, find_origin, read_api_key};
use doorward_policy::id::ProjectId;
use doorward_policy::origin::Origin;
use doorward_snippets::{KEY_VARIABLE, URL_VARIABLE};
use serde::Deserialize;
use serde_json::{Value, json};

/// A credential that the deployment has just accepted at `/api/me`.
pub struct Session {
    /// The client, which sends the credential with each request.
    pub client: ApiClient,
    /// The fields of the `/api/me` response that the CLI uses.
    pub identity: Identity,
    from_environment: bool,
    /// The complete `/api/me` response, for `--json`.
    identity_json: Value,
}

/// The `/api/me` response.
#[derive(Deserialize)]
pub struct Identity {
    /// The user who approved the credential.
    pub user: User,
    /// That user's membership in the credential's organization.
    pub organization: Membership,
    /// `None` if the credential is valid for all projects.
    pub project: Option<Project>,
    pub credential: Credential,
    /// Names a role or scopes that the deployment's configuration no longer defines.
    pub warning: Option<String>,
}

/// A user, as the API describes an approver.
#[derive(Deserialize)]
pub struct User {
    pub email: String,
}

/// An organization's name, and the approver's role in it.
#[derive(Deserialize)]
pub struct Membership {
    pub name: String,
    pub role: String,
}

/// The project that a credential is restricted to.
#[derive(Deserialize)]
pub struct Project {
    pub id: String,
}

/// The properties of the credential itself.
#[derive(Deserialize)]
pub struct Credential {
    pub kind: String,
    pub scopes: Vec<String>,
    /// An RFC 3339 timestamp.
    pub expires_at: String,
}

impl Session {
    /// Authenticates with `DOORWARD_API_KEY` if it is set, and otherwise with the saved login.
    pub fn open(url: Option<&str>) -> CliResult<Self> {
        if let Some(key) = read_api_key() {
            if !key.chars().all(|c| c.is_ascii_graphic()) {
                let message = format!(
                    "{KEY_VARIABLE} has a space or another character that is invalid in a key"
                );
                return Err(ExitKind::NotLoggedIn.with_message(message));
            }
            // The key requires an explicit origin, because the last login's origin may not have
            // issued it.
            let origin = find_explicit_origin(url)?.ok_or_else(|| {
                ExitKind::Usage.with_message(format!(
                    "{KEY_VARIABLE} is set, so set {URL_VARIABLE} or --url too"
                ))
            })?;
            return Self::from_token(origin, key, true);
        }
        let origin = find_origin(url)?.ok_or_else(|| {
            ExitKind::NotLoggedIn
                .with_message("you are not logged in. Run: doorward login --url <origin>")
        })?;
        match SavedLogins::load()?.get_token(&origin) {
            Some(token) => Self::from_token(origin, token.into(), false),
            None => Err(ExitKind::NotLoggedIn.with_message(format!(
                "you are not logged in to {origin}. Run: doorward login --url {origin}"
            ))),
        }
    }

    /// Opens a session, and fails unless its credential has `scope`.
    pub fn open_with_scope(scope: &str, url: Option<&str>) -> CliResult<Self> {
        let session = Self::open(url)?;
        session.require_scope(scope)?;
        Ok(session)
    }

    /// Fetches the identity of `token` from `origin`. `from_environment` selects the hint of a 401
    /// error.
    pub fn from_token(origin: Origin, token: String, from_environment: bool) -> CliResult<Self> {
        let client = ApiClient::new(origin, Some(token))?;
        let identity_json =
            client.get("/api/me")?.into_success_body().map_err(|error| match error.exit {
                ExitKind::NotLoggedIn if from_environment => {
                    error.with_hint(format!("Check {KEY_VARIABLE}."))
                }
                ExitKind::NotLoggedIn => {
                    error.with_hint(format!("Run: doorward login --url {}", client.origin))
                }
                _ => error,
            })?;
        Ok(Self {
            identity: deserialize_body(&identity_json)?,
            client,
            from_environment,
            identity_json,
        })
    }

    /// Fails with a hint if the credential lacks `scope`. This check only improves the message: the
    /// server enforces the scope.
    pub fn require_scope(&self, scope: &str) -> CliResult<()> {
        if self.identity.credential.scopes.iter().any(|granted| granted == scope) {
            return Ok(());
        }
        let missing_scope =
            ExitKind::NotPermitted.with_message(format!("the credential lacks the scope {scope}"));
        Err(missing_scope.with_hint(self.format_scope_hint(scope)))
    }

    /// Returns a sentence that explains how to obtain `scope`.
    pub fn format_scope_hint(&self, scope: &str) -> String {
        if self.from_environment {
            return format!("The credential is the one in {KEY_VARIABLE}.");
        }
        // A login revokes the previous one, so the new login must also request the current scopes.
        let (granted, origin) = (&self.identity.credential.scopes, &self.client.origin);
        let requested: Vec<_> = granted.iter().map(String::as_str).chain([scope]).collect();
        let requested = requested.join(",");
        format!("If your role covers it, run: doorward login --url {origin} --scope {requested}")
    }

    /// Returns `requested`, or else the credential's project, or else the default project.
    pub fn resolve_project<'a>(&'a self, requested: Option<&'a str>) -> &'a str {
        let credential_project = self.identity.project.as_ref().map(|project| project.id.as_str());
        requested.or(credential_project).unwrap_or(ProjectId::DEFAULT)
    }

    /// Names where the credential came from, for text output.
    pub fn describe_source(&self) -> &'static str {
        if self.from_environment { KEY_VARIABLE } else { "saved login" }
    }

    /// Formats the user, role, organization and origin on one line.
    pub fn format_summary(&self) -> String {
        let Identity { user, organization, warning, .. } = &self.identity;
        let Membership { name, role } = organization;
        let warning = warning.as_ref().map(|warning| format!(" ({warning})")).unwrap_or_default();
        format!("{}, {role} of {name}, at {}{warning}", user.email, self.client.origin)
    }

    /// Returns the `/api/me` response, with the keys `url` and `source` added.
    pub fn to_json(&self) -> Value {
        let mut json = self.identity_json.as_object().cloned().unwrap_or_default();
        let source = if self.from_environment { "environment" } else { "login" };
        json.insert("url".into(), json!(self.client.origin.as_str()));
        json.insert("source".into(), json!(source));
        json.into()
    }
}
