//! Runs the service as a child process, with its own state directory and mock upstream.

use crate::port::Port;
use crate::upstream::Upstream;
use host_tests::{Client, Request, TestResponse};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write, stderr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Barrier, LazyLock, Mutex, Once, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{env, thread};
use tempfile::TempDir;

/// The suite's default configuration. Its upstream URLs are rewritten to the mock upstream's port.
pub const CONFIG: &str = include_str!("../../doorward.toml");
/// The secret that doors send to the mock upstream.
pub const UPSTREAM_TOKEN: &str = "the-door's-own-secret";

/// The value of `DOORWARD_OPERATOR_SECRET`.
pub const OPERATOR_SECRET: &str = "the-operator's-secret-for-the-tests";
/// The listed resource's introspection secret. It has characters that form encoding changes.
pub const RESOURCE_SECRET: &str = "a+resource/secret=";

/// The host under test: `cloudflare` (the default) or `spin`.
pub static HOST: LazyLock<String> =
    LazyLock::new(|| env::var("DOORWARD_HOST").unwrap_or("cloudflare".into()));

/// The HTTP client of every test. It uses no proxy, follows no redirects and reuses no connections.
pub static HTTP_AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .proxy(None);
    config.max_idle_connections(0).timeout_global(Some(Duration::from_secs(120))).build().into()
});

/// Returns [`CONFIG`] with a 3-second upstream timeout. Use it only to test timeouts: on a busy
/// machine, a healthy upstream can also exceed it.
pub fn short_timeout_config() -> String {
    CONFIG.replace("secret_headers =", "timeout_seconds = 3\nsecret_headers =")
}

/// One server process. Dropping it stops the process, and prints its log if the test failed.
pub struct Deployment {
    pub upstream: Upstream,
    directory: Arc<TempDir>,
    port: Port,
    has_contract_route: bool,
    process: Option<Child>,
}

