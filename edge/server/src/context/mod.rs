//! The state of one request, and the services that its handler may use.

mod request;
mod state;

pub use request::IncomingRequest;
pub use state::InstanceState;

use crate::host::cache::Cache;
use crate::host::random::Random;
use crate::host::store::StoreClient;
use crate::log::RequestLog;
use crate::memory::{MemoryOwner, MemoryPools, Reservation};
use crate::settings::Settings;
use crate::{Host, Request};
use doorward_policy::config::UndefinedNames;
use doorward_policy::network::format_network;
use doorward_policy::origin::Origin;
use doorward_policy::{Policy, Timestamp};
use doorward_store::authorization::Caller;
use std::cell::OnceCell;
use std::fmt::Display;
use std::rc::Rc;

/// The argument of every handler. A function that needs only one field should take that field.
pub struct RequestContext {
    pub request: IncomingRequest,
    /// When the request arrived. A storage command uses its partition's clock.
    pub now: Timestamp,
    pub settings: Rc<Settings>,
    pub state: Rc<InstanceState>,
    pub host: Rc<dyn Host>,
    pub store: StoreClient,
    pub cache: Cache,
    pub random: Random,
    pub log: Rc<RequestLog>,
    /// The caller's role and scopes that the configuration no longer defines. Authorization sets it.
    pub undefined_names: OnceCell<UndefinedNames>,
    /// The first authorized caller, whose credential owns the memory that the request reserves.
    pub caller: OnceCell<Rc<Caller>>,
    /// Derived from `caller` at the first reservation, which most requests never make.
    memory_owner: OnceCell<Rc<MemoryOwner>>,
}

impl RequestContext {
    /// Creates the context of `request`.
    pub fn new(
        settings: Rc<Settings>,
        state: Rc<InstanceState>,
        host: Rc<dyn Host>,
        request: Request,
    ) -> Self {
        Self {
            request: request.into(),
            now: host.now(),
            store: StoreClient(host.clone()),
            cache: Cache(host.clone()),
            random: Random(host.clone()),
            log: Rc::new(RequestLog::new(host.clone(), settings.policy.log.calls)),
            undefined_names: OnceCell::new(),
            caller: OnceCell::new(),
            memory_owner: OnceCell::new(),
            settings,
            state,
            host,
        }
    }

    /// Returns the deployment's compiled configuration.
    pub fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    /// Returns the value of `{name}` in the route's path. It is not decoded: no id needs escapes.
    pub fn get_path_parameter(&self, name: &str) -> &str {
        self.settings.own_paths.get_parameter(self.request.uri.path(), name).unwrap_or_default()
    }

    /// Returns the origin that the request was sent to, if that is on loopback.
    pub fn get_loopback_origin(&self) -> Option<Origin> {
        let scheme = if self.settings.issuer.is_https() { "https" } else { "http" };
        Origin::parse(&format!("{scheme}://{}", self.request.uri.authority()?))
            .ok()
            .filter(Origin::is_loopback)
    }

    /// Returns whether local sign-in is enabled. It needs the setting, a loopback issuer and a loopback
    /// `Host`, so that neither a stray setting nor a tunnel to a development server exposes it.
    pub fn allows_local_sign_in(&self) -> bool {
        self.settings.local_sign_in && self.get_loopback_origin().is_some()
    }

    /// Returns an empty reservation for the request's body. It counts against the credential if one
    /// has been authorized, and otherwise against the client's address.
    pub fn create_request_reservation(&self) -> Reservation {
        let (pools, host) = (self.state.get::<MemoryPools>(), self.host.clone());
        match self.get_memory_owner() {
            Some(credential) => Reservation::new(&pools.requests, host, credential.clone()),
            None => {
                let [caller, group] =
                    [64, 48].map(|bits| format_network(host.client_address(), bits));
                Reservation::new(
                    &pools.anonymous_requests,
                    host,
                    Rc::new(MemoryOwner { caller, group }),
                )
            }
        }
    }

    /// Returns an empty reservation for a response. All callers with no credential share one limit.
    pub fn create_response_reservation(&self) -> Reservation {
        let owner = self.get_memory_owner().cloned().unwrap_or_default();
        Reservation::new(&self.state.get::<MemoryPools>().responses, self.host.clone(), owner)
    }

    fn get_memory_owner(&self) -> Option<&Rc<MemoryOwner>> {
        let caller = self.caller.get()?;
        Some(self.memory_owner.get_or_init(|| {
            Rc::new(MemoryOwner {
                caller: caller.credential_id.as_str().into(),
                group: caller.organization.id.as_str().into(),
            })
        }))
    }

    /// Returns `message`, followed by the caller's role and scopes that are no longer defined, if any.
    pub fn explain_denial(&self, message: impl Display) -> String {
        match self.undefined_names.get() {
            Some(names) => format!("{message}: {names}"),
            None => message.to_string(),
        }
    }
}
