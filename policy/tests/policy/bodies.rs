//! Tests the scan of a request body at an HTTP door.

use doorward_policy::Policy;
use doorward_policy::door::FieldNameError::{MethodOverride, ReservedParameter};
use doorward_policy::door::{BodyError, BodyScanner, Compression, Target, UpstreamQuery};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=XyZ";
const JSON: &str = "application/json";
const OVERRIDE: Result<(), BodyError> = Err(BodyError::Field(MethodOverride));

pub fn compile_query(query: &str) -> UpstreamQuery {
    let door =
        format!("doors.'/a' = {{ kind = 'http', upstream = 'https://a.example/v1?{query}' }}");
    let policy = Policy::from_toml(&format!("roles.owner = {{}}\n{door}")).unwrap();
    let Target::Upstream(upstream) = &policy.doors()[0].target else { panic!() };
    upstream.query.clone()
}

fn create_scanner(
    method: &str,
    headers: &[(&str, &str)],
) -> Result<Option<BodyScanner>, BodyError> {
    let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
    BodyScanner::from_headers(method, headers, &compile_query("tenant=acme"))
}

/// Scans a POST in chunks of several sizes, which must all give the same result.
#[track_caller]
fn scan_body(content_type: &str, body: &str) -> Result<(), BodyError> {
    let [first, others @ ..] = [usize::MAX, 1, 2, 3, 7, 64].map(|chunk_size| {
        let mut scanner = create_scanner("POST", &[("content-type", content_type)])?.unwrap();
        body.as_bytes().chunks(chunk_size).try_for_each(|chunk| scanner.scan_chunk(chunk))?;
        scanner.finish_scan()
    });
    assert_eq!(others, [first; 5], "{body:?}");
    first
}

fn make_multipart(headers: &str, content: &str) -> String {
    let file = "Content-Disposition: form-data; name=\"file\"; filename=\"a.txt\"";
    format!("--XyZ\r\n{file}\r\n\r\ntext\r\n--XyZ\r\n{headers}\r\n\r\n{content}\r\n--XyZ--\r\n")
}

fn make_named_part(parameters: &str) -> String {
    make_multipart(&format!("Content-Disposition: form-data; {parameters}"), "DELETE")
}

#[test]
fn urlencoded_method_override_is_rejected_in_every_spelling() {
    let padded = format!("{}_method=PUT", "+".repeat(10_000));
    for body in [
        "_method=DELETE",
        "a=1&_method=DELETE",
        "a=1;_METHOD=DELETE",
        "a=%&%5f%6Dethod=DELETE",
        "a%&_method=DELETE",
        "a%4&_method=DELETE",
        "+.method=DELETE",
        "_method%00x=DELETE",
        "_method[]=DELETE",
        "[_method]=DELETE",
        "\u{FEFF}_method=DELETE",
        "X-HTTP-Method-Override=DELETE",
        "a=1&_method",
        &padded,
    ] {
        assert_eq!(scan_body(FORM, body), OVERRIDE, "{body}");
        assert_eq!(scan_body("", body), OVERRIDE, "without a type: {body}");
    }
}

#[test]
fn urlencoded_fields_that_only_resemble_an_override_pass() {
    for body in [
        "",
        "method=DELETE&payment_method=card&_methods=1&user[_method]=x",
        "a=_method&b=%26_method%3DDELETE&c=_method=DELETE",
        "%zz=1&%=2&%255Fmethod=3",
    ] {
        assert_eq!(scan_body(FORM, body), Ok(()), "{body}");
    }
}

#[test]
fn form_field_cannot_override_a_parameter_of_the_upstream_url() {
    let expected = Err(BodyError::Field(ReservedParameter));
    assert_eq!(scan_body(FORM, "a=1&Tenant=other"), expected);
    assert_eq!(scan_body(MULTIPART, &make_named_part("name=\"tenant\"")), expected);
    assert_eq!(scan_body(FORM, "tenants=other"), Ok(()));
}

