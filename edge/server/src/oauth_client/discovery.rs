//! Fetches and caches a server's metadata (OpenID Connect Discovery 1.0) and its key set.

use super::{OAuthClient, OAuthClientError, fetch_json};
use crate::auth::throttle;
use crate::context::RequestContext;
use doorward_policy::oauth_client::{DISCOVERY_PATH, METADATA_LIFETIME, ServerMetadata};
use serde_json::Value;

impl OAuthClient<'_> {
    /// Returns the server's validated metadata. A cache miss counts against
    /// `limits.starts_per_minute`.
    pub async fn load_metadata(
        &self,
        ctx: &RequestContext,
    ) -> Result<ServerMetadata, OAuthClientError> {
        let url = format!("{}{DISCOVERY_PATH}", self.server_url);
        // A bare URL is the cache key of a client's metadata document, which any user can choose.
        let cache_key = format!("{} discovery {url}", self.namespace);
        let parse_metadata = |document: &Value| ServerMetadata::parse(document, self.server_url);
        if let Some(Ok(metadata)) = ctx.cache.get(&cache_key).await.as_ref().map(parse_metadata) {
            return Ok(metadata);
        }
        throttle::count_flow_start(ctx).await?;
        let document = fetch_json(&*ctx.host, &url, None).await?.json;
        let metadata = parse_metadata(&document)
            .map_err(|error| OAuthClientError::InvalidResponse(format!("{url}: {error}")))?;
        ctx.cache.put(&cache_key, &document, METADATA_LIFETIME).await;
        Ok(metadata)
    }

    /// Calls `verify` with the cached JWK Set. If that returns `None`, the server may have rotated
    /// its keys (OpenID Connect Core 1.0 section 10.1.1), so it fetches the set and calls it again.
    pub async fn verify_with_key_set<T>(
        &self,
        ctx: &RequestContext,
        metadata: &ServerMetadata,
        verify: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, OAuthClientError> {
        let cache_key = format!("{} keys {}", self.namespace, metadata.jwks_uri);
        let cached = ctx.cache.get::<Value>(&cache_key).await;
        if let Some(verified) = cached.as_ref().and_then(&verify) {
            return Ok(Some(verified));
        }
        let key_set = fetch_json(&*ctx.host, &metadata.jwks_uri, None).await?.json;
        // Repeated verification failures must not each cause a cache write.
        if cached.as_ref() != Some(&key_set) {
            ctx.cache.put(&cache_key, &key_set, METADATA_LIFETIME).await;
        }
        Ok(verify(&key_set))
    }
}
