//! The relation between access tokens and credentials.

use crate::mock_host::{MockHost, SECRET};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use host_tests::stored::Fixture;
use host_tests::{Browser, Flow, Team};
use regex_lite::Regex;
use sha2::{Digest, Sha256};

const CREDENTIAL_SECRET_LENGTH: usize = 12;

/// Returns the prefix and partition key of `token`, and the bytes of the rest.
fn split_token(token: &str) -> (&str, Vec<u8>) {
    let (head, suffix) = token.split_at(token.len() - 43);
    (head, URL_SAFE_NO_PAD.decode(suffix).unwrap())
}

/// Returns `token` with another random byte at `index`, and a valid MAC. It shares no code with the
/// server, so it also pins the format.
fn reissue_token(token: &str, index: usize) -> String {
    let (head, mut bytes) = split_token(token);
    bytes.truncate(16);
    bytes[index] ^= 1;
    let mut key = [0; 32];
    Hkdf::<Sha256>::new(Some(b"doorward"), SECRET.as_bytes()).expand(b"token", &mut key).unwrap();
    let mut mac = Hmac::<Sha256>::new_from_slice(&key).unwrap();
    for part in [head.as_bytes(), &bytes] {
        mac.update(&(part.len() as u32).to_be_bytes());
        mac.update(part);
    }
    bytes.extend(&mac.finalize().into_bytes()[16..]);
    format!("{head}{}", URL_SAFE_NO_PAD.encode(bytes))
}

#[test]
fn two_tokens_present_one_credential_until_either_revokes_it() {
    for (flow, revoked_index) in Flow::ALL.into_iter().zip([0, 1, 0, 1]) {
        let (host, client) = MockHost::new();
        let first = flow.obtain_token(&Browser::new_owner(&client), "");
        let tokens = [reissue_token(&first, CREDENTIAL_SECRET_LENGTH), first];
        assert_ne!(tokens[0], tokens[1]);
        let ids = tokens.each_ref().map(|token| client.get_me(token).get_string("/credential/id"));
        assert_eq!(ids[0], ids[1]);
        assert_eq!(host.list_records("credential/").len(), 1);

        client.revoke_token(&tokens[revoked_index]).assert_status(200);
        for token in &tokens {
            client.get_me(token).assert_error(401, "UNAUTHORIZED", "revoked");
        }
    }
}

#[test]
fn every_byte_of_credential_secret_selects_the_credential() {
    let (_host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    for index in 0..CREDENTIAL_SECRET_LENGTH {
        client.get_me(&reissue_token(&token, index)).assert_error(401, "UNAUTHORIZED", "unknown");
    }
}

#[test]
fn changed_nonce_without_new_mac_is_rejected_without_storage() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let (head, mut bytes) = split_token(&token);
    bytes[CREDENTIAL_SECRET_LENGTH] ^= 1;
    host.storage_call_count.set(0);
    client.get_me(&format!("{head}{}", URL_SAFE_NO_PAD.encode(bytes))).assert_status(401);
    assert_eq!(host.storage_call_count.get(), 0);
}

#[test]
fn earlier_token_keeps_its_digest_as_credential_id() {
    let fixture = &Fixture::load_all()[0];
    let (_host, client) = crate::stored::load_fixture(fixture, fixture.get_string("/secret"));
    let token = fixture.get_token("admin");
    let expected = format!("cred_{}", hex::encode(&Sha256::digest(token)[..16]));
    assert_eq!(client.get_me(token).get_string("/credential/id"), expected);
}

#[test]
fn new_token_keeps_its_form_and_secret_is_not_stored() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Team::new(&client).owner, "");
    assert!(Regex::new(r"^dw_cli_[0-9a-f]{24}[\w-]{43}$").unwrap().is_match(&token));
    let id = client.get_me(&token).get_string("/credential/id");
    assert!(Regex::new(r"^cred_[0-9a-f]{32}$").unwrap().is_match(&id));

    let secret = &split_token(&token).1[..CREDENTIAL_SECRET_LENGTH];
    let dump = format!("{:?}", host.partitions.borrow());
    assert!(dump.contains(&id));
    for encoded in [hex::encode(secret), URL_SAFE_NO_PAD.encode(secret)] {
        assert!(!dump.contains(&encoded), "storage contains the credential secret");
    }
}
