//! Tests email addresses, labels and the sign-in allowlist.

use crate::load_sample_policy;
use doorward_policy::Policy;
use doorward_policy::email::Email;
use doorward_policy::label::{Label, LabelError};

#[test]
fn email_is_normalized_or_rejected() {
    assert_eq!(Email::parse(" O'Neil+AI@Example.COM\n").unwrap().as_str(), "o'neil+ai@example.com");
    assert_eq!(Email::parse("Ada@my-lab.example").unwrap().to_string(), "ada@my-lab.example");
    let create_email_of_length = |length: usize| format!("{}@example.com", "a".repeat(length - 12));
    assert!(Email::parse(&create_email_of_length(254)).is_ok());
    for text in [
        "",
        "ada",
        "@example.com",
        "ada@",
        "ada@example.org@example.com",
        "ada@example..com",
        "ada@example.com.",
        "a da@example.com",
        "Ada <ada@example.com>",
        "\u{212A}im@example.com",
        "ada@exаmple.com",
        &create_email_of_length(255),
    ] {
        assert!(Email::parse(text).is_err(), "{text}");
    }
}

#[test]
fn label_must_be_single_visible_line() {
    let longest = "é".repeat(120);
    for (text, expected) in [
        ("  My\r\n\tagent ", Ok("My agent")),
        ("👩\u{200D}💻 助手", Ok("👩\u{200D}💻 助手")),
        (&longest, Ok(&longest)),
        (&"é".repeat(121), Err(LabelError::TooLong)),
        (" \n", Err(LabelError::Empty)),
        ("\u{200B} \u{FEFF}\u{3164}", Err(LabelError::Empty)),
        ("a\u{1B}[2J", Err(LabelError::Control)),
        ("a\u{202E}b", Err(LabelError::Control)),
        ("a\u{2066}b", Err(LabelError::Control)),
    ] {
        assert_eq!(
            Label::parse(text).map(|label| label.to_string()),
            expected.map(String::from),
            "{text:?}"
        );
    }
}

#[test]
fn only_listed_emails_sign_in_create_or_join() {
    let sign_in = load_sample_policy().sign_in;
    for (address, is_allowed, is_creator, expected_roles) in [
        ("ADA@example.com", true, true, ""),
        ("ada+other@example.com", false, false, ""),
        ("bob@example.com", false, false, ""),
        ("bob@Staff.example.com", true, false, ""),
        ("bob@sub.staff.example.com", false, false, ""),
        ("bob@notstaff.example.com", false, false, ""),
        ("bob@staff.example.com.example.org", false, false, ""),
        ("bob@partner.example.com", true, false, "reader"),
        ("lead@partner.example.com", true, false, "editor"),
    ] {
        let email = Email::parse(address).unwrap();
        let roles: Vec<&str> = sign_in
            .match_join_rules(std::slice::from_ref(&email))
            .map(|(join, _)| join.role.as_str())
            .collect();
        let actual = (
            sign_in.allows_email(&email),
            sign_in.can_create_organization(&email),
            roles.join(" "),
        );
        assert_eq!(actual, (is_allowed, is_creator, expected_roles.into()), "{address}");
    }
}

#[test]
fn sign_in_is_denied_by_default() {
    let ada = Email::parse("ada@example.com").unwrap();
    for (list, expected) in
        [("", (false, false)), ("allow = ['*']", (true, false)), ("founders = ['*']", (true, true))]
    {
        let sign_in =
            Policy::from_toml(&format!("[roles.owner]\n[sign_in]\n{list}")).unwrap().sign_in;
        assert_eq!(
            (sign_in.allows_email(&ada), sign_in.can_create_organization(&ada)),
            expected,
            "{list}"
        );
    }
}

#[test]
fn sign_in_is_closed_only_while_every_list_is_empty() {
    let join = "join.'*' = { organization = 'org_a', role = 'owner' }";
    let closed = ["", "allow = ['*']", "founders = ['*']", join].map(|list| {
        Policy::from_toml(&format!("[roles.owner]\n[sign_in]\n{list}")).unwrap().sign_in.is_closed()
    });
    assert_eq!(closed, [true, false, false, false]);
}
