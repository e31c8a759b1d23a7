//! Tests what an HTTP door forwards: request bodies, the query of its `upstream` setting, and
//! links.

use crate::mock_host::{CONFIG, MockHost, ORIGIN, load_service};
use doorward_server::{Body, InternalError};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_executor::block_on;
use futures_util::{FutureExt, StreamExt, stream};
use host_tests::{Browser, Client, Flow, TestRequest};
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const MULTIPART: &str = "multipart/form-data; boundary=XyZ";
const QUERY: &str = "tenant=acme&key=hunter2hunter2";

struct HttpDoorFixture {
    host: Rc<MockHost>,
    client: Client,
    token: String,
    /// The bodies that the upstream received to their end.
    received: Rc<RefCell<Vec<Vec<u8>>>>,
}

impl HttpDoorFixture {
    fn new(config: &str) -> Self {
        let (host, client) = MockHost::new();
        host.deploy_config(config, &[]);
        let token =
            Flow::Device.obtain_token(&Browser::new_owner(&client), "eval:write agent:execute");
        host.is_clock_frozen.set(true);
        let received = Rc::<RefCell<Vec<_>>>::default();
        let bodies = received.clone();
        host.fetch_handler.replace(Some(Box::new(move |request| {
            bodies.borrow_mut().push(request.into_body());
            Ok(http::Response::new(Body::default()))
        })));
        Self { host, client, token, received }
    }

    /// Gives the doors `/api`, `/tools/json` and `/relay` the query [`QUERY`].
    fn with_query() -> Self {
        let add_query = |config: String, path| {
            config.replace(&format!(":1{path}\""), &format!(":1{path}?{QUERY}\""))
        };
        Self::new(&["/v1", "/mcp/json", "/a2a"].into_iter().fold(CONFIG.into(), add_query))
    }

    fn post_body(&self, content_type: &str, body: impl Into<Vec<u8>>) -> TestRequest {
        self.client.post("/api/evals", content_type, body).bearer_auth(&self.token)
    }

    /// Sends `call` to an instance of [`CONFIG`] with its body in chunks.
    /// Returns the status, and the count of bytes read.
    fn stream_call(&self, call: TestRequest) -> (u16, usize) {
        let read_count = Rc::new(Cell::new(0));
        let counter = read_count.clone();
        let request = call.request.map(|body| {
            let chunks = stream::iter(Vec::from_iter(body.chunks(1000).map(Vec::from)));
            Body::from_stream(
                chunks.inspect(move |chunk| counter.update(|count| count + chunk.len())).map(Ok),
            )
        });
        let service = Rc::new(load_service(CONFIG, &[]).unwrap());
        let response =
            block_on(doorward_server::handle_request(service, self.host.clone(), request));
        (response.status().as_u16(), read_count.get())
    }

    fn get_rewritten_header(&self, name: &'static str, value: &str) -> String {
        let value = value.replace("UPSTREAM", "http://127.0.0.1:1/v1");
        self.host.fetch_handler.replace(Some(Box::new(move |_| {
            Ok(http::Response::builder().header(name, &value).body(Body::default()).unwrap())
        })));
        let response = self.client.get("/api/evals").bearer_auth(&self.token).send();
        response.header(name).replace(&format!("{ORIGIN}/api"), "DOOR")
    }
}

fn create_upload(file_length: usize, field: &str) -> String {
    let head = "Content-Disposition: form-data; name";
    let file = "x".repeat(file_length);
    format!(
        "--XyZ\r\n{head}=file; filename=a\r\n\r\n{file}\r\n--XyZ\r\n{head}={field}\r\n\r\nDELETE\r\n--XyZ--\r\n"
    )
}

fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn method_override_in_a_body_returns_400_and_spends_no_budget() {
    let fixture =
        HttpDoorFixture::new(&CONFIG.replace("[limits]", "[limits]\nwrites_per_minute = 1"));
    let (form, document) = ("a=1&_method=DELETE", r#"{"_method":"DELETE"}"#);
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::default());
    deflated.write_all(document.as_bytes()).unwrap();
    for call in [
        fixture.post_body(FORM, form),
        fixture.post_body(MULTIPART, create_upload(60_000, "_method")),
        fixture.post_body(JSON, document),
        fixture.post_body(JSON, compress_gzip(document)).header("content-encoding", "gzip"),
        fixture.post_body(JSON, deflated.finish().unwrap()).header("content-encoding", "deflate"),
        // The door drops these two Content-Type headers, and Rack reads an untyped body as a form.
        fixture.post_body("text/plain", form).header("connection", "content-type"),
        fixture.post_body(&format!("text/plain; a={}", fixture.token), form),
    ] {
        call.send().assert_error(400, "INVALID_REQUEST", "may not override the method");
    }
    assert_eq!(fixture.host.fetched_urls.take(), [""; 0]);
    fixture.post_body(FORM, "payment_method=card").send().assert_status(200);
    fixture.post_body(FORM, "payment_method=card").send().assert_status(429);
}

