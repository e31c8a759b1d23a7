//! One interface to the four flows that issue a credential.

use crate::browser::{Browser, Page};
use crate::client::{Client, TestRequest, TestResponse, encode_form, override_fields};
use serde_json::json;

/// The PKCE code verifier of RFC 7636 appendix B.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
/// The S256 challenge of [`VERIFIER`].
pub const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
/// The clients' redirect URI. No server listens on its port, and no test follows a redirect to it.
pub const CALLBACK: &str = "http://127.0.0.1:1/callback";

/// A way for an agent to obtain a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The authorization code grant, with dynamic registration.
    Code,
    /// The device authorization grant.
    Device,
    /// The JSON handoff, which issues an API key.
    Handoff,
    /// The `service_auth` identity flow.
    ServiceAuth,
}

/// One run of a flow, from its start request to its redemption.
pub struct FlowAttempt {
    /// The flow that was started.
    pub flow: Flow,
    /// The response to the start request. In the code grant, it is the client's registration.
    pub start_response: TestResponse,
    /// The URL that the user opens.
    pub link: String,
    /// The code that the user enters. It is empty in the code grant.
    pub user_code: String,
    /// The code or token that the agent redeems. In the code grant, it is empty until approval.
    pub secret: String,
    /// The client that started the flow.
    pub client_id: String,
    client: Client,
}

impl Flow {
    /// Every flow.
    pub const ALL: [Self; 4] = [Self::Code, Self::Device, Self::Handoff, Self::ServiceAuth];
    /// The flows in which the user enters a code and the agent polls.
    pub const WITH_USER_CODE: [Self; 3] = [Self::Device, Self::Handoff, Self::ServiceAuth];

    /// Builds the flow's first request. The code grant sends `scopes` later, in the authorization
    /// URL.
    pub fn build_start_request(self, client: &Client, email: &str, scopes: &str) -> TestRequest {
        let scope_list: Vec<&str> = scopes.split_whitespace().collect();
        match self {
            Self::Code => client.post_json("/oauth/register", json!({ "client_name": "Test agent", "redirect_uris": [CALLBACK] })),
            Self::Device => client.post_form("/oauth/device/authorization", &[("client_id", "doorward-agent"), ("scope", scopes)]),
            Self::Handoff => client.post_json("/api/agent-setup/start", json!({ "client_name": "Test agent", "requested_scopes": scope_list })),
            Self::ServiceAuth => client.post_json(
                "/oauth/identity",
                json!({ "type": "service_auth", "login_hint": email, "client_name": "Test agent", "requested_scopes": scope_list }),
            ),
        }
    }

    /// Starts the flow, for the user of `browser` to decide.
    #[track_caller]
    pub fn start(self, browser: &Browser, scopes: &str) -> FlowAttempt {
        let client = browser.client.clone();
        let start_response = self.build_start_request(&client, &browser.email, scopes).send();
        self.parse_start_response(client, start_response, scopes)
    }

    /// Reads an attempt from `start_response`, the response to [`Self::build_start_request`].
    #[track_caller]
    pub fn parse_start_response(
        self,
        client: Client,
        start_response: TestResponse,
        scopes: &str,
    ) -> FlowAttempt {
        let start_response =
            start_response.assert_status(if self == Self::Code { 201 } else { 200 });
        let get_string = |pointer| start_response.get_string(pointer);
        let mut client_id = "doorward-agent".to_owned();
        let (link, user_code, secret) = match self {
            Self::Code => {
                client_id = get_string("/client_id");
                (
                    client.build_authorize_url(&client_id, &[("scope", scopes)]),
                    String::new(),
                    String::new(),
                )
            }
            Self::Device | Self::Handoff => (
                get_string("/verification_uri"),
                get_string("/user_code"),
                get_string("/device_code"),
            ),
            Self::ServiceAuth => (
                get_string("/claim/verification_uri"),
                get_string("/claim/user_code"),
                get_string("/claim_token"),
            ),
        };
        FlowAttempt { flow: self, start_response, link, user_code, secret, client_id, client }
    }

