//! The sign-in harness: a deployment, mock identity providers and one browser's cookie jar.

use super::keys::{TestSigningKey, encode_base64url};
use crate::mock_host::{CONFIG, MockHost};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use doorward_server::{Body, Host, InternalError, Response};
use host_tests::{Browser, Client, Flow, TestRequest, TestResponse};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use url::{Url, form_urlencoded};

/// The issuer of the mock OpenID Connect provider.
pub const OIDC_ISSUER: &str = "https://sso.example/realm";
pub const GOOGLE_ISSUER: &str = "https://accounts.google.com";
/// Contains characters that form encoding changes.
pub const CLIENT_SECRET: &str = "hunter2: +&";
/// The address that every mock provider returns by default. It may create organizations.
pub const ADA_EMAIL: &str = "ada@example.com";
/// The path segment of each provider.
pub const PROVIDERS: [&str; 3] = ["github", "google", "oidc"];
const ACCESS_TOKEN: &str = "the-access-token";
const SIGN_IN_CONFIG: &str = r#"[sign_in]
founders = ["ada@example.com", "ada@gmail.com", "grace@example.com", "old@example.com"]"#;
const SETTINGS: [(&str, &str); 9] = [
    ("DOORWARD_LOCAL_SIGN_IN", ""),
    ("DOORWARD_GITHUB_CLIENT_ID", "us"),
    ("DOORWARD_GITHUB_CLIENT_SECRET", CLIENT_SECRET),
    ("DOORWARD_GOOGLE_CLIENT_ID", "us"),
    ("DOORWARD_GOOGLE_CLIENT_SECRET", CLIENT_SECRET),
    ("DOORWARD_OIDC_CLIENT_ID", "us"),
    ("DOORWARD_OIDC_CLIENT_SECRET", CLIENT_SECRET),
    ("DOORWARD_OIDC_ISSUER", OIDC_ISSUER),
    ("DOORWARD_OIDC_NAME", "<Acme> SSO"),
];

type Fields = BTreeMap<String, String>;
type Request = http::Request<Vec<u8>>;
type InjectedFailure = Box<dyn Fn() -> Result<Response, InternalError>>;

/// The behavior of the mock providers. `discovery`, `header`, `claims` and `userinfo` are merged
/// into the defaults by [`merge_json`].
pub struct MockProviders {
    pub signing_key: TestSigningKey,
    pub published_keys: Vec<Value>,
    pub discovery: Value,
    pub header: Value,
    pub claims: Value,
    pub userinfo: Value,
    /// Replaces the ID token's signature.
    pub signature_override: Option<fn(&str) -> Vec<u8>>,
    /// The pages of GitHub's email list.
    pub github_pages: Vec<Value>,
    /// Replaces the response for URLs that contain the text.
    pub injected_failure: Option<(&'static str, InjectedFailure)>,
    pub token_requests: Vec<Request>,
    /// Text that a token request's Basic credentials or form must contain. Empty accepts any request.
    pub expected_credentials: &'static str,
    /// Whether a token request with wrong credentials invalidates its code.
    pub consumes_code_on_rejection: bool,
    /// The authorization request of each unused code.
    codes: BTreeMap<String, Fields>,
}

/// A deployment with all three providers configured, and one browser.
pub struct SignInHarness {
    pub host: Rc<MockHost>,
    pub client: Client,
    pub providers: Rc<RefCell<MockProviders>>,
    /// The browser's cookies, oldest first, which is the order in which it sends them.
    pub cookies: RefCell<Vec<(String, String)>>,
}

impl SignInHarness {
    pub fn new() -> Self {
        let (host, client) = MockHost::new();
        let providers = Rc::new(RefCell::new(MockProviders {
            signing_key: TestSigningKey::p256(1),
            published_keys: vec![TestSigningKey::p256(1).to_jwk()],
            discovery: json!({}),
            header: json!({}),
            claims: json!({}),
            userinfo: json!({}),
            signature_override: None,
            github_pages: vec![json!([{ "email": ADA_EMAIL, "primary": true, "verified": true }])],
            injected_failure: None,
            token_requests: Vec::new(),
            expected_credentials: "",
            consumes_code_on_rejection: false,
            codes: BTreeMap::new(),
        }));
        let (shared_providers, clock) = (providers.clone(), Rc::downgrade(&host));
        host.fetch_handler.replace(Some(Box::new(move |request| {
            shared_providers
                .borrow_mut()
                .handle_request(request, clock.upgrade().unwrap().now().as_seconds())
        })));
        let harness = Self { host, client, providers, cookies: RefCell::default() };
        harness.deploy(&[]);
        harness
    }

    /// Creates a harness whose providers `configure` has modified.
    pub fn with_providers(configure: impl FnOnce(&mut MockProviders)) -> Self {
        let harness = Self::new();
        configure(&mut harness.providers.borrow_mut());
        harness
    }

