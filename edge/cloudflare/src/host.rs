//! The `Host` implementation for Cloudflare Workers.

use crate::cancellation::{self, Activity};
use crate::{Instance, convert, convert_js_error, get_property, platform, timer};
use async_trait::async_trait;
use doorward_policy::Timestamp;
use doorward_server::{Host, InternalError, LogLevel, Request, Response};
use http::HeaderValue;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::Date;
use worker::wasm_bindgen_futures::JsFuture;
use worker::{KvStore, console_error, console_log, console_warn};

/// The name of the KV namespace binding in `wrangler.toml`.
const CACHE_BINDING: &str = "CACHE";

/// The platform services of one request.
pub struct CloudflareHost {
    instance: Rc<Instance>,
    client_address: Option<HeaderValue>,
    is_warm_up: bool,
    /// Tells the cancellation sweep whether the request is still running.
    pub activity: Rc<Activity>,
}

impl CloudflareHost {
    /// Creates the host for `request`, which is `None` if the request could not be parsed.
    pub fn new(instance: Rc<Instance>, request: Option<&Request>) -> Self {
        // Cloudflare's edge overwrites this header.
        let client_address = request.and_then(|request| request.headers().get("cf-connecting-ip"));
        Self {
            instance,
            client_address: client_address.cloned(),
            is_warm_up: false,
            activity: Rc::default(),
        }
    }

    /// Creates the host for a warm-up request, which writes no log entry.
    pub fn for_warm_up(instance: Rc<Instance>) -> Self {
        Self { instance, client_address: None, is_warm_up: true, activity: Rc::default() }
    }

    fn open_cache(&self) -> Result<KvStore, InternalError> {
        self.instance.env.kv(CACHE_BINDING).map_err(InternalError::new)
    }
}

/// Returns the wall-clock time.
pub fn read_clock() -> Timestamp {
    Timestamp::from_millis(Date::now() as u64)
}

#[async_trait(?Send)]
impl Host for CloudflareHost {
    fn now(&self) -> Timestamp {
        read_clock()
    }

    fn track_reservation(&self, is_held: bool) {
        self.activity.track_reservation(is_held);
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError> {
        getrandom::fill(bytes).map_err(InternalError::new)
    }

    fn client_address(&self) -> Option<IpAddr> {
        self.client_address.as_ref()?.to_str().ok()?.parse().ok()
    }

    /// A request that a Worker builds for a service binding has no client address.
    fn is_direct_request(&self) -> bool {
        self.client_address.is_some()
    }

    fn write_log(&self, level: LogLevel, line: &str) {
        match level {
            _ if self.is_warm_up => {}
            LogLevel::Info => console_log!("{line}"),
            LogLevel::Warn => console_warn!("{line}"),
            LogLevel::Error => console_error!("{line}"),
        }
    }

    async fn sleep(&self, duration: Duration) {
        timer::sleep(duration).await;
        // A request that waits for memory sleeps, and a cancelled request may hold that memory.
        cancellation::sweep_cancelled_requests(read_clock().as_millis());
    }

    async fn call_partition(
        &self,
        partition: &str,
        command: &str,
    ) -> Result<String, InternalError> {
        let Instance { env, config_digest, .. } = &*self.instance;
        let promise = platform::call_partition(env, partition, config_digest, command)
            .map_err(convert_js_error)?;
        let result = JsFuture::from(promise).await;
        Ok(result.map_err(convert_js_error)?.as_string().unwrap_or_default())
    }

    async fn cache_get(&self, key: &str) -> Result<Option<String>, InternalError> {
        self.open_cache()?.get(key).text().await.map_err(InternalError::new)
    }

    async fn cache_put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), InternalError> {
        let put = self.open_cache()?.put(key, value).map_err(InternalError::new)?;
        put.expiration_ttl(ttl.as_secs()).execute().await.map_err(InternalError::new)
    }

    async fn fetch(
        &self,
        request: Request,
        binding: Option<&str>,
    ) -> Result<Response, InternalError> {
        let service =
            binding.map_or(JsValue::UNDEFINED, |name| get_property(&self.instance.env, name));
        if let Some(name) = binding.filter(|_| !service.is_object()) {
            return Err(InternalError::new(format!("the Worker has no service binding {name}")));
        }
        let result =
            JsFuture::from(convert::send_request(request, &service).map_err(convert_js_error)?)
                .await;
        convert::read_response(result.map_err(convert_js_error)?.unchecked_into())
            .map_err(InternalError::new)
    }
}
