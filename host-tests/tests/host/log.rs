//! Tests of the health check, and of the log as each host writes it.

use crate::deployment::{CONFIG, Deployment};
use host_tests::{Browser, Flow};
use serde_json::Value;

#[test]
fn each_rejection_and_call_logs_one_json_line() {
    let (server, client) = Deployment::start(&format!("{CONFIG}\n[log]\ncalls = true"));
    assert_eq!(client.get("/health").send().assert_status(200).get_string("/status"), "ok");
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let responses = [
        client.get("/api/files/plans.txt?draft=1").bearer_auth(&token).send().assert_status(200),
        client.get("/api/files/private").bearer_auth(&token).send().assert_status(403),
        client.get_me(&token.replace("cli", "key")).assert_status(401),
    ];
    responses.iter().for_each(|response| server.wait_for_log(response.header("x-request-id")));
    let log = server.read_log();
    let lines = log.lines().filter(|line| line.contains("requestId"));
    let mut lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.sort_by_key(|line| line["status"].as_u64());
    let actual =
        lines.iter().map(|line| format!("{} {} {}", line["event"], line["status"], line["route"]));
    assert_eq!(
        Vec::from_iter(actual),
        [
            r#""call" 200 "/api/files/{*path}""#,
            r#""refusal" 401 "/api/me""#,
            r#""refusal" 403 "/api/files/private""#
        ]
    );
    assert!(!log.contains("dw_") && !log.contains("plans") && !log.contains("draft"), "{log}");
}
