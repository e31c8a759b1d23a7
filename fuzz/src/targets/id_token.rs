//! An ID token signs a user in only if it is unmodified and was issued for this sign-in attempt.
//!
//! The input is three lines: a header, a payload, and an edit script for the signed token.

use super::assertion::{get_public_key, sign_message};
use crate::deployment::{CONFIG, split_once};
use crate::memory_host::{MemoryHost, NOW, create_json_response};
use crate::{Target, edit_script};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use host_tests::{Request, TestRequest};
use serde_json::{Value, json};
use std::rc::Rc;

macro_rules! seed {
    ($header:literal, $claims:literal, $script:literal) => {
        concat!(
            $header,
            "\n",
            r#"{"iss":"http://127.0.0.1:1","sub":"7","email":"ada@example.com","email_verified":true,"#,
            $claims,
            "}\n",
            $script
        )
    };
}

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        seed!(r#"{"alg":"ES256"}"#, r#""aud":"us","nonce":"NONCE","exp":1800000001"#, "*"),
        seed!(
            r#"{"alg":"ES256"}"#,
            r#""aud":["a","us"],"azp":"us","nonce":"NONCE","exp":2e9"#,
            "*"
        ),
    ],
    rejected_seeds: &[
        seed!(r#"{"alg":"none"}"#, r#""aud":"us","nonce":"NONCE","exp":2e9"#, "*"),
        seed!(r#"{"alg":"ES256"}"#, r#""aud":"us","nonce":"NONCE","exp":2e9"#, "||||^*"),
        seed!(r#"{"alg":"ES256"}"#, r#""aud":"us","nonce":"NONCE","exp":1799999940"#, "*"),
    ],
};

const ISSUER: &str = "http://127.0.0.1:1";
const SETTINGS: [(&str, &str); 3] = [
    ("DOORWARD_OIDC_ISSUER", ISSUER),
    ("DOORWARD_OIDC_CLIENT_ID", "us"),
    ("DOORWARD_OIDC_CLIENT_SECRET", "a"),
];

thread_local! {
    /// A started sign-in: the host, the callback request, and the nonce sent to the provider.
    static ATTEMPT: (Rc<MemoryHost>, TestRequest, String) = {
        let host = MemoryHost::load(CONFIG, &SETTINGS).unwrap();
        host.set_upstream(|request| respond_as_provider(request, ""));
        let start = host.create_client().post_form("/auth/sign-in/oidc", &[]).send().assert_status(303);
        let path = format!("/auth/callback/oidc?code=a&state={}", start.get_redirect_parameter("state").unwrap());
        let cookie = start.header("set-cookie").split(';').next().unwrap();
        let callback = host.create_client().get(&path).header("cookie", cookie);
        (host, callback, start.get_redirect_parameter("nonce").unwrap())
    };
}

fn respond_as_provider(request: &Request, id_token: &str) -> doorward_server::Response {
    let body = match request.uri().path() {
        "/token" => json!({ "access_token": "a", "id_token": id_token }),
        "/keys" => json!({ "keys": [get_public_key()] }),
        _ => json!({
            "issuer": ISSUER,
            "authorization_endpoint": format!("{ISSUER}/authorize"),
            "token_endpoint": format!("{ISSUER}/token"),
            "jwks_uri": format!("{ISSUER}/keys"),
        }),
    };
    create_json_response(body.to_string())
}

fn run(input: &[u8]) -> bool {
    let Some((header, rest)) = split_once(input, b'\n') else { return false };
    let Some((payload, script)) = split_once(rest, b'\n') else { return false };
    ATTEMPT.with(|(host, callback, nonce)| {
        let payload = String::from_utf8_lossy(payload).replace("NONCE", nonce);
        let message =
            [header, payload.as_bytes()].map(|value| URL_SAFE_NO_PAD.encode(value)).join(".");
        let valid_token = format!("{message}.{}", sign_message(&message));
        let edited_token =
            String::from_utf8_lossy(&edit_script::apply_edits(script, &valid_token)).into_owned();
        let is_unmodified = edited_token == valid_token;
        host.set_upstream(move |request| respond_as_provider(request, &edited_token));
        host.restore_state();
        let headers = host.send(callback.request.clone()).headers;
        let mut cookies = headers.get_all("set-cookie").iter().map(|value| value.to_str().unwrap());
        if !cookies.any(|cookie| cookie.contains("=dw_session_")) {
            return false;
        }
        let header: Value = serde_json::from_slice(header).unwrap();
        let claims: Value = serde_json::from_str(&payload).unwrap();
        let is_in_audience_list =
            claims["aud"].as_array().is_some_and(|audiences| audiences.contains(&json!("us")));
        assert!(is_unmodified && header["alg"] == "ES256" && header.get("crit").is_none());
        assert!(claims["iss"] == ISSUER && claims["nonce"] == **nonce);
        assert!(claims["aud"] == "us" || is_in_audience_list);
        assert!(claims["exp"].as_f64().unwrap() + 60.0 > NOW.as_seconds() as f64);
        assert!(claims["email_verified"] == true || claims["email_verified"] == "true");
        true
    })
}