#[test]
fn json_method_override_is_rejected_only_as_a_top_level_key() {
    let escaped: String = "_method".bytes().map(|byte| format!("\\u{byte:04x}")).collect();
    for body in [
        r#"{"_method":"DELETE"}"#,
        " \n{ \"a\": [1, {\"b\": \"}\\\"\\\\\"}], \"_METHOD\" : \"DELETE\" }",
        &format!(r#"{{"{}":1,"{escaped}":"DELETE"}}"#, "k".repeat(100)),
    ] {
        for content_type in [JSON, "application/vnd.api+json", "text/plain; x=/json"] {
            assert_eq!(scan_body(content_type, body), OVERRIDE, "{body}");
        }
    }
    for body in [
        r#"{"a":"_method","b":{"x":1,"_method":"PUT"},"c":[1,"_method"],"_methods":1}"#,
        r#"{"a":"\",\"_method\":\"DELETE"}"#,
        r#"[{"_method":"DELETE"}]"#,
        "not JSON",
    ] {
        assert_eq!(scan_body(JSON, body), Ok(()), "{body}");
    }
}

#[test]
fn multipart_method_override_is_rejected_in_every_spelling() {
    for parameters in [
        "name=\"_method\"",
        "name=_method",
        "NAME = '_METHOD'",
        "name=_method x",
        "name=\"\\_met\\hod\"",
        "name=\"_met\"hod",
        "name=\"%5Fmethod\"",
        "name=\" .method\"",
        "name=\"a\"; name=\"_method\"",
        "name=\"a\"; x=\"; name=_method\"",
        "name=\"a\"\r\ncontent-disposition: form-data;name=_method",
        "x=1 name=\"_method\"",
        "x=1\r\nContent-ID: _method",
    ] {
        assert_eq!(scan_body(MULTIPART, &make_named_part(parameters)), OVERRIDE, "{parameters}");
    }
    let body = make_named_part("name=_method");
    assert_eq!(scan_body("Multipart/Mixed; Boundary=\"XyZ\"", &body), OVERRIDE);
}

#[test]
fn multipart_bodies_of_ordinary_clients_pass() {
    let content =
        "Content-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--other\r\na--XyZb";
    for body in [
        String::new(),
        make_multipart("Content-Disposition: form-data; name=\"notes\"", content),
        make_named_part("name=\"payment_method\"; filename=\"_method\""),
        make_named_part("name=file; filename=\"é.txt\"; filename*=utf-8''%C3%A9.txt"),
        make_named_part("name=\"user[_method]\"\r\nContent-Type: text/plain; charset=utf-16"),
        format!("A preamble.\r\n{}An epilogue.", make_named_part("name=a")),
        "--XyZ\r\nContent-Type: text/plain\r\n\r\n--XyZ--".into(),
    ] {
        assert_eq!(scan_body(MULTIPART, &body), Ok(()), "{body}");
    }
    for boundary in
        ["----WebKitFormBoundary7MA4YWxkTrZu0gW", "----=_Part_0_1.2", "boundary", "*****"]
    {
        let body = make_named_part("name=a").replace("XyZ", boundary);
        for content_type in [
            format!("multipart/form-data; boundary={boundary}; charset=UTF-8"),
            format!("multipart/related;type=\"application/json\";boundary=\"{boundary}\""),
        ] {
            assert_eq!(scan_body(&content_type, &body), Ok(()), "{content_type}");
        }
    }
}

#[test]
fn ambiguous_multipart_framing_is_rejected() {
    let part = "Content-Disposition: form-data; name=_method\r\n\r\nDELETE";
    let hide_part = |delimiter: &str| make_multipart("A: b", &format!("x{delimiter}{part}"));
    for body in [
        hide_part("\n--XyZ\r\n"),
        hide_part("\r\n--XyZ\n"),
        hide_part("\r\n--XyZ \r\n"),
        hide_part("\r\n--XyZ\0\r\n"),
        hide_part("\r\n--XyZx\r\n"),
        hide_part("--XyZ\r\n"),
        hide_part("\r\n--XyZ--\r\n--XyZ\r\n"),
        hide_part("\r\n--XyZ\r\n\r\n"),
        hide_part("\r\n--XyZ\r\nA: --XyZ\r\n\r\n"),
        format!(" --XyZ\r\n{part}"),
        "--XyZ\r\nContent-Disposition: form-data; name=_method\n\nDELETE".into(),
        make_named_part("name=\"_met\r\nhod\""),
        make_named_part("\r\n name=_method"),
        make_named_part("name=a\nA: b"),
        make_named_part("name*=utf-8''%5Fmethod"),
        make_named_part("name=\"=?utf-8?b?X21ldGhvZA==?=\""),
        make_named_part(&format!("name=a; x={}", "a".repeat(4096))),
    ] {
        assert!(matches!(scan_body(MULTIPART, &body), Err(BodyError::Multipart(_))), "{body:?}");
    }
}

#[test]
fn ambiguous_boundary_parameter_is_rejected() {
    for content_type in [
        "multipart/form-data",
        "multipart/form-data; boundary=",
        "multipart/form-data; boundary=a; boundary=b",
        "multipart/form-data; boundary=a; BOUNDARY*=utf-8''b",
        "multipart/form-data; xboundary=a; boundary=b",
        "multipart/form-data; x=\"; boundary=a\"",
        "multipart/form-data; BOUNDARY=a; boundary_x=b",
        "multipart/form-data; boundary=\"a,b\"",
        "multipart/form-data; boundary=\"a\\b\"",
        "multipart/form-data; boundary=a b",
        "text/plain, multipart/form-data; boundary=a",
    ] {
        let result = create_scanner("POST", &[("content-type", content_type)]).map(drop);
        assert!(matches!(result, Err(BodyError::Multipart(_))), "{content_type}");
    }
}

#[test]
fn headers_decide_whether_and_how_a_body_is_scanned() {
    let (kind, coding) = ("content-type", "content-encoding");
    for (method, headers, expected) in [
        ("POST", &[(kind, "application/octet-stream"), (coding, "br")][..], Ok(None)),
        ("PUT", &[(kind, JSON)], Ok(None)),
        ("PUT", &[], Ok(None)),
        ("POST", &[], Ok(Some(None))),
        ("PUT", &[(kind, FORM)], Ok(Some(None))),
        ("POST", &[(kind, "text/plain"), (kind, FORM)], Ok(Some(None))),
        ("POST", &[(kind, "text/plain"), ("content_type", JSON)], Ok(Some(None))),
        ("POST", &[(kind, "application/json; charset=\"UTF-8\"")], Ok(Some(None))),
        ("POST", &[(kind, "application/json; charset=utf-16")], Err(BodyError::Charset)),
        ("POST", &[(kind, &format!("{FORM};charset=ibm037"))], Err(BodyError::Charset)),
        ("POST", &[(kind, JSON), (coding, "gzip")], Ok(Some(Some(Compression::Gzip)))),
        ("POST", &[(kind, JSON), (coding, "Deflate")], Ok(Some(Some(Compression::Deflate)))),
        ("POST", &[(kind, JSON), (coding, "br")], Err(BodyError::Encoding)),
        ("POST", &[(kind, FORM), (coding, "gzip")], Err(BodyError::Encoding)),
    ] {
        let scanner = create_scanner(method, headers);
        let compression = scanner.map(|scanner| scanner.map(|scanner| scanner.compression));
        assert_eq!(compression, expected, "{method} {headers:?}");
    }
}
