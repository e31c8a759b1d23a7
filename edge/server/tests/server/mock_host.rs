//! An in-memory `Host` with a virtual clock and injectable storage failures.

use async_trait::async_trait;
use doorward_policy::Timestamp;
use doorward_server::{Host, InternalError, LogLevel, Request, Response, Service};
use doorward_store::memory::MemoryPartition;
use futures_executor::block_on;
use host_tests::{Client, TestResponse};
use sha2::{Digest, Sha256};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

pub const CONFIG: &str = include_str!("../../../../host-tests/doorward.toml");
pub const ORIGIN: &str = "http://127.0.0.1:8790";
pub const SECRET: &str = "0123456789abcdef0123456789abcdef";
/// The time is on the hour, so that every rate limit window starts here.
const START_TIME: Timestamp = Timestamp::from_seconds(1_800_000_000);

#[derive(Clone, Copy, Debug)]
pub struct StorageFailure {
    /// Whether the command commits, so that only its output is lost.
    pub commits: bool,
    pub is_transient: bool,
}

pub type FetchHandler = Box<dyn Fn(http::Request<Vec<u8>>) -> Result<Response, InternalError>>;

pub struct MockHost {
    pub partitions: RefCell<BTreeMap<String, MemoryPartition>>,
    pub cache: RefCell<BTreeMap<String, (String, Timestamp)>>,
    pub fetched_urls: RefCell<Vec<String>>,
    /// The status and body of the response to every outbound request.
    default_fetch_response: RefCell<(u16, String)>,
    /// If set, it handles outbound requests instead of `default_fetch_response`.
    pub fetch_handler: RefCell<Option<FetchHandler>>,
    /// The failure to inject into each of the next storage calls.
    pub failures: RefCell<VecDeque<Option<StorageFailure>>>,
    /// Replaces the first string with the second in each storage message and output, as if another
    /// build had written it.
    pub message_edit: RefCell<Option<(String, String)>>,
    pub storage_call_count: Cell<usize>,
    /// The name of each command that has been sent.
    pub command_names: RefCell<Vec<String>>,
    pub client_ip: Cell<Option<IpAddr>>,
    pub log: RefCell<String>,
    /// If set, no sleep completes, so that a stream can be read without time passing.
    pub is_clock_frozen: Cell<bool>,
    service: RefCell<Rc<Service>>,
    service_factory: RefCell<Box<dyn Fn() -> Service>>,
    now: Cell<Timestamp>,
    random_call_count: Cell<u64>,
}

/// Loads a service with the default settings and `overrides`. An empty value unsets a setting.
pub fn load_service(config: &str, overrides: &[(&str, &str)]) -> Result<Service, String> {
    let defaults = [
        ("DOORWARD_ISSUER", ORIGIN),
        ("DOORWARD_SECRET", SECRET),
        ("DOORWARD_LOCAL_SIGN_IN", "true"),
        ("UPSTREAM_TOKEN", "a"),
        ("GATEWAY_KEY", "b"),
        ("INTROSPECTION_SECRET", "c"),
    ];
    let settings: BTreeMap<_, _> = defaults.iter().chain(overrides).copied().collect();
    block_on(Service::load(config, async |name| settings.get(name).map(|value| value.to_string())))
        .map_err(|error| error.to_string())
}

impl MockHost {
    pub fn new() -> (Rc<Self>, Client) {
        let host = Rc::new(Self {
            service: RefCell::new(Rc::new(load_service(CONFIG, &[]).unwrap())),
            service_factory: RefCell::new(Box::new(|| load_service(CONFIG, &[]).unwrap())),
            now: Cell::new(START_TIME),
            partitions: RefCell::default(),
            cache: RefCell::default(),
            fetched_urls: RefCell::default(),
            default_fetch_response: RefCell::new((200, String::new())),
            fetch_handler: RefCell::default(),
            failures: RefCell::default(),
            message_edit: RefCell::default(),
            storage_call_count: Cell::default(),
            command_names: RefCell::default(),
            client_ip: Cell::default(),
            log: RefCell::default(),
            is_clock_frozen: Cell::default(),
            random_call_count: Cell::default(),
        });
        let client = host.create_client(ORIGIN);
        (host, client)
    }

    pub fn create_client(self: &Rc<Self>, origin: &str) -> Client {
        let host = self.clone();
        Client::new(origin, move |request| {
            let (parts, body) = host.handle_request(request).into_parts();
            let text =
                String::from_utf8(block_on(body.read_to_end(usize::MAX)).unwrap().ok().unwrap())
                    .unwrap();
            TestResponse { status: parts.status.as_u16(), headers: parts.headers, text }
        })
    }

    pub fn handle_request(self: &Rc<Self>, request: host_tests::Request) -> Response {
        block_on(self.start_request(request.map(doorward_server::Body::Buffered)))
    }

    pub fn start_request(
        self: &Rc<Self>,
        request: Request,
    ) -> impl Future<Output = Response> + use<> {
        doorward_server::handle_request(self.service.borrow().clone(), self.clone(), request)
    }

    /// Replaces the instance with a new one of the same deployment, whose caches are empty.
    pub fn restart_instance(&self) {
        self.service.replace(Rc::new(self.service_factory.borrow()()));
    }

