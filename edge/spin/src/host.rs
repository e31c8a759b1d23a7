//! The `Host` implementation for Spin.

use crate::instance::Instance;
use crate::{convert, dns};
use async_trait::async_trait;
use doorward_policy::Timestamp;
use doorward_server::{Host, InternalError, LogLevel, Request, Response};
use http::HeaderMap;
use spin_sdk::key_value::Store;
use spin_sdk::wasip3::clocks::{monotonic_clock, system_clock};
use spin_sdk::wasip3::random::random::get_random_bytes;
use spin_sdk::wasip3::{cli::stderr, wit_bindgen, wit_stream};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

/// The platform services of one request.
pub struct SpinHost {
    instance: Rc<Instance>,
    client_address: Option<IpAddr>,
}

impl SpinHost {
    /// Creates the host for the request with `headers`.
    pub fn new(instance: Rc<Instance>, headers: &HeaderMap) -> Self {
        Self { client_address: parse_last_address(headers, &instance.address_header), instance }
    }
}

/// Parses the last value of the header `name`, because a proxy appends its value to any that the
/// client sent. Spin renames a `spin-client-addr` header that the client sent.
fn parse_last_address(headers: &HeaderMap, name: &str) -> Option<IpAddr> {
    let text = headers.get_all(name).iter().next_back()?.to_str().ok()?.rsplit(',').next()?.trim();
    text.parse().or_else(|_| text.parse::<SocketAddr>().map(|address| address.ip())).ok()
}

/// Returns the wall-clock time.
pub fn read_clock() -> Timestamp {
    let now = system_clock::now();
    Timestamp::from_seconds(now.seconds.cast_unsigned())
        + Duration::from_nanos(now.nanoseconds.into())
}

#[async_trait(?Send)]
impl Host for SpinHost {
    fn now(&self) -> Timestamp {
        read_clock()
    }

    fn monotonic_now(&self) -> Timestamp {
        Timestamp::default() + Duration::from_nanos(monotonic_clock::now())
    }

    /// Spin discards an instance, and its unused quota, after 128 requests.
    fn max_quota_reservation(&self) -> u32 {
        4
    }

    /// WASI may return fewer bytes than requested.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError> {
        let length = bytes.len() as u64;
        let random_bytes = std::iter::repeat_with(|| get_random_bytes(length)).flatten();
        bytes.iter_mut().zip(random_bytes).for_each(|(byte, random)| *byte = random);
        Ok(())
    }

    fn client_address(&self) -> Option<IpAddr> {
        self.client_address
    }

    fn write_log(&self, _: LogLevel, line: &str) {
        let line = format!("{line}\n").into_bytes();
        wit_bindgen::spawn(async move {
            let (mut writer, reader) = wit_stream::new();
            let write_future = stderr::write_via_stream(reader);
            writer.write_all(line).await;
            drop(writer);
            write_future.await.ok();
        });
    }

    async fn sleep(&self, duration: Duration) {
        spin_sdk::time::sleep(duration).await;
    }

    async fn call_partition(
        &self,
        partition: &str,
        command: &str,
    ) -> Result<String, InternalError> {
        let service = self.instance.service.as_ref().map_err(InternalError::new)?;
        self.instance.database.execute_command(service.policy(), partition, command)
    }

    /// The key-value store has no TTL, so each entry starts with its expiry time in milliseconds.
    async fn cache_get(&self, key: &str) -> Result<Option<String>, InternalError> {
        let entry = Store::open_default()
            .await
            .map_err(InternalError::new)?
            .get(key)
            .await
            .map_err(InternalError::new)?;
        let parse_unexpired = |entry: Vec<u8>| {
            let (expires, value) = str::from_utf8(&entry).ok()?.split_once(' ')?;
            (read_clock().as_millis() < expires.parse().ok()?).then(|| value.into())
        };
        Ok(entry.and_then(parse_unexpired))
    }

    async fn cache_put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), InternalError> {
        let entry = format!("{} {value}", (read_clock() + ttl).as_millis());
        Store::open_default()
            .await
            .map_err(InternalError::new)?
            .set(key, entry)
            .await
            .map_err(InternalError::new)
    }

    async fn fetch(&self, request: Request, _: Option<&str>) -> Result<Response, InternalError> {
        let response = spin_sdk::http::send(convert::write_request(request).await)
            .await
            .map_err(InternalError::new)?;
        Ok(response.map(convert::read_body))
    }

    async fn fetch_public(&self, request: Request) -> Result<Response, InternalError> {
        dns::check_public_name(self, request.uri().host().unwrap_or_default()).await?;
        self.fetch(request, None).await
    }
}
