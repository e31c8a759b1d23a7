//! Bindings to `bindgen/platform.js`, and to the runtime APIs that the `worker` crate does not
//! bind.

use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Promise};
use worker::web_sys::{self, ReadableStream};

#[wasm_bindgen(raw_module = "doorward:platform")]
extern "C" {
    /// Returns the status and headers of `response`, one item on each line.
    #[wasm_bindgen(js_name = serializeResponseHead)]
    pub fn serialize_response_head(response: &HttpMessage) -> String;

    /// Creates a response from a serialized `head` and a `BodyInit`.
    #[wasm_bindgen(catch, js_name = createResponse)]
    pub fn create_response(head: &str, body: &JsValue) -> Result<web_sys::Response, JsValue>;

    /// Calls `fetch` on `binding`, or the global `fetch` if `binding` is undefined.
    #[wasm_bindgen(catch, js_name = sendRequest)]
    pub fn send_request(head: &str, body: &JsValue, binding: &JsValue) -> Result<Promise, JsValue>;

    /// A stream reader that adapts its buffer size to the rate of the stream.
    pub type ChunkReader;

    /// Locks `stream`, to read it in chunks of at most `max_bytes`.
    #[wasm_bindgen(constructor, catch)]
    pub fn new(stream: &ReadableStream, max_bytes: usize) -> Result<ChunkReader, JsValue>;

    /// Resolves to a `Uint8Array` that is valid until the next read, or to undefined at the end.
    #[wasm_bindgen(method)]
    pub fn read(this: &ChunkReader) -> Promise;

    /// Cancels the stream. It does not throw, even after the request has ended.
    #[wasm_bindgen(method)]
    pub fn cancel(this: &ChunkReader);

    /// Sends `command` to the partition `name`, and resolves to its output. The partition rejects a
    /// `config_digest` that differs from its own.
    #[wasm_bindgen(catch, js_name = callPartition)]
    pub fn call_partition(
        env: &JsValue,
        name: &str,
        config_digest: &JsValue,
        command: &str,
    ) -> Result<Promise, JsValue>;

    /// Executes `statement`, and returns its rows as a JSON array, or `None` if there are no rows.
    #[wasm_bindgen(catch, js_name = runSql)]
    pub fn run_sql(
        sql: &JsValue,
        statement: &str,
        parameters: &Array,
    ) -> Result<Option<String>, JsValue>;

    /// Keeps the request alive until `promise` settles, even if the client disconnects.
    #[wasm_bindgen(catch, js_name = waitUntil)]
    pub fn wait_until(promise: &Promise) -> Result<(), JsValue>;

    /// Sets the Durable Object's alarm to `time_millis` after the Unix epoch. A failure is logged.
    #[wasm_bindgen(js_name = setAlarm)]
    pub fn set_alarm(storage: &Storage, time_millis: f64);

    /// Logs that no sweep of expired rows is scheduled, because of `cause`.
    #[wasm_bindgen(js_name = logSweepError)]
    pub fn log_sweep_error(cause: &str);
}

#[wasm_bindgen]
extern "C" {
    /// A JavaScript `Request` or `Response`.
    pub type HttpMessage;

    /// Returns the body stream, or `None` if the message has no body.
    #[wasm_bindgen(method, getter)]
    pub fn body(this: &HttpMessage) -> Option<ReadableStream>;

    /// Reads the entire body, and resolves to an `ArrayBuffer`.
    #[wasm_bindgen(method, js_name = arrayBuffer)]
    pub fn array_buffer(this: &HttpMessage) -> Promise;

    /// The `DurableObjectStorage` of one partition.
    pub type Storage;

    /// Returns the `SqlStorage` handle that `run_sql` takes.
    #[wasm_bindgen(method, getter)]
    pub fn sql(this: &Storage) -> JsValue;

    /// Calls `callback` in a transaction, and rolls back if it throws.
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    pub fn transaction_sync(
        this: &Storage,
        callback: &mut dyn FnMut() -> Result<(), JsValue>,
    ) -> Result<(), JsValue>;
}