    /// Starts the flow and approves it in `browser`, without redeeming it.
    #[track_caller]
    pub fn start_and_approve(self, browser: &Browser, scopes: &str) -> FlowAttempt {
        self.start(browser, scopes).approve(browser, &[])
    }

    /// Runs the complete flow and returns the token.
    #[track_caller]
    pub fn obtain_token(self, browser: &Browser, scopes: &str) -> String {
        self.start_and_approve(browser, scopes).redeem().get_token()
    }

    /// Builds the request that exchanges `secret` for a token.
    pub fn build_redeem_request(
        self,
        client: &Client,
        client_id: &str,
        secret: &str,
    ) -> TestRequest {
        let post_token = |fields: &[_]| client.post_form("/oauth/token", fields);
        match self {
            Self::Code => post_token(&[
                ("grant_type", "authorization_code"),
                ("code", secret),
                ("client_id", client_id),
                ("redirect_uri", CALLBACK),
                ("code_verifier", VERIFIER),
            ]),
            Self::Device => post_token(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
                ("device_code", secret),
                ("client_id", client_id),
            ]),
            Self::Handoff => {
                client.post_json("/api/agent-setup/poll", json!({ "device_code": secret }))
            }
            Self::ServiceAuth => post_token(&[
                ("grant_type", "urn:workos:agent-auth:grant-type:claim"),
                ("claim_token", secret),
            ]),
        }
    }
}

impl FlowAttempt {
    /// Opens the link in `browser`, enters the user code if the flow has one, and returns the
    /// resulting page.
    #[track_caller]
    pub fn open_consent_page<'a>(&self, browser: &'a Browser) -> Page<'a> {
        let page = browser.open_page(&self.link);
        if self.flow == Flow::Code {
            page
        } else {
            page.submit_form(&[("user_code", &self.user_code)])
        }
    }

    /// Approves the request, with `overrides` applied to the consent form.
    #[track_caller]
    pub fn approve(mut self, browser: &Browser, overrides: &[(&str, &str)]) -> Self {
        let form = self
            .open_consent_page(browser)
            .assert_status(200)
            .fill_form(&[("decision", "approve")]);
        let page = browser.navigate(form.with_fields(overrides));
        match self.flow {
            Flow::Code => self.secret = page.get_redirect_parameter("code").unwrap(),
            _ => drop(page.assert_status(200).assert_text_contains("Approved")),
        }
        self
    }

    /// Applies `overrides` to the query of the code grant's authorization URL.
    pub fn with_parameters(self, overrides: &[(&str, &str)]) -> Self {
        let (path, query) = self.link.split_once('?').unwrap();
        let fields = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Self {
            link: format!("{path}?{}", encode_form(&override_fields(fields, overrides))),
            ..self
        }
    }

    /// Builds the request that redeems this attempt.
    pub fn build_redeem_request(&self) -> TestRequest {
        self.flow.build_redeem_request(&self.client, &self.client_id, &self.secret)
    }

    /// Sends the redemption request, and returns the response whatever its status.
    pub fn poll(&self) -> TestResponse {
        self.build_redeem_request().send()
    }

    /// Sends the redemption request, and asserts that it succeeds.
    #[track_caller]
    pub fn redeem(&self) -> TestResponse {
        self.poll().assert_status(200)
    }

    /// Builds the `service_auth` request for a new user code and link.
    pub fn build_renewal_request(&self, email: &str) -> TestRequest {
        self.client.post_json("/oauth/claim", json!({ "claim_token": self.secret, "email": email }))
    }
}

impl Client {
    /// Returns the path and query of a valid authorization request, with `overrides` applied.
    pub fn build_authorize_url(&self, client_id: &str, overrides: &[(&str, &str)]) -> String {
        let fields = [
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", CALLBACK),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
        ];
        format!(
            "/oauth/authorize?{}",
            encode_form(&override_fields(override_fields(Vec::new(), &fields), overrides))
        )
    }
}
