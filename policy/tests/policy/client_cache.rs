//! Tests the caching rules for Client ID Metadata Documents.

use doorward_policy::Timestamp;
use doorward_policy::client::{DocumentUrl, FALLBACK_LIFETIME, MAX_STALE_AGE};
use doorward_policy::client_cache::CacheEntry::{self, Document, Missing, Withdrawn};
use doorward_policy::client_cache::{CacheWrite, CachedMetadata, Substitute};

const FRESH_UNTIL: Timestamp = Timestamp::from_millis(1000);
const CLIENT_ID: &str = "https://app.example.com/client.json";
const CLIENT_ID_WITH_FALLBACK: &str = "https://chatgpt.com/oauth/codex/client.json";

fn create_metadata() -> CachedMetadata {
    CachedMetadata { text: "{}".into(), fresh_until: FRESH_UNTIL }
}

#[test]
fn stored_values_keep_their_format_and_expire_exactly() {
    let stored = [None, Some("null"), Some(r#"{"text":"{}","fresh_until":1000}"#)];
    let entries = stored
        .map(|json| CacheEntry::from_cached(json.map(|json| serde_json::from_str(json).unwrap())));
    assert_eq!(entries, [Missing, Withdrawn, Document(create_metadata())]);
    let get_fresh = |now| entries.each_ref().map(|entry| entry.get_fresh_text(now));
    assert_eq!(get_fresh(Timestamp::from_millis(999)), [None, None, Some("{}")]);
    assert_eq!(get_fresh(FRESH_UNTIL), [None; 3]);
}

#[test]
fn only_replacing_a_document_is_exempt_from_the_write_limit() {
    for (entry, client_id, is_valid, expected_is_rate_limited) in [
        (Missing, CLIENT_ID, true, Some(true)),
        (Missing, CLIENT_ID, false, None),
        (Missing, CLIENT_ID_WITH_FALLBACK, false, Some(true)),
        (Withdrawn, CLIENT_ID, true, Some(true)),
        (Withdrawn, CLIENT_ID, false, None),
        (Document(create_metadata()), CLIENT_ID, true, Some(false)),
        (Document(create_metadata()), CLIENT_ID, false, Some(false)),
    ] {
        let value = is_valid.then(create_metadata);
        let actual = entry.plan_write(&DocumentUrl::parse(client_id).unwrap(), value.clone());
        let expected = expected_is_rate_limited.map(|is_rate_limited| CacheWrite {
            value,
            lifetime: MAX_STALE_AGE,
            is_rate_limited,
        });
        assert_eq!(actual, expected, "{entry:?} {client_id} {is_valid}");
    }
}

#[test]
fn failed_fetch_uses_the_stale_document_and_then_the_fallback() {
    let (url, now) = (DocumentUrl::parse(CLIENT_ID_WITH_FALLBACK).unwrap(), FRESH_UNTIL);
    let (text, lifetime) = (url.get_fallback_document().unwrap(), FALLBACK_LIFETIME);
    let value = Some(CachedMetadata { text: text.clone(), fresh_until: now + lifetime });
    let fallback =
        Substitute::Fallback(text, CacheWrite { value, lifetime, is_rate_limited: true });
    assert_eq!(
        [Document(create_metadata()), Missing, Withdrawn]
            .map(|entry| entry.select_substitute(&url, now)),
        [Some(Substitute::Stale("{}".into())), Some(fallback), None]
    );
    assert_eq!(Missing.select_substitute(&DocumentUrl::parse(CLIENT_ID).unwrap(), now), None);
}