#[test]
fn late_method_override_aborts_upstream_and_returns_400() {
    let fixture = HttpDoorFixture::new(CONFIG);
    let padding = "x".repeat(300_000);
    let unclosed =
        format!("{padding}\r\n--XyZ\r\nContent-Disposition: form-data; name=_method\n\nDELETE");
    for call in [
        fixture.post_body(MULTIPART, create_upload(300_000, "_method")),
        fixture.post_body(MULTIPART, unclosed),
        fixture.post_body(FORM, format!("a={padding}&_method=DELETE")),
        fixture.post_body(JSON, json!({ "A": padding, "_method": "DELETE" }).to_string()),
    ] {
        assert_eq!(fixture.stream_call(call).0, 400);
    }
    assert_eq!(fixture.received.take().len(), 0);
}

#[test]
fn scanned_body_reaches_the_upstream_unchanged() {
    let fixture = HttpDoorFixture::new(CONFIG);
    let document = json!({ "a": { "_method": "x".repeat(300_000) } }).to_string();
    for call in [
        fixture.post_body(MULTIPART, create_upload(10, "note")),
        fixture.post_body(MULTIPART, create_upload(300_000, "note")),
        fixture.post_body(JSON, compress_gzip(&document)).header("content-encoding", "gzip"),
        fixture.post_body(JSON, document),
        fixture.post_body("text/plain", "_method=DELETE"),
    ] {
        let expected = call.request.body().clone();
        assert_eq!(fixture.stream_call(call).0, 200);
        assert!(fixture.received.take() == [expected]);
    }
}

#[test]
fn invalid_or_excessive_compression_returns_400() {
    let fixture = HttpDoorFixture::new(CONFIG);
    let bomb = compress_gzip(&"0".repeat(1 << 20)).repeat(24);
    for body in [br#"{"_method":"DELETE"}"#.to_vec(), bomb] {
        let call = fixture.post_body(JSON, body).header("content-encoding", "gzip");
        call.send().assert_error(400, "INVALID_REQUEST", "Content-Encoding");
    }
}

#[test]
fn body_of_an_unauthorized_call_is_not_read() {
    let fixture = HttpDoorFixture::new(CONFIG);
    let upload = || create_upload(300_000, "note");
    let out_of_scope = fixture.client.post("/api/projects/default/traces", MULTIPART, upload());
    assert_eq!(fixture.stream_call(out_of_scope.bearer_auth(&fixture.token)), (403, 0));
    fixture.host.is_clock_frozen.set(false);
    fixture.client.revoke_token(&fixture.token).assert_status(200);
    assert_eq!(fixture.stream_call(fixture.post_body(MULTIPART, upload())), (401, 0));
    let compressed = compress_gzip("{}");
    let length = compressed.len().to_string();
    let call = fixture.post_body(JSON, compressed).header("content-encoding", "gzip");
    assert_eq!(fixture.stream_call(call.header("content-length", &length)), (401, 0));
}

#[test]
fn upstream_query_is_forwarded_at_every_kind_of_door() {
    let HttpDoorFixture { host: world, client, token, .. } = HttpDoorFixture::with_query();
    for call in [
        client.get("/api/evals?page=2"),
        client.post_rpc("/tools/json?tenant=other", "tools/call", json!({ "name": "get_evals" })),
        client.post_rpc("/relay", "message/send", json!({ "message": {} })),
        client.get("/relay/.well-known/agent-card.json"),
    ] {
        call.bearer_auth(&token).send();
    }
    let expected = [
        format!("/v1/evals?{QUERY}&page=2"),
        format!("/mcp/json?{QUERY}"),
        format!("/a2a?{QUERY}"),
        format!("/a2a/.well-known/agent-card.json?{QUERY}"),
        format!("/.well-known/agent-card.json?{QUERY}"),
    ];
    assert_eq!(
        world.fetched_urls.take(),
        expected.map(|target| format!("http://127.0.0.1:1{target}"))
    );
}

#[test]
fn overriding_an_upstream_query_parameter_returns_400() {
    let fixture = HttpDoorFixture::with_query();
    let in_query = fixture.client.get("/api/evals?a=1&Tenant=other").bearer_auth(&fixture.token);
    for call in [in_query, fixture.post_body(FORM, "tenant=other")] {
        call.send().assert_error(400, "INVALID_REQUEST", "the door's upstream URL sets");
    }
    assert_eq!(fixture.host.fetched_urls.take(), [""; 0]);
}

