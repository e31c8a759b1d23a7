//! Doorward as a Cloudflare Worker, with partitions in Durable Objects and the cache in Workers KV.
//! `bindgen/entry.js` calls this crate's exports.

mod body;
mod cancellation;
mod convert;
mod host;
mod partition;
mod platform;
mod timer;

use cancellation::Cancellable;
use doorward_server::{Body, InternalError, Service, StartupError};
use doorward_store::PROTOCOL_VERSION;
use futures_util::FutureExt;
use host::CloudflareHost;
use http::header::AUTHORIZATION;
use platform::HttpMessage;
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use worker::Env;
use worker::js_sys::Reflect;
use worker::wasm_bindgen_futures::future_to_promise;

/// The state that an isolate keeps until its settings change.
struct Instance {
    env: Env,
    service: Result<Rc<Service>, StartupError>,
    /// The digests of the service's policy and of the storage protocol, as one JavaScript string,
    /// or undefined without a service. A Durable Object restarts if a sender's value differs.
    config_digest: JsValue,
}

thread_local! {
    static INSTANCE: RefCell<Option<Rc<Instance>>> = const { RefCell::new(None) };
}

/// Loads the service, and returns [`Instance::config_digest`].
#[wasm_bindgen]
pub fn configure(config: &str, env: Env) -> JsValue {
    let load_future = Service::load(config, async |name| get_property(&env, name).as_string());
    let Some(service) = load_future.now_or_never() else { return JsValue::UNDEFINED };
    let digest = service.as_ref().map_or(JsValue::UNDEFINED, |service| {
        format!("{} with protocol {PROTOCOL_VERSION}", service.policy().digest()).into()
    });
    let instance = Instance { env, service: service.map(Rc::new), config_digest: digest.clone() };
    INSTANCE.set(Some(Rc::new(instance)));
    digest
}

/// Sends requests that access no storage. V8 compiles a function on its first call, so this moves
/// the compilation of the shared request path to start-up, which has a separate CPU limit.
#[wasm_bindgen]
pub fn warm_up() {
    let Ok(instance) = get_instance() else { return };
    let Ok(service) = &instance.service else { return };
    let authorization = format!("Bearer dw_key_{}", "A".repeat(67));
    for path in ["/api/me", "/", "/console"] {
        let request =
            http::Request::get(path).header(AUTHORIZATION, &authorization).body(Body::default());
        let host = Rc::new(CloudflareHost::for_warm_up(instance.clone()));
        request.ok().and_then(|request| {
            doorward_server::handle_request(service.clone(), host, request).now_or_never()
        });
    }
}

fn get_instance() -> Result<Rc<Instance>, JsValue> {
    INSTANCE.with_borrow(Clone::clone).ok_or_else(|| "the Worker is not configured".into())
}

/// Handles `request`, whose method, URL and headers are serialized in `head`. Returns a `Response`
/// if it is ready without I/O, as under a lease, and otherwise a promise of one.
#[wasm_bindgen]
pub fn handle_request(head: &str, request: HttpMessage) -> Result<JsValue, JsValue> {
    let (instance, request) = (get_instance()?, convert::read_request(head, request));
    let host = Rc::new(CloudflareHost::new(instance.clone(), request.as_ref().ok()));
    let logs_calls = instance.service.as_ref().is_ok_and(|service| service.policy().log.calls);
    let (activity, stream_activity) = (host.activity.clone(), host.activity.clone());
    let mut response_future = Box::pin(async move {
        let response = match (&instance.service, request) {
            (Ok(service), Ok(request)) => {
                doorward_server::handle_request(service.clone(), host, request).await
            }
            (Ok(_), Err(_)) => doorward_server::reject_unreadable_request(host),
            (Err(error), _) => error.to_response(host),
        };
        let response = response.map(|body| body::make_cancellable(body, stream_activity));
        convert::write_response(response).map(JsValue::from)
    });
    response_future.as_mut().now_or_never().unwrap_or_else(|| {
        cancellation::sweep_cancelled_requests(host::read_clock().as_millis());
        let promise = future_to_promise(Cancellable::new(response_future, activity));
        // Without `waitUntil`, a client disconnect would cancel the request before it is logged.
        if logs_calls {
            platform::wait_until(&promise)?;
        }
        Ok(promise.into())
    })
}

fn get_property(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

/// Converts a JavaScript exception. It is transient if Cloudflare marks it `retryable`, unless it
/// comes from an overloaded Durable Object.
fn convert_js_error(error: JsValue) -> InternalError {
    let detail = get_property(&error, "message")
        .as_string()
        .or_else(|| error.as_string())
        .unwrap_or_default();
    let is_transient = get_property(&error, "retryable").is_truthy()
        && !get_property(&error, "overloaded").is_truthy();
    if is_transient { InternalError::transient(detail) } else { InternalError::new(detail) }
}