    /// Redeploys with `overrides` applied to the default settings.
    pub fn deploy(&self, overrides: &[(&str, &str)]) {
        self.deploy_with_config(&format!("{CONFIG}{SIGN_IN_CONFIG}"), overrides);
    }

    pub fn deploy_with_config(&self, config: &str, overrides: &[(&str, &str)]) {
        self.host.deploy_config(config, &[&SETTINGS, overrides].concat());
    }

    pub fn format_cookie_header(&self) -> String {
        let cookies = self.cookies.borrow();
        cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }

    /// Sends `call` with the cookie jar, and applies the response's `Set-Cookie` headers to it.
    pub fn send_with_cookies(&self, call: TestRequest) -> TestResponse {
        let response = call.header("cookie", &self.format_cookie_header()).send();
        for header in response.headers.get_all("set-cookie") {
            let pair = header.to_str().unwrap().split(';').next().unwrap();
            assert!(pair.len() <= 4096, "the cookie exceeds the browser limit of 4096 bytes");
            let (name, value) = pair.split_once('=').unwrap();
            let mut cookies = self.cookies.borrow_mut();
            cookies.retain(|(existing_name, _)| existing_name != name);
            cookies.extend((!value.is_empty()).then(|| (name.into(), value.into())));
        }
        response
    }

    /// Submits the provider's form on the sign-in page.
    pub fn post_sign_in_form(&self, provider: &str, return_to: &str) -> TestResponse {
        self.send_with_cookies(
            self.client
                .post_form(&format!("/auth/sign-in/{provider}"), &[("return_to", return_to)]),
        )
    }

    /// Starts a sign-in and authenticates at the provider. Returns the callback URL.
    pub fn start_sign_in(&self, provider: &str, return_to: &str) -> String {
        self.authorize_at_provider(
            self.post_sign_in_form(provider, return_to).assert_status(303).header("location"),
        )
    }

    /// Approves the authorization request at `url`, and returns the callback URL.
    pub fn authorize_at_provider(&self, url: &str) -> String {
        let url = Url::parse(url);
        let authorization_params: Fields = url.unwrap().query_pairs().into_owned().collect();
        let code = format!("the-code-{}", authorization_params["state"]);
        let callback = format!(
            "{}?code={code}&state={}",
            authorization_params["redirect_uri"], authorization_params["state"]
        );
        self.providers.borrow_mut().codes.insert(code, authorization_params);
        callback
    }

    pub fn open_url(&self, url: &str) -> TestResponse {
        self.send_with_cookies(self.client.get(url))
    }

    /// Runs a whole sign-in, and returns the callback's response.
    pub fn sign_in(&self, provider: &str) -> TestResponse {
        self.open_url(&self.start_sign_in(provider, "/console"))
    }

    pub fn is_signed_in(&self) -> bool {
        !self.open_url("/console").header("location").contains("/auth/sign-in")
    }

    /// Signs in, approves an agent, and returns the `user` object of its `/api/me`.
    #[track_caller]
    pub fn sign_in_and_get_user(&self, provider: &str) -> Value {
        self.sign_in(provider).assert_status(303);
        let browser = Browser::new(&self.client, "");
        browser.cookie.replace(self.format_cookie_header());
        browser.create_organization("Acme");
        self.client.get_me(&Flow::Device.obtain_token(&browser, "")).json()["user"].clone()
    }

    /// Asserts that the response is the sign-in page with `expected_text`, that the log contains
    /// `expected_log_text`, that neither contains a secret, and that no session was created.
    #[track_caller]
    pub fn assert_sign_in_error(
        &self,
        response: TestResponse,
        status: u16,
        expected_text: &str,
        expected_log_text: &str,
    ) {
        let (response, log) = (response.assert_status(status), self.host.log.take());
        assert!(
            response.text.contains(expected_text),
            "{}",
            response.text.split("<main").last().unwrap()
        );
        assert!(response.text.contains("Continue with GitHub"));
        assert!(log.contains(expected_log_text), "{log} does not contain {expected_log_text}");
        for secret in ["hunter2", ACCESS_TOKEN, "the-code", "eyJ"] {
            assert!(!log.contains(secret) && !response.text.contains(secret), "{log}");
        }
        assert!(!self.is_signed_in());
    }

    /// Asserts that a sign-in returns 502, and logs `expected_log_text`.
    #[track_caller]
    pub fn assert_bad_gateway(&self, provider: &str, expected_log_text: &str) {
        self.assert_sign_in_error(self.sign_in(provider), 502, "cannot accept", expected_log_text);
    }

    /// Asserts that a sign-in returns 403, and creates no session.
    #[track_caller]
    pub fn assert_sign_in_denied(&self, provider: &str) {
        self.sign_in(provider).assert_status(403);
        assert!(!self.is_signed_in());
    }