    pub fn deploy_config(&self, config: &str, overrides: &[(&str, &str)]) {
        let config = config.to_owned();
        let overrides = Vec::from_iter(
            overrides.iter().map(|(name, value)| (name.to_string(), value.to_string())),
        );
        *self.service_factory.borrow_mut() = Box::new(move || {
            let overrides = Vec::from_iter(
                overrides.iter().map(|(name, value)| (name.as_str(), value.as_str())),
            );
            load_service(&config, &overrides).unwrap()
        });
        self.restart_instance();
    }

    pub fn set_fetch_response(&self, status: u16, body: &str) {
        self.default_fetch_response.replace((status, body.into()));
    }

    pub fn advance_clock(&self, duration: Duration) {
        self.now.set(self.now.get() + duration);
    }

    /// Fails the storage call with the zero-based index `call_index`, counted from now.
    pub fn fail_storage_call(&self, call_index: usize, failure: StorageFailure) {
        self.failures.replace(
            (0..=call_index).map(|call| (call == call_index).then_some(failure)).collect(),
        );
    }

    /// Returns the log entries since the previous call.
    pub fn take_log_entries(&self) -> Vec<serde_json::Value> {
        self.log.take().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the stored values whose keys start with `prefix`, in every partition.
    pub fn list_records(&self, prefix: &str) -> Vec<String> {
        let partitions = self.partitions.borrow();
        partitions
            .values()
            .flat_map(|partition| &partition.rows)
            .filter(|(key, _)| key.starts_with(prefix))
            .map(|(_, row)| row.value.clone())
            .collect()
    }

    /// Applies `transform` to the values whose keys start with `prefix`, and deletes a row for
    /// which it returns `None`.
    pub fn edit_records(&self, prefix: &str, transform: impl Fn(&str) -> Option<String>) {
        for partition in self.partitions.borrow_mut().values_mut() {
            partition.rows.retain(|key, row| {
                !key.starts_with(prefix)
                    || transform(&row.value).map(|value| row.value = value).is_some()
            });
        }
    }
}

#[async_trait(?Send)]
impl Host for MockHost {
    fn now(&self) -> Timestamp {
        self.now.get()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError> {
        self.random_call_count.set(self.random_call_count.get() + 1);
        // The seed includes the time, so that a host that loads a fixture does not generate the
        // fixture's tokens again.
        let seed =
            [self.random_call_count.get(), self.now().as_millis()].map(u64::to_le_bytes).concat();
        bytes.copy_from_slice(&Sha256::digest(seed)[..bytes.len()]);
        Ok(())
    }

    fn client_address(&self) -> Option<IpAddr> {
        self.client_ip.get()
    }

    fn write_log(&self, _: LogLevel, line: &str) {
        self.log.borrow_mut().extend([line, "\n"]);
    }

    async fn sleep(&self, duration: Duration) {
        if self.is_clock_frozen.get() {
            std::future::pending().await
        }
        self.advance_clock(duration);
    }

    async fn call_partition(
        &self,
        partition: &str,
        command: &str,
    ) -> Result<String, InternalError> {
        self.storage_call_count.set(self.storage_call_count.get() + 1);
        self.command_names.borrow_mut().extend(command.split(' ').nth(1).map(String::from));
        let apply_edit = |text: &str| match &*self.message_edit.borrow() {
            Some((original, replacement)) => text.replacen(original, replacement, 1),
            None => text.into(),
        };
        let command = &apply_edit(command);
        let execute = || {
            let (mut partitions, service) = (self.partitions.borrow_mut(), self.service.borrow());
            partitions.entry(partition.into()).or_default().run_transaction(|rows| {
                doorward_store::execute_message(rows, service.policy(), self.now(), command)
            })
        };
        let Some(StorageFailure { commits, is_transient }) =
            self.failures.borrow_mut().pop_front().flatten()
        else {
            return Ok(apply_edit(&execute()?.output));
        };
        if commits {
            execute()?;
        }
        Err(if is_transient {
            InternalError::transient("cut off")
        } else {
            InternalError::new("cut off")
        })
    }

    async fn cache_get(&self, key: &str) -> Result<Option<String>, InternalError> {
        Ok(self
            .cache
            .borrow()
            .get(key)
            .filter(|(_, expires_at)| self.now() < *expires_at)
            .map(|(value, _)| value.clone()))
    }

    async fn cache_put(
        &self,
        key: &str,
        value: &str,
        lifetime: Duration,
    ) -> Result<(), InternalError> {
        self.cache.borrow_mut().insert(key.into(), (value.into(), self.now() + lifetime));
        Ok(())
    }

    async fn fetch(&self, request: Request, _: Option<&str>) -> Result<Response, InternalError> {
        self.fetched_urls.borrow_mut().push(request.uri().to_string());
        let (parts, request_body) = request.into_parts();
        let request_body = request_body.read_to_end(usize::MAX).await?.ok().unwrap();
        if let Some(fetch_handler) = &*self.fetch_handler.borrow() {
            return fetch_handler(http::Request::from_parts(parts, request_body));
        }
        let (status, body) = self.default_fetch_response.borrow().clone();
        Ok(http::Response::builder()
            .status(status)
            .body(doorward_server::Body::Buffered(body.into()))
            .unwrap())
    }
}
