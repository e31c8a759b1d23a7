//! Tests strict deserialization, on which the embeddable module relies.

use doorward_policy::credential::CredentialKind;
use doorward_policy::resource::Resource;
use doorward_policy::strict_de::StrictValue;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Form {
    name: Option<String>,
    on: bool,
    small: u32,
    times: Vec<u64>,
    labels: BTreeMap<String, String>,
    kind: Option<CredentialKind>,
    audience: Option<Resource>,
    inner: Vec<Form>,
}

/// Deserializes `json`. Every key but `name` is optional.
fn parse_form(json: &str) -> Result<Form, String> {
    let value = StrictValue::from_json(json.as_bytes()).unwrap();
    value
        .deserialize_into(|form, key| (form, key) != ("Form", "name"))
        .map_err(|error| error.to_string())
}

#[test]
fn valid_input_deserializes_like_serde_json() {
    for json in [
        r#"{"name":null}"#,
        r#"{"name":"a","on":true,"small":4294967295,"times":[0,9007199254740991]}"#,
        r#"{"name":"a","labels":{"b":"c"},"kind":"api_key","audience":{"door":"/mcp"}}"#,
        r#"{"name":"a","audience":"api","inner":[{"name":"b"},{"name":"c"}]}"#,
    ] {
        assert_eq!(parse_form(json), Ok(serde_json::from_str(json).unwrap()));
    }
}

#[test]
fn error_names_path_and_omits_value() {
    let integer_message = "times[1]: must be a whole number from 0 to 9007199254740991";
    for (members, message) in [
        (r#""on":"secret""#, "on: must be true or false"),
        (r#""small":4294967296"#, "small: must be a whole number from 0 to 4294967295"),
        (r#""times":[1,9007199254740992]"#, integer_message),
        (r#""times":[1,-1]"#, integer_message),
        (r#""times":[1,0.5]"#, integer_message),
        (r#""times":{}"#, "times: must be a list"),
        (r#""labels":[]"#, "labels: must be an object"),
        (r#""labels":{"a":1}"#, "labels.a: must be a string"),
        (r#""inner":[["secret"]]"#, "inner[0]: must be an object"),
        (r#""inner":[{}]"#, "inner[0].name: is missing"),
        (r#""name":"secret""#, "name: is repeated"),
        (r#""secret":1"#, "secret: is not among the keys [name, on, small,"),
        (r#""kind":"secret""#, "kind: must be one of cli_session, oauth_client,"),
        (r#""kind":{"api_key":1}"#, "kind: must be a string"),
        (r#""audience":"door""#, "audience: must be an object"),
        (r#""audience":{"door":"/a","listed":"b"}"#, "audience: must be a string"),
    ] {
        let error = parse_form(&format!(r#"{{"name":"a",{members}}}"#)).unwrap_err();
        assert!(error.starts_with(message), "{members} gave: {error}");
    }
    assert_eq!(parse_form("[]").unwrap_err(), "the input: must be an object");
}

#[test]
fn member_lookup_is_case_sensitive() {
    let value = StrictValue::from_json(br#"{"a":1,"b":2}"#).unwrap();
    assert!(matches!(value.get("b"), Some(StrictValue::Integer(2))));
    assert!(value.get("B").is_none() && StrictValue::Null.get("b").is_none());
}
