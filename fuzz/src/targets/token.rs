//! A modified token, or a token of another type, is rejected without storage access.
//!
//! The input is a digit that selects a valid token, then an edit script for it.

use crate::deployment::Deployment;
use crate::{Target, edit_script};
use host_tests::{Flow, FlowAttempt};

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &["0*", "1*", "2*", "3*", "4*", "5*", "6*", "7*", "0 *\t"],
    rejected_seeds: &[
        "0",
        "0*=",
        "0*<*",
        "0||^*",
        "1||||||^*",
        "0dw_key_!!!!!!!*",
        "4|||^*",
        "7|é!!*",
    ],
};

struct Fixture {
    deployment: Deployment,
    /// An approved, unredeemed authorization for each flow.
    attempts: [FlowAttempt; 4],
    credentials: [String; 4],
}

thread_local! {
    static FIXTURE: Fixture = {
        let deployment = Deployment::new();
        let credentials = Flow::ALL.map(|flow| flow.obtain_token(&deployment.owner, "read"));
        let attempts = Flow::ALL.map(|flow| flow.start_and_approve(&deployment.owner, "read"));
        deployment.host.save_state();
        Fixture { deployment, attempts, credentials }
    };
}

fn run(input: &[u8]) -> bool {
    let Some((selector, script)) = input.split_first() else { return false };
    FIXTURE.with(|Fixture { deployment, attempts, credentials }| {
        let mut tokens = credentials.iter().chain(attempts.iter().map(|attempt| &attempt.secret));
        let edited =
            edit_script::apply_edits(script, tokens.nth(usize::from(selector % 8)).unwrap());
        let text = String::from_utf8_lossy(&edited);
        let mut accepted = false;
        let mut send_and_check = |call: host_tests::TestRequest, may_verify: bool| {
            let status = deployment.host.send(call.request).status;
            let accessed_storage = deployment.host.restore_state();
            assert!(may_verify || (status >= 400 && !accessed_storage), "{text:?} verified");
            accepted |= status == 200;
        };
        if http::HeaderValue::try_from(&*text).is_ok() {
            send_and_check(
                deployment.client.get("/api/me").bearer_auth(&text),
                credentials.contains(&text.trim().into()),
            );
        }
        // The device grant and the handoff share a token type, so only storage distinguishes them.
        let get_prefix = |token: &str| token.split('_').nth(1).map(String::from);
        let matching_attempt = attempts.iter().find(|attempt| attempt.secret == text.trim());
        for FlowAttempt { flow, client_id, secret, .. } in attempts {
            let may_verify = matching_attempt
                .is_some_and(|attempt| get_prefix(&attempt.secret) == get_prefix(secret));
            send_and_check(
                flow.build_redeem_request(&deployment.client, client_id, &text),
                may_verify,
            );
        }
        accepted
    })
}
