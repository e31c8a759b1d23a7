//! The subset of Spin's interfaces that Doorward calls. A component that imports more fails to
//! link.

mod key_value;
mod sqlite;
mod variables;

use crate::guest::Guest;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};

/// Adds the SQLite, key-value and variables interfaces to `linker`.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    sqlite::define_interface(&mut linker.instance("spin:sqlite/sqlite@3.1.0")?)?;
    key_value::define_interface(&mut linker.instance("spin:key-value/key-value@3.0.0")?)?;
    variables::define_interface(&mut linker.instance("spin:variables/variables@3.0.0")?)
}

fn define_resource<T: 'static>(interface: &mut LinkerInstance<Guest>, name: &str) -> Result<()> {
    interface.resource(name, ResourceType::host::<T>(), |mut store: StoreContextMut<Guest>, id| {
        store.data_mut().table.delete(Resource::<T>::new_own(id))?;
        Ok(())
    })
}
