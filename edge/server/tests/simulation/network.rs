//! The server instances, their partitions, and the injected delays and failures between them.

use crate::EventCounts;
use crate::clock::VirtualClock;
use async_trait::async_trait;
use doorward_policy::Timestamp;
use doorward_server::{Body, Host, InternalError, LogLevel, Request, Response, Service};
use doorward_store::memory::MemoryPartition;
use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::poll_fn;
use host_tests::{Client, TestRequest, TestResponse};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

const CONFIG: &str = include_str!("doorward.toml");
const ORIGIN: &str = "http://127.0.0.1:8790";
pub const INSTANCE_COUNT: usize = 3;
pub const FIRST_SECRET: &str = "0123456789abcdef0123456789abcdef";
const STORAGE_FAILURE_PERCENT: u32 = 4;

/// A bug that is injected to show that the model detects it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    DenialApproves,
    /// The partition returns the output of the named command, but discards its writes.
    LosesWrites(&'static str),
    IgnoresMaxScopes,
    SkipsLeaseWait,
    CommitsPartialMerge,
    Returns401OnFailure,
}

pub struct Network {
    pub clock: VirtualClock,
    /// Only builds requests, which [`Network::send_with_retries`] sends.
    pub client: Client,
    pub event_counts: RefCell<EventCounts>,
    random: RefCell<Rng>,
    defect: Option<Defect>,
    /// Each instance, with the number of times that it has aborted its requests.
    instances: RefCell<Vec<(Rc<Service>, u64)>>,
    /// Partitions run with the configuration of the latest deployment.
    latest_service: RefCell<Rc<Service>>,
    partitions: RefCell<BTreeMap<String, MemoryPartition>>,
}

/// The response to the last attempt of a request.
pub struct FinalResponse {
    pub response: TestResponse,
    /// Whether an earlier attempt failed, and so may have taken effect.
    pub is_retry: bool,
}

/// The host of one request.
struct SimulatedHost {
    network: Rc<Network>,
    /// For each storage failure of the request, whether it was transient.
    failures: RefCell<Vec<bool>>,
    reached_upstream: Cell<bool>,
}

fn load_service(secret: &str, lease_ms: u32, defect: Option<Defect>) -> Rc<Service> {
    let mut config = format!("{CONFIG}lease_ms = {lease_ms}");
    if defect == Some(Defect::IgnoresMaxScopes) {
        config = config.replace(r#"scopes = ["read"]"#, r#"scopes = ["read", "write"]"#);
    }
    let settings = [
        ("DOORWARD_ISSUER", ORIGIN),
        ("DOORWARD_SECRET", secret),
        ("DOORWARD_LOCAL_SIGN_IN", "true"),
    ];
    let settings = BTreeMap::from(settings);
    let loading =
        Service::load(&config, async |name| settings.get(name).map(|value| value.to_string()));
    Rc::new(loading.now_or_never().unwrap().unwrap())
}

impl Network {
    pub fn new(seed: u64, defect: Option<Defect>) -> Rc<Self> {
        let instances = Vec::from_iter(
            (0..INSTANCE_COUNT).map(|_| (load_service(FIRST_SECRET, 1000, defect), 0)),
        );
        Rc::new(Self {
            clock: VirtualClock::new(),
            client: Client::new(ORIGIN, |_| panic!("a request bypassed the simulated network")),
            event_counts: RefCell::default(),
            random: RefCell::new(Rng::with_seed(seed)),
            defect,
            latest_service: RefCell::new(instances[0].0.clone()),
            instances: RefCell::new(instances),
            partitions: RefCell::default(),
        })
    }

    pub fn random_below(&self, bound: u32) -> u32 {
        self.random.borrow_mut().u32(..bound)
    }

    pub fn is_one_in(&self, denominator: u32) -> bool {
        self.random_below(denominator) == 0
    }

    pub fn choose_random<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.random_below(choices.len() as u32) as usize]
    }

    pub async fn sleep_random(&self, max_ms: u32) {
        self.clock.sleep(Duration::from_millis(self.random_below(max_ms + 1).into())).await;
    }

    pub fn count_event(&self, event: impl ToString) {
        *self.event_counts.borrow_mut().entry(event.to_string()).or_default() += 1;
    }

    /// Replaces an instance, which loses its leases, its reservations and its requests in progress.
    pub fn restart_instance(&self, instance: usize, secret: &str, lease_ms: u32) {
        let service = load_service(secret, lease_ms, self.defect);
        self.latest_service.replace(service.clone());
        let (running, abort_count) = &mut self.instances.borrow_mut()[instance];
        (*running, *abort_count) = (service, *abort_count + 1);
    }

    /// Advances the clock. Instances keep their caches, but abort their requests, because no
    /// platform keeps a request alive that long.
    pub fn jump_clock(&self, duration: Duration) {
        self.instances.borrow_mut().iter_mut().for_each(|(_, abort_count)| *abort_count += 1);
        self.clock.jump_forward(duration);
    }

    /// Sends `call` to a random instance, and retries after a 503 or a crash.
    pub async fn send_with_retries(self: &Rc<Self>, call: TestRequest) -> FinalResponse {
        for attempt in 0..100 {
            if let Some(response) = self.send_once(call.request.clone()).await {
                return FinalResponse { response, is_retry: attempt > 0 };
            }
            self.sleep_random(300).await;
        }
        panic!("{} failed on every attempt", call.request.uri());
    }

    async fn send_once(self: &Rc<Self>, mut request: host_tests::Request) -> Option<TestResponse> {
        if self.defect == Some(Defect::DenialApproves) {
            *request.body_mut() =
                String::from_utf8_lossy(request.body()).replace("=deny", "=approve").into();
        }
        let (target, index) =
            (request.uri().to_string(), self.random_below(INSTANCE_COUNT as u32) as usize);
        let (service, abort_count) = self.instances.borrow()[index].clone();
        let host = Rc::new(SimulatedHost {
            network: self.clone(),
            failures: RefCell::default(),
            reached_upstream: false.into(),
        });
        let mut response_future = pin!(doorward_server::handle_request(
            service,
            host.clone(),
            request.map(Body::Buffered)
        ));
        let response = poll_fn(|waker| match self.instances.borrow()[index].1 == abort_count {
            true => response_future.poll_unpin(waker).map(Some),
            false => Poll::Ready(None),
        });
        let Some(response) = response.await else {
            self.count_event("crash");
            return None;
        };
        let (head, body) = response.into_parts();
        let text =
            String::from_utf8(body.read_to_end(usize::MAX).await.unwrap().ok().unwrap()).unwrap();
        let mut response =
            TestResponse { status: head.status.as_u16(), headers: head.headers, text };
        if self.defect == Some(Defect::Returns401OnFailure) && response.status == 503 {
            response.status = 401;
        }
        host.assert_response_invariants(&target, &response);
        self.count_event("request");
        Some(response).filter(|response| response.status != 503)
    }

    fn execute_command(&self, name: &str, command: &str) -> String {
        let (mut partitions, latest_service) =
            (self.partitions.borrow_mut(), self.latest_service.borrow());
        let partition = partitions.entry(name.into()).or_default();
        let command_name = command.split(' ').nth(1).unwrap();
        let lost_prefix = match self.defect {
            Some(Defect::LosesWrites(name)) if command_name == name => Some(""),
            Some(Defect::CommitsPartialMerge) if command_name == "DecideChange" => {
                Some("version/c")
            }
            _ => None,
        };
        let before = lost_prefix.map(|prefix| (prefix, partition.rows.clone()));
        let executed = partition.run_transaction(|rows| {
            doorward_store::execute_message(
                rows,
                latest_service.policy(),
                self.clock.now(),
                command,
            )
        });
        if let Some((prefix, before)) = before {
            partition.rows.retain(|key, _| !key.starts_with(prefix));
            partition.rows.extend(before.into_iter().filter(|(key, _)| key.starts_with(prefix)));
        }
        executed.unwrap().output
    }
}