    /// Counts the outbound requests whose URL contains `url_fragment`.
    pub fn count_fetches(&self, url_fragment: &str) -> usize {
        self.host.fetched_urls.borrow().iter().filter(|url| url.contains(url_fragment)).count()
    }
}

impl MockProviders {
    /// Returns `status` and `body` for every URL that contains `url_fragment`.
    pub fn inject_response(
        &mut self,
        url_fragment: &'static str,
        status: u16,
        body: impl ToString,
    ) {
        let body = body.to_string();
        self.injected_failure =
            Some((url_fragment, Box::new(move || Ok(build_response(status, &body)))));
    }

    fn handle_request(&mut self, request: Request, now: u64) -> Result<Response, InternalError> {
        let url = request.uri().to_string();
        if let Some((_, injected_failure)) =
            self.injected_failure.as_ref().filter(|(url_fragment, _)| url.contains(url_fragment))
        {
            return injected_failure();
        }
        assert_eq!(request.headers()["accept"], "application/json");
        assert!(request.headers().contains_key("user-agent"));
        let (base, last_segment) = url.rsplit_once('/').unwrap();
        if last_segment.starts_with("user") || last_segment.starts_with("emails") {
            assert_eq!(request.headers()["authorization"], format!("Bearer {ACCESS_TOKEN}"));
        }
        let body = match last_segment {
            "openid-configuration" => {
                let issuer = base.strip_suffix("/.well-known").unwrap();
                let defaults = json!({
                    "issuer": issuer,
                    "authorization_endpoint": format!("{issuer}/authorize?tenant=1"),
                    "token_endpoint": format!("{issuer}/token"),
                    "jwks_uri": format!("{issuer}/keys"),
                    "userinfo_endpoint": format!("{issuer}/userinfo"),
                });
                merge_json(defaults, &self.discovery)
            }
            "keys" => json!({ "keys": self.published_keys }),
            "token" | "access_token" => return Ok(self.handle_token_request(request, base, now)),
            "userinfo" => merge_json(json!({ "sub": "7" }), &self.userinfo),
            "user" => json!({ "id": 7, "login": "ada-l", "name": null }),
            emails => {
                let page: usize = emails.split("&page=").nth(1).unwrap().parse().unwrap();
                let mut response = build_response(200, &self.github_pages[page - 1]);
                if page < self.github_pages.len() {
                    let link = r#"<https://elsewhere.example/next>; rel="next""#;
                    response.headers_mut().insert("link", link.parse().unwrap());
                }
                return Ok(response);
            }
        };
        Ok(build_response(200, &body))
    }

    fn handle_token_request(&mut self, request: Request, issuer: &str, now: u64) -> Response {
        let form: Fields = form_urlencoded::parse(request.body()).into_owned().collect();
        let basic = request.headers().get("authorization").map(|header| &header.as_bytes()[6..]);
        let credentials =
            basic.map_or(request.body().clone(), |text| STANDARD.decode(text).unwrap());
        self.token_requests.push(request);
        if !String::from_utf8(credentials).unwrap().contains(self.expected_credentials)
            && (!self.consumes_code_on_rejection || self.codes.remove(&form["code"]).is_some())
        {
            return build_response(401, &json!({ "error": "invalid_client" }));
        }
        let is_github = issuer.ends_with("/login/oauth");
        let Some(authorization_params) = self.codes.remove(&form["code"]) else {
            let (status, error) =
                if is_github { (200, "bad_verification_code") } else { (400, "invalid_grant") };
            return build_response(
                status,
                &json!({ "error": error, "error_description": form["code"] }),
            );
        };
        assert_eq!(authorization_params["code_challenge_method"], "S256");
        assert_eq!(
            authorization_params["code_challenge"],
            encode_base64url(Sha256::digest(&form["code_verifier"]))
        );
        assert_eq!(authorization_params["redirect_uri"], form["redirect_uri"]);
        if is_github {
            return build_response(200, &json!({ "access_token": ACCESS_TOKEN }));
        }
        let defaults = json!({
            "iss": issuer, "aud": "us", "sub": "7", "nonce": authorization_params["nonce"], "iat": now, "exp": now + 300,
            "email": ADA_EMAIL, "email_verified": true, "hd": "example.com", "name": "Ada",
        });
        let parts = [
            merge_json(self.signing_key.build_jws_header(), &self.header),
            merge_json(defaults, &self.claims),
        ];
        let message = parts.map(|part| encode_base64url(part.to_string())).join(".");
        let signature = self
            .signature_override
            .map_or_else(|| self.signing_key.sign_message(&message), |sign| sign(&message));
        let id_token = format!("{message}.{}", encode_base64url(signature));
        build_response(200, &json!({ "access_token": ACCESS_TOKEN, "id_token": id_token }))
    }
}

fn build_response(status: u16, body: &impl ToString) -> Response {
    http::Response::builder().status(status).body(Body::Buffered(body.to_string().into())).unwrap()
}

/// Replaces the top-level members of `defaults` with those of `overrides`. A null removes a member.
pub fn merge_json(mut defaults: Value, overrides: &Value) -> Value {
    let members = defaults.as_object_mut().unwrap();
    members.extend(overrides.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    defaults
}
