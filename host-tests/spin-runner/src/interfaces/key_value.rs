//! The `spin:key-value` interface, backed by a hash map.

use crate::guest::Guest;
use wasmtime::Result;
use wasmtime::component::{ComponentType, LinkerInstance, Lower, Resource};

struct Store;

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the type must have every variant of the WIT type")]
enum Error {
    #[component(name = "store-table-full")]
    StoreTableFull,
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

/// Defines `open`, `get` and `set` in `interface`.
pub fn define_interface(interface: &mut LinkerInstance<Guest>) -> Result<()> {
    super::define_resource::<Store>(interface, "store")?;
    interface.func_wrap_concurrent("[static]store.open", |guest, (label,): (String,)| {
        let store = guest.with(|mut guest| open_store(guest.get(), &label));
        Box::pin(async { Ok((store,)) })
    })?;
    interface.func_wrap_concurrent(
        "[method]store.get",
        |guest, (_, key): (Resource<Store>, String)| {
            let value = guest.with(|mut guest| {
                guest.get().shared.key_value_entries.lock().unwrap().get(&key).cloned()
            });
            Box::pin(async { Ok((Ok::<_, Error>(value),)) })
        },
    )?;
    interface.func_wrap_concurrent(
        "[method]store.set",
        |guest, (_, key, value): (Resource<Store>, String, Vec<u8>)| {
            guest.with(|mut guest| {
                guest.get().shared.key_value_entries.lock().unwrap().insert(key, value)
            });
            Box::pin(async { Ok((Ok::<_, Error>(()),)) })
        },
    )
}

fn open_store(guest: &mut Guest, label: &String) -> Result<Resource<Store>, Error> {
    if !guest.shared.app.key_value_stores.contains(label) {
        return Err(Error::AccessDenied);
    }
    guest.table.push(Store).map_err(|_| Error::StoreTableFull)
}
