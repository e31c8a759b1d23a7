//! A `Host` with no network and a fixed clock, so that every input is deterministic.

use async_trait::async_trait;
use doorward_policy::Timestamp;
use doorward_server::{Body, Host, InternalError, LogLevel, Response, Service, StartupError};
use doorward_store::memory::MemoryPartition;
use futures_util::FutureExt;
use host_tests::{Client, Request, TestResponse};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

/// The server's issuer. Nothing listens there.
pub const ORIGIN: &str = "http://127.0.0.1:8790";
/// The value of the fixed clock.
pub const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);

type Upstream = Box<dyn Fn(&Request) -> Response>;

/// A server with in-memory partitions and a mock upstream.
pub struct MemoryHost {
    pub service: Rc<Service>,
    /// The state that every input starts from.
    saved_partitions: RefCell<BTreeMap<String, MemoryPartition>>,
    /// Copies of the partitions that the current input has accessed.
    accessed_partitions: RefCell<BTreeMap<String, MemoryPartition>>,
    upstream: RefCell<Option<Upstream>>,
    upstream_requests: RefCell<Vec<Request>>,
    random_call_count: Cell<u64>,
}

/// The response to one request, and the upstream requests that it caused.
pub struct RecordedResponse {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
    pub upstream_requests: Vec<Request>,
}

impl MemoryHost {
    /// Loads `config`. The value of each secret is its name, padded with asterisks to 32
    /// characters.
    pub fn load(config: &str, extra_settings: &[(&str, &str)]) -> Result<Rc<Self>, StartupError> {
        let read_setting = async |name: &str| match name.strip_prefix("DOORWARD_") {
            Some("ISSUER") => Some(ORIGIN.into()),
            Some("LOCAL_SIGN_IN") => Some("true".into()),
            Some("SECRET") | None => Some(format!("{name:*<32}")),
            Some(_) => extra_settings
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string()),
        };
        Ok(Rc::new(Self {
            service: Rc::new(expect_ready(Service::load(config, read_setting))?),
            saved_partitions: RefCell::default(),
            accessed_partitions: RefCell::default(),
            upstream: RefCell::default(),
            upstream_requests: RefCell::default(),
            random_call_count: Cell::default(),
        }))
    }

    /// Sets the function that responds to all later outbound requests.
    pub fn set_upstream(&self, upstream: impl Fn(&Request) -> Response + 'static) {
        self.upstream.replace(Some(Box::new(upstream)));
    }

    /// Handles `request`. Panics if the status is 500 or 503.
    pub fn send(self: &Rc<Self>, request: Request) -> RecordedResponse {
        let request = request.map(Body::Buffered);
        let response = doorward_server::handle_request(self.service.clone(), self.clone(), request);
        let (head, body) = expect_ready(response).into_parts();
        let (status, body) = (head.status.as_u16(), collect_body(body));
        assert!(!matches!(status, 500 | 503), "{}", String::from_utf8_lossy(&body));
        RecordedResponse {
            status,
            headers: head.headers,
            body,
            upstream_requests: self.upstream_requests.take(),
        }
    }

    /// Returns a test client that sends its requests to this host.
    pub fn create_client(self: &Rc<Self>) -> Client {
        let host = self.clone();
        Client::new(ORIGIN, move |request| {
            let RecordedResponse { status, headers, body, .. } = host.send(request);
            TestResponse { status, headers, text: String::from_utf8(body).unwrap() }
        })
    }

    /// Makes the current state the one that `restore_state` returns to.
    pub fn save_state(&self) {
        self.saved_partitions.borrow_mut().extend(self.accessed_partitions.take());
    }

    /// Discards all writes since `save_state`, and returns whether any partition was accessed.
    pub fn restore_state(&self) -> bool {
        !self.accessed_partitions.take().is_empty()
    }
}

fn expect_ready<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("the future is pending, but this host has no I/O")
}

fn collect_body(body: Body) -> Vec<u8> {
    expect_ready(body.read_to_end(usize::MAX)).unwrap().ok().unwrap()
}

/// Returns a 200 response with `body` and the `Content-Type` `media_type`.
pub fn create_response(media_type: &str, body: Body) -> Response {
    http::Response::builder().header("content-type", media_type).body(body).unwrap()
}

/// Returns a 200 response with the JSON `body`.
pub fn create_json_response(body: impl Into<Vec<u8>>) -> Response {
    create_response("application/json", Body::Buffered(body.into()))
}

#[async_trait(?Send)]
impl Host for MemoryHost {
    fn now(&self) -> Timestamp {
        NOW
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError> {
        self.random_call_count.set(self.random_call_count.get() + 1);
        let counter_bytes = self.random_call_count.get().to_le_bytes().into_iter().cycle();
        bytes.iter_mut().zip(counter_bytes).for_each(|(byte, counter_byte)| *byte = counter_byte);
        Ok(())
    }

    fn client_address(&self) -> Option<IpAddr> {
        None
    }

    fn write_log(&self, _: LogLevel, _: &str) {}

    async fn sleep(&self, _: Duration) {
        std::future::pending().await
    }

    async fn call_partition(&self, name: &str, command: &str) -> Result<String, InternalError> {
        let mut accessed_partitions = self.accessed_partitions.borrow_mut();
        let partition = accessed_partitions.entry(name.into()).or_insert_with(|| {
            let mut partition = MemoryPartition::default();
            partition.rows.extend(
                self.saved_partitions
                    .borrow()
                    .get(name)
                    .into_iter()
                    .flat_map(|saved| saved.rows.clone()),
            );
            partition
        });
        Ok(partition
            .run_transaction(|rows| {
                doorward_store::execute_message(rows, self.service.policy(), NOW, command)
            })?
            .output)
    }

    async fn cache_get(&self, _: &str) -> Result<Option<String>, InternalError> {
        Ok(None)
    }

    async fn cache_put(&self, _: &str, _: &str, _: Duration) -> Result<(), InternalError> {
        Ok(())
    }

    async fn fetch(
        &self,
        request: doorward_server::Request,
        _: Option<&str>,
    ) -> Result<Response, InternalError> {
        let request = request.map(collect_body);
        let response = self.upstream.borrow().as_ref().expect("no upstream is set")(&request);
        self.upstream_requests.borrow_mut().push(request);
        Ok(response)
    }
}
