//! Tests of limits at their exact boundaries, and of limits that take too long to reach on a real
//! host.

use crate::mock_host::{CONFIG, MockHost, ORIGIN, load_service};
use doorward_server::{Body, Host};
use futures_executor::block_on;
use futures_util::{StreamExt, stream};
use host_tests::{Browser, Flow};
use serde_json::{Value, json};
use std::time::Duration;

const SHIPPED_CONFIG: &str = include_str!("../../../../doorward.toml");
const API: &str = "/api/projects/default/workspace";

#[test]
fn stalled_body_returns_400_after_60_seconds() {
    let (host, _) = MockHost::new();
    let stalled = stream::iter([Ok(b"{".to_vec())]).chain(stream::pending());
    let request = http::Request::post(format!("{ORIGIN}/oauth/register"))
        .header("content-type", "application/json")
        .body(Body::from_stream(stalled));
    let (service, start) = (load_service(CONFIG, &[]).unwrap().into(), host.now());
    let response =
        block_on(doorward_server::handle_request(service, host.clone(), request.unwrap()));
    assert_eq!(
        (response.status().as_u16(), start.duration_until(host.now())),
        (400, Duration::from_mins(1))
    );
    let text = block_on(response.into_body().read_to_end(1000)).unwrap().ok().unwrap();
    assert!(String::from_utf8(text).unwrap().contains("within 60 seconds"));
}

#[test]
fn json_over_value_limit_is_rejected_before_parsing() {
    let (host, client) = MockHost::new();
    host.deploy_config(SHIPPED_CONFIG, &[]);
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "context:assets");
    let collect_errors = |extra: Value| {
        let body = json!({ "extra": extra });
        [
            client.post_json(&format!("{API}/changes"), body.clone()),
            client.post_json(&format!("{API}/import"), body.clone()),
            client.post_rpc("/mcp", "tools/call", json!({ "name": "search", "arguments": body })),
        ]
        .map(|builder| builder.bearer_auth(&token).send().text)
    };
    let (parse_error, limit_error) =
        ("unknown field", "more than 40960 objects and arrays, or 300000");
    for (extra, expected) in [
        (json!(vec![json!({}); 40_958]), parse_error),
        (json!(vec![json!({}); 40_959]), limit_error),
        (json!(vec![0; 300_000]), parse_error),
        (json!(vec![0; 300_001]), limit_error),
        (json!(format!("\"{}", "],".repeat(300_001))), parse_error),
        (json!(["\\", vec![json!([]); 40_960]]), limit_error),
    ] {
        for text in collect_errors(extra) {
            assert!(text.contains(expected), "{text}");
        }
    }
}

/// The part has the maximum numbers of assets and fields, every field is a list, and links fill the
/// remaining size.
#[test]
fn densest_export_part_passes_import_limits() {
    let (host, client) = MockHost::new();
    let fields = Vec::from_iter((0..50).map(|index| format!("f{index}")));
    let declared =
        String::from_iter(fields.iter().map(|name| format!("fields.{name}.type = 'list'\n")));
    host.deploy_config(
        &format!("{SHIPPED_CONFIG}\n[asset_types.t]\ndescription = 'T'\n{declared}"),
        &[],
    );
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "context:assets");

    let mut content = Value::from_iter(fields.iter().map(|name| (name, json!([]))));
    content["title"] = "T".into();
    let asset =
        |id: u32| json!({ "asset_id": id.to_string(), "asset_type": "t", "content": content });
    let link = |index: u32| {
        let (from, step) = (index % 500, 1 + index / 500);
        json!({ "from_id": from.to_string(), "predicate": "p", "to_id": ((from + step) % 500).to_string() })
    };
    let (assets, links) = (Value::from_iter((0..500).map(asset)), (0..12_000).map(link));
    let import = |part| client.post_json(&format!("{API}/import"), part).bearer_auth(&token).send();
    let staged =
        import(json!({ "assets": assets, "links": Value::from_iter(links) })).assert_status(200);
    owner
        .open_page(&staged.get_string("/review_url"))
        .fill_form(&[("decision", "merge")])
        .send()
        .assert_status(303);

    let part = client.get(&format!("{API}/export")).bearer_auth(&token).send().json();
    assert_eq!((part["links"].as_array().unwrap().len(), part.get("next")), (12_000, None));
    import(part).assert_error(400, "INVALID_REQUEST", "would change nothing");
}

#[test]
fn headers_over_count_or_size_limit_return_431() {
    let (_host, client) = MockHost::new();
    let send = |count, length: usize| {
        let mut builder = client.get("/health");
        for _ in 0..count {
            builder.request.headers_mut().append("a", "b".repeat(length - 1).parse().unwrap());
        }
        builder.send()
    };
    send(256, 512).assert_status(200);
    send(257, 1).assert_error(431, "HEADERS_TOO_LARGE", "256 headers");
    send(1, 131_073).assert_error(431, "HEADERS_TOO_LARGE", "131072 bytes");
}
