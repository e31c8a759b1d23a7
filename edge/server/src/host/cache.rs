//! A best-effort cache of JSON values, which instances share.

use super::Host;
use doorward_store::compute_digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::rc::Rc;
use std::time::Duration;

/// The host's cache. Its errors are ignored, because they cost only the work that a hit would save.
pub struct Cache(pub Rc<dyn Host>);

impl Cache {
    /// Returns the value under `key`, or `None` if it is absent, unreadable or not a `T`.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(&self.0.cache_get(&compute_digest(key)).await.ok()??).ok()
    }

    /// Stores `value` under `key` for at most `lifetime`, which must be at least a minute.
    pub async fn put(&self, key: &str, value: &impl Serialize, lifetime: Duration) {
        if let Ok(json) = serde_json::to_string(value) {
            self.0.cache_put(&compute_digest(key), &json, lifetime).await.ok();
        }
    }
}
