//! Doorward as a Spin component, with partitions in SQLite and the cache in the key-value store.

mod convert;
mod dns;
mod host;
mod instance;
mod partition;

use host::SpinHost;
use instance::Instance;
use spin_sdk::http::{IntoResponse, Request};
use spin_sdk::http_service;
use std::rc::Rc;

#[http_service]
async fn handle_request(request: Request) -> impl IntoResponse {
    let instance = Instance::get_or_load().await;
    let host = Rc::new(SpinHost::new(instance.clone(), request.headers()));
    let response = match &instance.service {
        Ok(service) => {
            doorward_server::handle_request(service.clone(), host, request.map(convert::read_body))
                .await
        }
        Err(error) => error.to_response(host),
    };
    convert::write_response(response)
}
