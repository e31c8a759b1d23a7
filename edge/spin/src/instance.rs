//! The state that one instance of the component keeps between requests.

use crate::partition::Database;
use doorward_policy::door::{Door, Target};
use doorward_server::{Service, StartupError};
use spin_sdk::variables;
use std::cell::OnceCell;
use std::fs;
use std::rc::Rc;

const CONFIG_FILE: &str = "doorward.toml";

thread_local! {
    static INSTANCE: OnceCell<Rc<Instance>> = const { OnceCell::new() };
}

/// The loaded configuration and the database connection.
pub struct Instance {
    /// The service, or the configuration error that every request reports.
    pub service: Result<Rc<Service>, StartupError>,
    /// The storage of all partitions.
    pub database: Database,
    /// The header whose last value is the client's address.
    pub address_header: String,
}

impl Instance {
    /// Returns the shared state, and loads it on first use. Concurrent requests may each load a
    /// copy, of which the first is kept.
    pub async fn get_or_load() -> Rc<Self> {
        if let Some(instance) = INSTANCE.with(|instance| instance.get().cloned()) {
            return instance;
        }
        let database = Database::default();
        let loaded = Self {
            service: load_service(&database).await.map(Rc::new),
            database,
            address_header: read_setting("DOORWARD_CLIENT_ADDRESS_HEADER")
                .await
                .unwrap_or("spin-client-addr".into()),
        };
        INSTANCE.with(|instance| instance.get_or_init(|| Rc::new(loaded)).clone())
    }
}

async fn load_service(database: &Database) -> Result<Service, StartupError> {
    let config = fs::read_to_string(format!("/{CONFIG_FILE}")).map_err(|_| {
        StartupError::from_setting(
            CONFIG_FILE,
            "must be UTF-8, and listed in the component's files in spin.toml",
        )
    })?;
    let service = Service::load(&config, read_setting).await.and_then(reject_service_bindings)?;
    if !service.issuer().is_loopback() && database.is_in_memory() {
        return Err(StartupError::from_setting(
            "The SQLite database",
            "is in memory, so it would lose every record; pass --state-dir to spin up, or give \
             sqlite_database.default a path in Spin's runtime configuration",
        ));
    }
    Ok(service)
}

fn reject_service_bindings(service: Service) -> Result<Service, StartupError> {
    let has_binding = |door: &&Door| matches!(&door.target, Target::Upstream(upstream) if upstream.binding.is_some());
    match service.policy().doors().iter().find(has_binding) {
        Some(door) => Err(StartupError::from_setting(
            &format!("The binding of the door {}", door.path),
            "works only on Cloudflare",
        )),
        None => Ok(service),
    }
}

/// Returns the variable `name`, or `None` if it is undeclared or empty. Spin's names are lower-case.
pub async fn read_setting(name: &str) -> Option<String> {
    variables::get(name.to_ascii_lowercase()).await.ok().filter(|value| !value.is_empty())
}
