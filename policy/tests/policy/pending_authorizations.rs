//! Tests the state machine of the device grant, the JSON handoff and `service_auth`.

use crate::property::check_property;
use doorward_policy::Timestamp;
use doorward_policy::approval::AccessRequest;
use doorward_policy::email::Email;
use doorward_policy::id::{AttemptId, ClientId};
use doorward_policy::pending_authorization::{
    AuthorizationStatus, DecisionError, Flow, PendingAuthorization, PendingRequest, PollError,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const EXPIRY_MILLIS: u64 = 600_000;

#[derive(Clone, Copy, Debug)]
enum Event {
    Decide {
        is_hinted_user: bool,
        payload: Option<u8>,
    },
    Renew {
        is_hinted_user: bool,
    },
    /// `flow_offset` is relative to the authorization's own flow, so zero selects that flow.
    Poll {
        flow_offset: usize,
    },
    Consume {
        flow_offset: usize,
        attempt: u8,
    },
    Withdraw,
    Wait(u64),
}

fn create_flow(index: usize) -> Flow {
    let device = |client| Flow::Device { client: ClientId::new(client) };
    [Flow::ServiceAuth, Flow::Handoff, device("one"), device("two")][index % 4].clone()
}

fn create_email(is_hinted_user: bool) -> Email {
    Email::parse(if is_hinted_user { "ada@example.com" } else { "bob@example.com" }).unwrap()
}

fn start_authorization(flow: Flow) -> PendingAuthorization<u8> {
    let access = AccessRequest {
        kind: flow.get_credential_kind(),
        scopes: vec!["notes:read".into()],
        audience: None,
    };
    let login_hint = (flow == Flow::ServiceAuth).then(|| create_email(true));
    PendingAuthorization::new(
        PendingRequest { flow, access, client_name: None, login_hint },
        Timestamp::default(),
    )
}

#[test]
fn no_event_order_redeems_twice_or_reopens_authorization() {
    let generate_flow_offsets = || select(&[0usize, 0, 0, 0, 1, 2, 3][..]);
    let event = prop_oneof![
        (any::<bool>(), prop::option::weighted(0.75, any::<u8>()))
            .prop_map(|(is_hinted_user, payload)| Event::Decide { is_hinted_user, payload }),
        any::<bool>().prop_map(|is_hinted_user| Event::Renew { is_hinted_user }),
        generate_flow_offsets().prop_map(|flow_offset| Event::Poll { flow_offset }),
        (generate_flow_offsets(), 0..3u8)
            .prop_map(|(flow_offset, attempt)| Event::Consume { flow_offset, attempt }),
        Just(Event::Withdraw),
        select(&[1, 5000, EXPIRY_MILLIS / 2, EXPIRY_MILLIS - 1][..]).prop_map(Event::Wait),
    ];
    check_property(1000, (0..4usize, vec(event, 0..24)), |(flow_index, events), outcomes| {
        let mut authorization = start_authorization(create_flow(flow_index));
        let has_hint = create_flow(flow_index) == Flow::ServiceAuth;
        let (mut millis, mut decision, mut consumed_by, mut redemption_count) = (0, None, None, 0);
        let mut expiry = EXPIRY_MILLIS;
        for event in events {
            let (now, before) = (Timestamp::from_millis(millis), authorization.clone());
            let expect_pending = |is_hinted_user: bool| match decision {
                _ if millis >= expiry => Err(DecisionError::Expired),
                _ if has_hint && !is_hinted_user => Err(DecisionError::WrongUser),
                Some(_) => Err(DecisionError::Decided),
                None => Ok(()),
            };
            let expect_poll = |flow_offset: usize| match decision {
                _ if flow_offset != 0 => Err(PollError::WrongFlow),
                _ if millis >= expiry => Err(PollError::Expired),
                _ if consumed_by.is_some() => Err(PollError::Consumed),
                Some(Some(payload)) => Ok(payload),
                Some(None) => Err(PollError::Denied),
                None => Err(PollError::Pending { interval: 0 }),
            };
            let ignore_interval = |error| match error {
                PollError::Pending { .. } | PollError::SlowDown { .. } => PollError::Pending { interval: 0 },
                other => other,
            };
            match event {
                Event::Wait(duration) => millis += duration,
                Event::Decide { is_hinted_user, payload } => {
                    assert_eq!(authorization.preview_request(&create_email(is_hinted_user), now).map(drop), expect_pending(is_hinted_user));
                    let result = authorization.record_decision(&create_email(is_hinted_user), payload, now);
                    assert_eq!(result, expect_pending(is_hinted_user));
                    outcomes.record_outcome(result);
                    match result {
                        Ok(()) => (decision, expiry) = (Some(payload), EXPIRY_MILLIS.max(millis + 120_000)),
                        Err(_) => assert_eq!(authorization, before),
                    }
                }
                Event::Withdraw => {
                    let is_withdrawable = matches!(decision, Some(Some(_))) && consumed_by.is_none();
                    assert_eq!(authorization.withdraw_approval(), is_withdrawable);
                    if is_withdrawable {
                        decision = Some(None);
                    }
                }
                Event::Renew { is_hinted_user } => {
                    let expected = if has_hint { expect_pending(is_hinted_user) } else { Err(DecisionError::WrongUser) };
                    assert_eq!(authorization.check_renewal(&create_email(is_hinted_user), now).map(drop), expected);
                    outcomes.record_outcome(expected.map(|()| "renewed"));
                }
                Event::Poll { flow_offset: other } => {
                    let result = authorization.poll_payload(&create_flow(flow_index + other), now).copied();
                    outcomes.record_outcome(result);
                    assert_eq!(result.map_err(ignore_interval), expect_poll(other));
                    assert!(other == 0 || authorization == before, "a poll from another flow changed the interval");
                }
                Event::Consume { flow_offset: other, attempt } => {
                    let id = AttemptId::new(attempt.to_string());
                    let result = authorization.consume_payload(&create_flow(flow_index + other), &id, now);
                    let expected = if consumed_by == Some(attempt) { Ok(None) } else { expect_poll(other).map(Some) };
                    assert_eq!(result.map_err(ignore_interval), expected);
                    outcomes.record_outcome(result.map(|payload| payload.map_or("retried", |_| "redeemed")));
                    if let Ok(Some(_)) = result {
                        (consumed_by, redemption_count) = (Some(attempt), redemption_count + 1);
                    }
                }
            }
            assert!(redemption_count <= 1);
            assert_eq!(authorization.expires_at().as_millis(), expiry);
            let expected_status = match decision {
                _ if consumed_by.is_some() => AuthorizationStatus::Consumed,
                Some(Some(_)) => AuthorizationStatus::Approved,
                Some(None) => AuthorizationStatus::Denied,
                None => AuthorizationStatus::Pending,
            };
            assert_eq!(authorization.get_status(), expected_status);
            authorization = serde_json::from_str(&serde_json::to_string(&authorization).unwrap()).unwrap();
        }
    })
    .assert_includes("redeemed retried renewed Pending SlowDown Denied Expired Consumed WrongFlow WrongUser Decided");
}

#[test]
fn renewal_never_extends_expiry() {
    check_property(100, vec(0..EXPIRY_MILLIS, 1..6), |mut renewals, _| {
        let mut authorization = start_authorization(Flow::ServiceAuth);
        renewals.sort_unstable();
        for millis in renewals {
            assert_eq!(
                authorization.check_renewal(&create_email(true), Timestamp::from_millis(millis)),
                Ok(5)
            );
        }
        let end = Timestamp::from_millis(EXPIRY_MILLIS);
        assert_eq!(
            authorization.check_renewal(&create_email(true), end),
            Err(DecisionError::Expired)
        );
        assert_eq!(
            authorization.record_decision(&create_email(true), Some(1), end),
            Err(DecisionError::Expired)
        );
        assert_eq!(authorization.poll_payload(&Flow::ServiceAuth, end), Err(PollError::Expired));
    });
}

/// RFC 8628 section 3.5.
#[test]
fn early_poll_adds_five_seconds_up_to_sixty() {
    let mut authorization = start_authorization(Flow::Handoff);
    let mut poll = |millis| {
        authorization.poll_payload(&Flow::Handoff, Timestamp::from_millis(millis)).unwrap_err()
    };
    assert_eq!(poll(0), PollError::Pending { interval: 5 });
    assert_eq!(poll(4_900), PollError::Pending { interval: 5 });
    assert_eq!(poll(6_000), PollError::SlowDown { interval: 10 });
    assert_eq!(poll(11_000), PollError::SlowDown { interval: 15 });
    assert_eq!(poll(26_000), PollError::Pending { interval: 15 });
    let early_polls: Vec<_> = (26_001..26_030).map(&mut poll).collect();
    assert_eq!(early_polls.last(), Some(&PollError::SlowDown { interval: 60 }));
}

#[test]
fn only_service_auth_requires_login_hint() {
    for flow in [0, 1, 2, 3].map(create_flow) {
        assert_eq!(flow.requires_login_hint(), flow == Flow::ServiceAuth);
    }
}

#[test]
fn poll_500_ms_early_is_tolerated() {
    for (millis, expects_slow_down) in [(4_500, false), (4_499, true)] {
        let mut authorization = start_authorization(Flow::Handoff);
        authorization.poll_payload(&Flow::Handoff, Timestamp::default()).unwrap_err();
        let result = authorization.poll_payload(&Flow::Handoff, Timestamp::from_millis(millis));
        assert_eq!(
            matches!(result, Err(PollError::SlowDown { .. })),
            expects_slow_down,
            "{millis}"
        );
    }
}
