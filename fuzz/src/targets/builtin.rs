//! A built-in service responds to any message with JSON that has the request's id, and never with a
//! 5xx status.
//!
//! The input is a digit that selects the door, then a request's headers and body.

use crate::Target;
use crate::deployment::{DEPLOYMENT, get_message_body};
use crate::lenient_json::find_values;

const DOORS: [&str; 4] = ["/workspace", "/setup", "/docs", "/judge"];

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        r#"0{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"query":"a b","project":"default"}}}"#,
        r#"0{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"stage","arguments":{"operations":[
{"op":"upsert_asset","base_version":0,"asset_type":"knowledge_page","content":{"title":"A","body":"b","owner":"c",
"last_updated":"2027-01-01T00:00:00Z","last_updated_by":"ai"}}]}}}"#,
        r#"1{"jsonrpc":"2.0","id":1e2,"method":"tools/call","params":{"name":"project_plan"}}"#,
        r#"1{"jsonrpc":"2.0","id":"","method":"initialize","params":{"protocolVersion":"2025-06-18"}}"#,
        r#"2{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"query":"À€İ🚪 days"}}}"#,
        r#"2{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"docs://pages/returns"}}"#,
        r#"3{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"parts":[{"data":{"cases":[
{"role":"owner","route":"GET /api/files/a?b"},{"role":"owner","scopes":["read"],"door":"/tools","tool":"erase"}]}}]}}}"#,
    ],
    rejected_seeds: &[
        r#"0{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{"id":1}}}"#,
        r#"3{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"id":"a"}}"#,
    ],
};

fn run(input: &[u8]) -> bool {
    let Some((selector, input)) = input.split_first() else { return false };
    DEPLOYMENT.with(|deployment| {
        let call =
            deployment.build_post_request(DOORS[usize::from(*selector) % DOORS.len()], input);
        let request_body = get_message_body(&call);
        let response = deployment.send(call);
        response.assert_valid_rpc_response(&request_body);
        response.has_result() && find_values(&response.body, &["result", "isError"]) != ["true"]
    })
}
