//! The configuration and secrets of one deployment, which are validated once at start-up.

pub mod providers;
pub mod resource_secrets;
pub mod upstream_secrets;

use crate::keys::KeyRing;
use crate::paths::PathTable;
use doorward_policy::origin::Origin;
use doorward_policy::{ConfigError, Policy};
use doorward_workspace::AssetTypes;
use providers::Provider;
use resource_secrets::ResourceSecrets;
use std::collections::BTreeMap;
use std::rc::Rc;
use upstream_secrets::UpstreamSecrets;

const ISSUER: &str = "DOORWARD_ISSUER";
const SECRET: &str = "DOORWARD_SECRET";
const LOCAL_SIGN_IN: &str = "DOORWARD_LOCAL_SIGN_IN";
const OPERATOR_SECRET: &str = "DOORWARD_OPERATOR_SECRET";
const MIN_OPERATOR_SECRET_LENGTH: usize = 32;

/// Everything that the operator configures. It does not change while an instance runs.
pub struct Settings {
    pub policy: Policy,
    pub asset_types: AssetTypes,
    /// The public origin of the deployment.
    pub issuer: Origin,
    pub keys: KeyRing,
    pub upstream_secrets: UpstreamSecrets,
    pub resource_secrets: ResourceSecrets,
    /// The digest of `DOORWARD_OPERATOR_SECRET`. Without it, the operator's route is disabled.
    pub operator_secret_digest: Option<String>,
    pub providers: Vec<Provider>,
    /// Whether `DOORWARD_LOCAL_SIGN_IN` is `true` and the issuer is on loopback.
    pub local_sign_in: bool,
    /// The paths that Doorward serves itself, which reach no door.
    pub own_paths: Rc<PathTable>,
}

/// An error that prevents the service from starting. Its message names the setting, and never
/// contains a secret's value.
#[derive(Debug, thiserror::Error)]
pub enum StartupError {
    /// `doorward.toml` is invalid.
    #[error("doorward.toml, {0}")]
    File(#[from] ConfigError),
    /// The variable or secret `name` is missing or invalid.
    #[error("{name} {message}.")]
    Setting { name: String, message: String },
    /// This build of Doorward has an invalid route table.
    #[error("{0}.")]
    Router(String),
}

impl Settings {
    /// Validates `config`, the text of `doorward.toml`, and the variables and secrets that
    /// `read_setting` returns by name.
    pub async fn load(
        config: &str,
        own_paths: Rc<PathTable>,
        read_setting: impl AsyncFn(&str) -> Option<String>,
    ) -> Result<Self, StartupError> {
        let policy = Policy::from_server_toml(config)?;
        let mut settings = BTreeMap::new();
        for name in [ISSUER, SECRET, OPERATOR_SECRET, LOCAL_SIGN_IN]
            .into_iter()
            .chain(providers::list_setting_names())
            .chain(policy.list_secret_names())
        {
            // A value that was pasted or piped in often ends in a line break.
            settings.insert(
                name.to_owned(),
                read_setting(name).await.unwrap_or_default().trim().to_owned(),
            );
        }
        let get_setting =
            |name: &str| settings.get(name).filter(|value| !value.is_empty()).cloned();
        let issuer = match get_setting(ISSUER) {
            Some(text) => {
                Origin::parse(&text).map_err(|error| StartupError::from_setting(ISSUER, error))?
            }
            None => policy.issuer.clone().ok_or_else(|| {
                StartupError::from_setting(
                    ISSUER,
                    "is not set; set it, or issuer in doorward.toml, to the public origin",
                )
            })?,
        };
        Ok(Self {
            keys: KeyRing::from_secret(&get_setting(SECRET).unwrap_or_default())
                .map_err(|error| StartupError::from_setting(SECRET, error))?,
            upstream_secrets: UpstreamSecrets::load(&policy, &get_setting)?,
            resource_secrets: ResourceSecrets::load(&policy, &get_setting)?,
            operator_secret_digest: get_setting(OPERATOR_SECRET)
                .map(digest_operator_secret)
                .transpose()?,
            providers: providers::load_providers(&get_setting)?,
            local_sign_in: issuer.is_loopback()
                && get_setting(LOCAL_SIGN_IN).as_deref() == Some("true"),
            own_paths,
            asset_types: AssetTypes::from_toml(config)?,
            issuer,
            policy,
        })
    }

    /// Returns the public URL of `path`.
    pub fn build_url(&self, path: &str) -> String {
        format!("{}{path}", self.issuer)
    }
}

fn digest_operator_secret(secret: String) -> Result<String, StartupError> {
    if secret.chars().count() < MIN_OPERATOR_SECRET_LENGTH {
        let message = format!(
            "must have at least {MIN_OPERATOR_SECRET_LENGTH} characters; make one with `openssl rand -hex 32`"
        );
        return Err(StartupError::from_setting(OPERATOR_SECRET, message));
    }
    Ok(doorward_store::compute_digest(&secret))
}

impl StartupError {
    /// Creates an error about the setting `name`. `message` continues a sentence that starts with
    /// `name`.
    pub fn from_setting(name: &str, message: impl ToString) -> Self {
        Self::Setting { name: name.into(), message: message.to_string() }
    }
}
