//! Reads the sign-in providers from the deployment's settings.

use super::StartupError;
use doorward_policy::identity::GOOGLE_ISSUER;
use doorward_policy::label::Label;
use doorward_policy::oauth_client::normalize_issuer;
use doorward_policy::origin::Origin;
use doorward_policy::sign_in::TrustedDomains;

/// The default of `DOORWARD_GITHUB_URL`.
pub const GITHUB_URL: &str = "https://github.com";
const OIDC_NAME: &str = "DOORWARD_OIDC_NAME";
const OIDC_TRUSTED_DOMAINS: &str = "DOORWARD_OIDC_TRUSTED_DOMAINS";

/// The type of a provider. A deployment has at most one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProviderKind {
    GitHub,
    Google,
    Oidc,
}

/// A configured identity provider, and Doorward's client credentials for it.
pub struct Provider {
    pub kind: ProviderKind,
    /// The name that the sign-in page displays.
    pub name: String,
    /// GitHub's origin or the issuer, with no trailing slash. User ids are derived from it.
    pub url: String,
    pub client_id: String,
    pub client_secret: String,
    /// The value of `DOORWARD_OIDC_TRUSTED_DOMAINS`. It is empty for GitHub and Google.
    pub trusted_domains: TrustedDomains,
}

impl Provider {
    /// Substitutes this provider for `{provider}` in the route's `pattern`.
    pub fn build_path(&self, pattern: &str) -> String {
        pattern.replace("{provider}", self.slug())
    }

    /// Returns the provider's identifier in paths and in the log.
    pub const fn slug(&self) -> &'static str {
        match self.kind {
            ProviderKind::GitHub => "github",
            ProviderKind::Google => "google",
            ProviderKind::Oidc => "oidc",
        }
    }
}

/// The names of one provider's settings.
struct ProviderSettingNames {
    kind: ProviderKind,
    client_id: &'static str,
    client_secret: &'static str,
    url: &'static str,
    optional: &'static [&'static str],
}

const PROVIDER_SETTINGS: [ProviderSettingNames; 3] = [
    ProviderSettingNames {
        kind: ProviderKind::GitHub,
        client_id: "DOORWARD_GITHUB_CLIENT_ID",
        client_secret: "DOORWARD_GITHUB_CLIENT_SECRET",
        url: "DOORWARD_GITHUB_URL",
        optional: &[],
    },
    ProviderSettingNames {
        kind: ProviderKind::Google,
        client_id: "DOORWARD_GOOGLE_CLIENT_ID",
        client_secret: "DOORWARD_GOOGLE_CLIENT_SECRET",
        url: "DOORWARD_GOOGLE_ISSUER",
        optional: &[],
    },
    ProviderSettingNames {
        kind: ProviderKind::Oidc,
        client_id: "DOORWARD_OIDC_CLIENT_ID",
        client_secret: "DOORWARD_OIDC_CLIENT_SECRET",
        url: "DOORWARD_OIDC_ISSUER",
        optional: &[OIDC_NAME, OIDC_TRUSTED_DOMAINS],
    },
];

type GetSetting<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Returns the name of every setting that [`load_providers`] may read.
pub fn list_setting_names<'a>() -> impl Iterator<Item = &'a str> {
    PROVIDER_SETTINGS.iter().flat_map(ProviderSettingNames::list_names)
}

/// Returns each provider that has a setting. An incomplete or invalid provider is an error.
pub fn load_providers(get_setting: GetSetting) -> Result<Vec<Provider>, StartupError> {
    PROVIDER_SETTINGS
        .iter()
        .filter_map(|names| names.load_provider(get_setting).transpose())
        .collect()
}

impl ProviderSettingNames {
    fn list_names(&self) -> impl Iterator<Item = &str> {
        [self.client_id, self.client_secret, self.url]
            .into_iter()
            .chain(self.optional.iter().copied())
    }

    fn load_provider(&self, get_setting: GetSetting) -> Result<Option<Provider>, StartupError> {
        let Some(present_name) = self.list_names().find(|name| get_setting(name).is_some()) else {
            return Ok(None);
        };
        let require_setting = |name| {
            get_setting(name).ok_or_else(|| {
                let message = format!("is not set, but {present_name} is; set both, or neither");
                StartupError::from_setting(name, message)
            })
        };
        let (client_id, client_secret) =
            (require_setting(self.client_id)?, require_setting(self.client_secret)?);
        let get_url = |default: &str| get_setting(self.url).unwrap_or_else(|| default.into());
        let (name, url) = match self.kind {
            ProviderKind::GitHub => {
                ("GitHub".into(), Origin::parse(&get_url(GITHUB_URL)).map(|url| url.to_string()))
            }
            ProviderKind::Google => ("Google".into(), normalize_issuer(&get_url(GOOGLE_ISSUER))),
            ProviderKind::Oidc => {
                (load_oidc_name(get_setting)?, normalize_issuer(&require_setting(self.url)?))
            }
        };
        let url = url.map_err(|error| StartupError::from_setting(self.url, error))?;
        let domains = get_setting(OIDC_TRUSTED_DOMAINS).filter(|_| self.kind == ProviderKind::Oidc);
        let trusted_domains = TrustedDomains::parse(&domains.unwrap_or_default())
            .map_err(|error| StartupError::from_setting(OIDC_TRUSTED_DOMAINS, error))?;
        Ok(Some(Provider { kind: self.kind, name, url, client_id, client_secret, trusted_domains }))
    }
}

fn load_oidc_name(get_setting: GetSetting) -> Result<String, StartupError> {
    let name = Label::parse(get_setting(OIDC_NAME).as_deref().unwrap_or("single sign-on"));
    name.map(|name| name.to_string()).map_err(|error| StartupError::from_setting(OIDC_NAME, error))
}
