//! The `spin:variables` interface, backed by the manifest's resolved variables.

use crate::guest::Guest;
use wasmtime::Result;
use wasmtime::component::{ComponentType, LinkerInstance, Lower};

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the type must have every variant of the WIT type")]
enum Error {
    #[component(name = "invalid-name")]
    InvalidName(String),
    #[component(name = "undefined")]
    Undefined(String),
    #[component(name = "provider")]
    Provider(String),
    #[component(name = "other")]
    Other(String),
}

/// Defines `get` in `interface`.
pub fn define_interface(interface: &mut LinkerInstance<Guest>) -> Result<()> {
    interface.func_wrap_concurrent("get", |guest, (name,): (String,)| {
        let value = guest.with(|mut guest| guest.get().shared.app.variables.get(&name).cloned());
        Box::pin(async { Ok((value.ok_or(Error::Undefined(name)),)) })
    })
}