impl Deployment {
    /// Returns the server that the running tests share, and starts it if necessary. Each test
    /// creates its own users.
    pub fn get_shared() -> (Arc<Self>, Client) {
        static SHARED: Mutex<Weak<Deployment>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let deployment = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start(CONFIG).0));
        *shared = Arc::downgrade(&deployment);
        let client = deployment.create_client();
        (deployment, client)
    }

    /// Starts a server with `config` and empty state.
    pub fn start(config: &str) -> (Self, Client) {
        Self::new_stopped().start_with_config(config)
    }

    /// Starts the build that has the storage contract's route.
    pub fn start_with_contract_route() -> (Self, Client) {
        let mut deployment = Self::new_stopped();
        deployment.has_contract_route = true;
        deployment.start_with_config(CONFIG)
    }

    /// Returns a stopped deployment that has the same state directory and another port.
    pub fn create_replica(&self) -> Self {
        let mut replica = Self::new_stopped();
        (replica.directory, replica.has_contract_route) =
            (self.directory.clone(), self.has_contract_route);
        replica
    }

    /// Reserves a port and a state directory, without starting a server.
    pub fn new_stopped() -> Self {
        Self {
            upstream: Upstream::start(),
            directory: TempDir::new().unwrap().into(),
            port: Port::reserve_any(),
            has_contract_route: false,
            process: None,
        }
    }

    /// Starts the server with `config`, and returns it with a client.
    pub fn start_with_config(mut self, config: &str) -> (Self, Client) {
        self.restart(config);
        let client = self.create_client();
        (self, client)
    }

    /// Restarts the server with `config` and the same state, and asserts that it starts.
    pub fn restart(&mut self, config: &str) {
        assert!(self.try_restart(config), "the server did not start: {}", self.read_log());
    }

    /// Restarts the server with `config`, and returns whether it became ready.
    pub fn try_restart(&mut self, config: &str) -> bool {
        self.stop();
        let file = self.directory.path().join("doorward.toml");
        fs::write(
            &file,
            config.replace("http://127.0.0.1:1/", &format!("{}/", self.upstream.origin)),
        )
        .unwrap();
        let mut process = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../dev"))
            .args(["serve", "--host", &HOST])
            .args(["--direct", "--port", &self.port.number.to_string()])
            .args([Path::new("--config"), &file, Path::new("--state"), &self.state_directory()])
            .envs([
                ("UPSTREAM_TOKEN", UPSTREAM_TOKEN),
                ("GATEWAY_KEY", "gateway-key"),
                ("DOORWARD_OPERATOR_SECRET", OPERATOR_SECRET),
                ("INTROSPECTION_SECRET", RESOURCE_SECRET),
            ])
            .env("DOORWARD_CELL_CONTRACT", if self.has_contract_route { "1" } else { "" })
            .stdout(Stdio::piped())
            .stderr(
                File::options()
                    .create(true)
                    .append(true)
                    .open(self.directory.path().join("log"))
                    .unwrap(),
            )
            .spawn()
            .unwrap();
        let mut lines =
            BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        self.process = Some(process);
        let is_ready = lines.any(|line| line.starts_with("Doorward is ready"));
        if let Some((runtime, _)) = lines.next().as_ref().and_then(|line| line.split_once(", with"))
        {
            // Writing to `stderr()` directly bypasses the test harness's output capture.
            static ANNOUNCED: Once = Once::new();
            ANNOUNCED.call_once(|| drop(writeln!(stderr(), "\nThe service is up. {runtime}.")));
        }
        thread::spawn(|| lines.for_each(drop));
        is_ready
    }

    /// Stops the process, if it is running, and waits for it to exit.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // SIGTERM, unlike `Child::kill`, lets `./dev serve` stop the runtime that it started.
            Command::new("sh").args(["-c", &format!("kill {}", process.id())]).status().unwrap();
            process.wait().unwrap();
        }
    }

    /// Returns the directory in which the host stores its data.
    pub fn state_directory(&self) -> PathBuf {
        self.directory.path().join("state")
    }

    /// Returns everything that the server has written to standard error.
    pub fn read_log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// Waits up to 10 seconds for the log to contain `expected`. A host writes its log shortly
    /// after it responds.
    #[track_caller]
    pub fn wait_for_log(&self, expected: &str) {
        let is_logged = (0..500).any(|_| {
            thread::sleep(Duration::from_millis(20));
            self.read_log().contains(expected)
        });
        assert!(is_logged, "'{expected}' is not in the log");
    }

    /// Returns a client for the server's port.
    pub fn create_client(&self) -> Client {
        Client::new(&format!("http://127.0.0.1:{}", self.port.number), send_request)
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.stop();
        if thread::panicking() {
            eprintln!("The server's log:\n{}", self.read_log());
        }
    }
}

fn send_request(request: Request) -> TestResponse {
    let response = if request.body().is_empty() && request.method() != "POST" {
        HTTP_AGENT.run(request.map(drop))
    } else {
        HTTP_AGENT.run(request)
    };
    let (parts, mut body) = response.unwrap().into_parts();
    TestResponse {
        status: parts.status.as_u16(),
        headers: parts.headers,
        text: body.read_to_string().unwrap(),
    }
}

/// Sends each request on its own connection, with a barrier so that they all start together.
pub fn send_concurrently(requests: Vec<Request>) -> Vec<TestResponse> {
    let barrier = &Barrier::new(requests.len());
    thread::scope(|scope| {
        let spawn = |request| {
            scope.spawn(move || {
                barrier.wait();
                send_request(request)
            })
        };
        let threads: Vec<_> = requests.into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Waits until the current fixed window of `window_seconds` has more than 15 seconds left, so that
/// a test's requests all count in one window.
pub fn wait_for_window_capacity(window_seconds: u64) {
    let remaining_seconds =
        window_seconds - SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % window_seconds;
    if remaining_seconds <= 15 {
        thread::sleep(Duration::from_secs(remaining_seconds));
    }
}
