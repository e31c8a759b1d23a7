//! Decides which headers a door forwards, in each direction.

/// The hop-by-hop headers (RFC 9110 section 7.6.1). In each list, an entry that ends in a dash is a
/// prefix.
const HOP_BY_HOP: [&str; 7] =
    ["connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade"];

const BLOCKED_REQUEST_HEADERS: [&str; 18] = [
    // These carry the caller's secrets, or identity information that only Doorward may set.
    "authorization",
    "cookie",
    "doorward-",
    "forwarded",
    "x-forwarded-",
    "x-real-ip",
    "true-client-ip",
    "cf-",
    "spin-",
    // These could make the upstream use a method or path other than the one that was authorized.
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-",
    "x-rewrite-url",
    "host",
    // The platform handles these itself. Go's and Python's CGI read `Proxy` as a setting.
    "accept-encoding",
    "expect",
    "proxy",
];

/// Response headers that would affect Doorward's whole origin, or that only Doorward may set.
const BLOCKED_RESPONSE_HEADERS: [&str; 13] = [
    "set-cookie",
    "set-cookie2",
    "clear-site-data",
    "service-worker-allowed",
    "strict-transport-security",
    "alt-svc",
    "nel",
    "report-to",
    "reporting-endpoints",
    "refresh",
    "access-control-",
    "www-authenticate",
    "doorward-",
];

/// Further headers that are not sent to an MCP or A2A upstream. Each could make it read other bytes
/// than those that were checked, or is set by the door.
const BLOCKED_RPC_HEADERS: [&str; 7] =
    ["content-", "accept", "origin", "mcp-session-id", "a2a-version", "range", "if-"];

/// The direction and protocol of a forwarded message, which select the headers to remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderFilter {
    /// A request to an HTTP door.
    HttpRequest,
    /// A request to an MCP or A2A door.
    RpcRequest,
    /// An upstream's response.
    Response,
}

impl HeaderFilter {
    /// Returns whether the header `name` is forwarded. `extra_blocked` lists further names to
    /// remove: those in `Connection`, and the door's secret headers.
    pub fn allows_header(self, name: &str, extra_blocked: &[&str]) -> bool {
        let blocked_lists: &[&[&str]] = match self {
            Self::HttpRequest => &[&HOP_BY_HOP, &BLOCKED_REQUEST_HEADERS],
            Self::RpcRequest => &[&HOP_BY_HOP, &BLOCKED_REQUEST_HEADERS, &BLOCKED_RPC_HEADERS],
            Self::Response => &[&HOP_BY_HOP, &BLOCKED_RESPONSE_HEADERS],
        };
        let matches_entry = |entry: &&str| match name.get(..entry.len()) {
            Some(start) if entry.ends_with('-') => is_equivalent_name(start, entry),
            _ => is_equivalent_name(name, entry),
        };
        !blocked_lists.iter().copied().flatten().any(matches_entry)
            && !extra_blocked.iter().any(|entry| is_equivalent_name(name, entry))
    }
}

/// Compares header names as CGI, WSGI and PHP do, which treat `a-b`, `a_b` and `a.b` as one name.
fn is_equivalent_name(name: &str, entry: &str) -> bool {
    let normalize_byte =
        |byte: u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'-' };
    name.len() == entry.len()
        && name.bytes().map(normalize_byte).eq(entry.bytes().map(normalize_byte))
}