#[test]
fn untyped_body_with_upstream_query_is_forwarded_as_binary() {
    let fixture = HttpDoorFixture::with_query();
    fixture.host.fetch_handler.replace(Some(Box::new(|request| {
        Ok(http::Response::new(Body::Buffered(request.headers()["content-type"].as_bytes().into())))
    })));
    let mut call = fixture.post_body(FORM, "a&tenant=other");
    call.request.headers_mut().remove("content-type");
    assert_eq!(call.send().assert_status(200).text, "application/octet-stream");
}

#[test]
fn chunked_json_lines_are_forwarded_after_their_first_value() {
    for (first_chunk, expected_count) in [("{\"a\":1}\n", 1), ("{\"a\":", 0)] {
        let fixture = HttpDoorFixture::new(CONFIG);
        let chunks = stream::iter([Ok(first_chunk.into())]).chain(stream::pending());
        let request =
            fixture.post_body("application/jsonl", "").request.map(|_| Body::from_stream(chunks));
        assert!(fixture.host.start_request(request).now_or_never().is_none());
        assert_eq!(fixture.host.fetched_urls.take().len(), expected_count);
    }
}

#[test]
fn renamed_upstream_key_is_removed_from_location_and_link() {
    let fixture = HttpDoorFixture::with_query();
    assert_eq!(fixture.get_rewritten_header("location", "UPSTREAM/next?token=hunter2hunter2"), "");
    let link = format!(r#"<UPSTREAM/a>; rel="next"; title="/v1/a?{QUERY}""#);
    assert_eq!(fixture.get_rewritten_header("link", &link), r#"<DOOR/a>; rel="next""#);
}

#[test]
fn upstream_query_is_absent_from_log_and_response() {
    let HttpDoorFixture { host: world, client, token, .. } = HttpDoorFixture::with_query();
    world.fetch_handler.replace(Some(Box::new(|request| {
        Err(InternalError::new(format!("cannot load {}", request.uri())))
    })));
    for call in [
        client.get("/api/evals"),
        client.post_rpc("/tools/json", "tools/list", json!({})),
        client.get("/relay/.well-known/agent-card.json"),
        client.get("/openapi.json"),
        client.get("/auth.md"),
    ] {
        assert!(!call.bearer_auth(&token).send().text.contains("hunter2"));
    }
    let log = world.log.take();
    assert!(log.matches("cannot load").count() == 3 && !log.contains("hunter2"), "{log}");
}

#[test]
fn upstream_query_is_removed_from_location_and_link() {
    let fixture = HttpDoorFixture::with_query();
    for (url, expected) in [
        (format!("UPSTREAM/evals?{QUERY}&page=2"), "DOOR/evals?page=2"),
        (format!("evals/?{QUERY}"), "DOOR/evals/"),
        ("#top".into(), "DOOR/evals#top"),
        (format!("https://example.com/?{QUERY}&key=other"), "https://example.com/?key=other"),
        ("https://example.com/?next=%2Fv1%3Fkey%3Dhunter2hunter2".into(), ""),
    ] {
        assert_eq!(fixture.get_rewritten_header("location", &url), expected);
    }
    let link =
        fixture.get_rewritten_header("link", &format!("<UPSTREAM/evals?page=2&{QUERY}>; rel=next"));
    assert_eq!(link, "<DOOR/evals?page=2>; rel=next");
}

#[test]
fn link_parameters_survive_delimiters_in_quoted_strings() {
    let fixture = HttpDoorFixture::new(CONFIG);
    for link in [
        r#"<UPSTREAM/a?page=2>; title="a < b"; rel="next""#,
        r#"<UPSTREAM/a,b;c>; title="\"<x>\", y; z\\"; rel=next, <UPSTREAM/d>; rel="last""#,
        r##"<UPSTREAM/a>; anchor="UPSTREAM/b"; rel=up, <UPSTREAM/c>; anchor="#d"; type=text/html"##,
    ] {
        assert_eq!(fixture.get_rewritten_header("link", link), link.replace("UPSTREAM", "DOOR"));
    }
    for link in [
        r#"</outside>; title="<a>, <b>", <UPSTREAM/a>; rel=next"#,
        r#"<UPSTREAM/a>; rel=next, <UPSTREAM/b>; title="unclosed, <UPSTREAM/c>"#,
    ] {
        assert_eq!(fixture.get_rewritten_header("link", link), "<DOOR/a>; rel=next");
    }
}
