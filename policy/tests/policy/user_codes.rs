//! Tests the generation and parsing of user codes (RFC 8628 section 6.1).

use crate::property::check_property;
use doorward_policy::user_code::UserCode;
use proptest::prelude::*;
use std::collections::BTreeSet;

#[test]
fn user_code_parsing_ignores_case_and_punctuation() {
    for input in [
        "WDJB-MJHT",
        "wdjbmjht",
        " Wdjb mjht\r\n",
        "WDJB–MJHT",
        "“WDJB-MJHT”.",
        "WDJB\u{A0}MJHT\u{200B}",
    ] {
        assert_eq!(UserCode::parse(input).unwrap().expose_secret(), "WDJB-MJHT", "{input}");
    }
    for input in ["", "WDJB-MJH", "WDJB-MJHTT", "WDJB-MJHA", "WDJB-MJH7", "WDJB-MJHT0", "WDJB-MJHТ"]
    {
        assert!(UserCode::parse(input).is_err(), "{input}");
    }
}

#[test]
fn user_code_encodes_shard_and_random_letters() {
    let letters = "BCDFGHJKLMNPQRSTVWXZ";
    let expected_outcomes =
        (1..8).flat_map(|index| letters.chars().map(move |letter| format!("{letter}{index} ")));
    check_property(1000, (0..20u8, any::<[u8; 16]>()), |(shard, entropy), outcomes| {
        let code = UserCode::generate(shard, entropy);
        let input = UserCode::parse(&code.expose_secret().to_lowercase()).unwrap();
        assert_eq!((input.get_shard(), &input), (shard, &code));
        assert_eq!(format!("{code:?}"), "UserCode(..)");
        for (index, letter) in code.expose_secret().replace('-', "").char_indices() {
            outcomes.record_outcome(format!("{letter}{index}"));
        }
    })
    .assert_includes(&expected_outcomes.collect::<String>());
}

#[test]
fn user_code_letters_are_independent() {
    let codes = BTreeSet::from_iter(
        (0..=u8::MAX).map(|byte| UserCode::generate(7, [byte; 16]).expose_secret()),
    );
    assert_eq!(codes.len(), 256);
    // The letters are the base-20 digits of the entropy, without the lowest two.
    let entropy = (1..=7).rev().fold(0_u128, |number, digit| number * 20 + digit) * 400;
    assert_eq!(UserCode::generate(0, entropy.to_le_bytes()).expose_secret(), "BCDF-GHJK");
}
