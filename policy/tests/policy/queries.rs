//! Tests the validation of a caller's query and the handling of an upstream's query.

use crate::bodies::compile_query;
use doorward_policy::door::QueryError::{MethodOverride, ReservedParameter, Token};
use doorward_policy::door::{check_query, check_query_names};

#[test]
fn query_with_method_override_or_token_is_rejected() {
    for (query, expected) in [
        ("", Ok(())),
        ("method=DELETE&a=_method&payment_method=card", Ok(())),
        ("a=1&_method=DELETE", Err(MethodOverride)),
        ("a=1;%5FMETHOD=DELETE", Err(MethodOverride)),
        ("+.method=DELETE", Err(MethodOverride)),
        ("_method%00x=DELETE", Err(MethodOverride)),
        ("[_method]=DELETE", Err(MethodOverride)),
        ("_method[]=DELETE", Err(MethodOverride)),
        ("X-HTTP-Method-Override=DELETE", Err(MethodOverride)),
        ("key=Bearer+dw%5Ftoken", Err(Token)),
        ("a=1&dw_token", Err(Token)),
    ] {
        assert_eq!(check_query(query, "dw_token"), expected, "{query}");
    }
}

#[test]
fn reserved_parameter_is_rejected_in_every_spelling() {
    let reserved = compile_query("api_key=abc&filter%5Btenant%5D=acme");
    for query in [
        "api_key=x",
        "a=1;API.KEY=x",
        "%61pi+key",
        "api[key=x",
        "api_key[]=x",
        "+api_key%00a=x",
        "filter=x",
        "filter[tenant][ne]=x",
    ] {
        assert_eq!(check_query_names(query, &reserved), Err(ReservedParameter), "{query}");
    }
    assert_eq!(check_query_names("api_keys=x&a=api_key&filter[name]=x&=1", &reserved), Ok(()));
}

#[test]
fn upstream_query_comes_first_and_is_never_repeated() {
    let query = compile_query("key=a%2Bb&flag");
    for (url, expected) in [
        ("https://a.example/v1", "https://a.example/v1?key=a%2Bb&flag"),
        ("https://a.example/v1?", "https://a.example/v1?key=a%2Bb&flag"),
        ("https://a.example/v1?x=%2F&key=c&y", "https://a.example/v1?key=a%2Bb&flag&x=%2F&y"),
    ] {
        assert_eq!(query.add_to_url(url), expected);
        assert_eq!(compile_query("").add_to_url(url), url);
    }
}

#[test]
fn upstream_query_secret_is_redacted_in_text_and_debug_output() {
    let query = compile_query("v=2&key=hunter2/hunter2");
    assert!(!format!("{query:?}").contains("hunter2"));
    for (text, expected) in [
        ("load /a?v=2&key=hunter2/hunter2&b", "load /a?[redacted]&b"),
        ("status 2 at /a/?key=hunter2%2Fhunter2", "status 2 at /a/?key=[redacted]"),
    ] {
        assert_eq!(query.redact_text(text), expected);
    }
}
