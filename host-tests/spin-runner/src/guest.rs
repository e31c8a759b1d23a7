//! Instantiates the component with the capabilities that its manifest grants.

use crate::manifest::App;
use crate::{interfaces, reuse};
use http_body_util::BodyExt;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Cache, Config, Engine, Result, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::handler::{HandlerState, Instance, Proxy, Request, Response};
use wasmtime_wasi_http::p3::bindings::ServicePre;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    default_send_request,
};

type Transfer = Box<dyn Future<Output = Result<(), Error>> + Send>;

/// The state that all instances share.
pub struct SharedState {
    /// The component's manifest entry.
    pub app: App,
    /// The directory of the SQLite file. If it is `None`, each connection has a new in-memory
    /// database.
    pub state_directory: Option<PathBuf>,
    /// The key-value store. Doorward uses it only as a cache, so it is not persisted.
    pub key_value_entries: Mutex<HashMap<String, Vec<u8>>>,
}

/// The host state of one instance.
pub struct Guest {
    pub shared: Arc<SharedState>,
    pub table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    outbound: OutboundHooks,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outbound }
    }
}

struct OutboundHooks(Arc<SharedState>);

impl WasiHttpHooks for OutboundHooks {
    fn send_request(
        &mut self,
        request: Request,
        options: Option<RequestOptions>,
        _: Transfer,
    ) -> Box<dyn Future<Output = Result<(Response, Transfer), Error>> + Send> {
        if !self.0.app.allows_outbound_uri(request.uri()) {
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }
        Box::new(async move {
            let (response, transfer) = default_send_request(request, options).await?;
            Ok((response.map(BodyExt::boxed_unsync), Box::new(transfer) as Transfer))
        })
    }
}

/// Creates instances of one compiled component.
pub struct InstanceFactory {
    shared: Arc<SharedState>,
    service: ServicePre<Guest>,
    /// A copy of the manifest's `files`, which is all that the component can read.
    files: tempfile::TempDir,
}

impl InstanceFactory {
    /// Compiles and links the component. The paths in `app` are relative to `app_directory`.
    pub fn new(app: App, app_directory: &Path, state_directory: Option<PathBuf>) -> Result<Self> {
        let engine = Engine::new(
            Config::new().wasm_component_model_async(true).cache(Some(Cache::from_file(None)?)),
        )?;
        let component = Component::from_file(&engine, app_directory.join(&app.source))?;
        reuse::check_exports(&component)?;
        let mut linker = Linker::new(&engine);
        // Rust's standard library imports WASI 0.2, and the SDK imports WASI 0.3.
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi::p3::add_to_linker(&mut linker)?;
        wasmtime_wasi_http::p3::add_to_linker(&mut linker)?;
        interfaces::add_to_linker(&mut linker)?;
        let service = ServicePre::new(linker.instantiate_pre(&component)?)?;

        state_directory.as_ref().map(fs::create_dir_all).transpose()?;
        let files = tempfile::tempdir_in(state_directory.as_deref().unwrap_or(app_directory))?;
        for file in &app.files {
            fs::copy(app_directory.join(file), files.path().join(file))?;
        }
        let shared =
            Arc::new(SharedState { app, state_directory, key_value_entries: Mutex::default() });
        Ok(Self { shared, service, files })
    }
}

impl HandlerState for InstanceFactory {
    type StoreData = Guest;
    type WorkerExpiration = reuse::IdleTimeout;
    type WorkerState = reuse::Limits;

    async fn instantiate(&self) -> Result<Instance<Guest, reuse::IdleTimeout, reuse::Limits>> {
        // As in Spin, `wasi:sockets/ip-name-lookup` stays disabled.
        let wasi = WasiCtx::builder()
            .inherit_stderr()
            .preopened_dir(&self.files, "/", FsPerms::ReadOnly)?
            .build();
        let (shared, outbound) = (self.shared.clone(), OutboundHooks(self.shared.clone()));
        let guest =
            Guest { shared, table: ResourceTable::new(), wasi, http: WasiHttpCtx::new(), outbound };
        let mut store = Store::new(self.service.engine(), guest);
        let proxy = Proxy::P3(self.service.instantiate_async(&mut store).await?);
        let expiration = reuse::IdleTimeout::new();
        Ok(Instance { store, proxy, view: Guest::http, expiration, state: reuse::Limits })
    }
}