impl SimulatedHost {
    fn assert_response_invariants(&self, target: &str, response: &TestResponse) {
        let failures = self.failures.borrow();
        let is_valid = match response.status {
            503 => !failures.is_empty() && response.header("retry-after") == "1",
            status => status < 500 && failures.iter().all(|is_transient| *is_transient),
        };
        assert!(
            is_valid,
            "status does not match the storage failures: {target} had {failures:?} and got {response:?}"
        );
        if response.status != 503 && !failures.is_empty() {
            self.network.count_event("internal-retry");
        }
        let is_forwarded = target.ends_with("/items") && response.status == 200;
        assert_eq!(
            self.reached_upstream.get(),
            is_forwarded,
            "exactly the authorized calls must reach the upstream"
        );
    }

    /// Delays a message, sometimes for longer than a lease, so that later messages arrive first.
    async fn simulate_latency(&self) {
        self.network.sleep_random(if self.network.is_one_in(40) { 1500 } else { 20 }).await;
    }
}

#[async_trait(?Send)]
impl Host for SimulatedHost {
    fn now(&self) -> Timestamp {
        self.network.clock.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError> {
        self.network.random.borrow_mut().fill(bytes);
        Ok(())
    }

    fn client_address(&self) -> Option<IpAddr> {
        Some([192, 0, 2, self.network.random_below(256) as u8].into())
    }

    fn write_log(&self, _: LogLevel, line: &str) {
        assert!(!line.contains("dw_"), "the log contains a token: {line}");
    }

    async fn sleep(&self, duration: Duration) {
        if self.network.defect != Some(Defect::SkipsLeaseWait) {
            self.network.clock.sleep(duration).await;
        }
    }

    async fn call_partition(
        &self,
        partition: &str,
        command: &str,
    ) -> Result<String, InternalError> {
        let network = &self.network;
        let (fails, commits) =
            (network.random_below(100) < STORAGE_FAILURE_PERCENT, network.is_one_in(2));
        self.simulate_latency().await;
        let output = (!fails || commits).then(|| network.execute_command(partition, command));
        self.simulate_latency().await;
        output.filter(|_| !fails).ok_or_else(|| {
            let is_transient = network.is_one_in(3);
            self.failures.borrow_mut().push(is_transient);
            network.count_event(if commits { "failure-after" } else { "failure-before" });
            if is_transient {
                InternalError::transient("injected failure")
            } else {
                InternalError::new("injected failure")
            }
        })
    }

    async fn cache_get(&self, _: &str) -> Result<Option<String>, InternalError> {
        Ok(None)
    }

    async fn cache_put(&self, _: &str, _: &str, _: Duration) -> Result<(), InternalError> {
        Ok(())
    }

    async fn fetch(&self, _: Request, _: Option<&str>) -> Result<Response, InternalError> {
        self.reached_upstream.set(true);
        Ok(Response::default())
    }
}
