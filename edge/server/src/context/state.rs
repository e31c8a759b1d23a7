//! Values that last as long as the server instance, such as caches.

use std::any::Any;
use std::cell::OnceCell;

/// Holds one value of each type, so that a module keeps its state without a lower layer naming it.
///
/// It is an append-only linked list: there are only a few types, and references to them stay valid.
#[derive(Default)]
pub struct InstanceState(OnceCell<Box<(Box<dyn Any>, InstanceState)>>);

impl InstanceState {
    /// Returns the instance's `T`, which the first call creates.
    pub fn get<T: Any + Default>(&self) -> &T {
        let (value, rest) =
            &**self.0.get_or_init(|| Box::new((Box::new(T::default()), Self::default())));
        value.downcast_ref().unwrap_or_else(|| rest.get())
    }
}
