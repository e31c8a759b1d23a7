//! The HTTP trigger.

use crate::guest::InstanceFactory;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::net::SocketAddr;
use tokio::net::TcpListener;
use wasmtime::Result;
use wasmtime_wasi_http::Error;
use wasmtime_wasi_http::handler::{ProxyHandler, Response};

/// Accepts HTTP/1 connections on `address`, and passes their requests to `handler`.
pub async fn serve_http(handler: ProxyHandler<InstanceFactory>, address: SocketAddr) -> Result<()> {
    let listener = TcpListener::bind(address).await?;
    println!("Serving http://{address}");
    loop {
        let (socket, client_address) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let handler = handler.clone();
        let service =
            service_fn(move |request| handle_request(handler.clone(), request, client_address));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

async fn handle_request(
    handler: ProxyHandler<InstanceFactory>,
    mut request: http::Request<Incoming>,
    client_address: SocketAddr,
) -> Result<Response> {
    // Like Spin, this copies `Host` into the URI and replaces the client's `spin-client-addr`.
    let host =
        request.headers().get("host").map(|host| host.to_str()).transpose()?.unwrap_or_default();
    *request.uri_mut() = format!("http://{host}{}", request.uri()).parse()?;
    request.headers_mut().insert("spin-client-addr", client_address.to_string().parse()?);
    handler.handle((), request.map(|body| body.map_err(Error::from).boxed_unsync())).await
}
