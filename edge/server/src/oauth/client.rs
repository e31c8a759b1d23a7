//! Finding the client of an authorization request: pinned, described by a document, or registered.

use super::client_metadata;
use crate::InternalError;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use doorward_policy::client::{ClientProfile, DocumentUrl};
use doorward_policy::id::ClientId;
use doorward_store::clients::{CLIENT_ID_PREFIX, GetClient, RegisteredClient};

const MAX_REGISTERED_ID_LENGTH: usize = 64;

pub struct ResolvedClient {
    pub profile: ClientProfile,
    pub source: ClientSource,
}

pub enum ClientSource {
    Pinned,
    MetadataDocument(DocumentUrl),
    Registered(RegisteredClient),
}

pub async fn resolve_client(
    ctx: &RequestContext,
    client_id: &str,
) -> Result<ResolvedClient, HttpError> {
    if let Some(profile) = ctx.policy().get_pinned_client(client_id) {
        return Ok(ResolvedClient { profile: profile.clone(), source: ClientSource::Pinned });
    }
    if let Some(url) = ctx.policy().parse_document_url(client_id)? {
        return Ok(ResolvedClient {
            profile: client_metadata::load_profile(ctx, &url).await?,
            source: ClientSource::MetadataDocument(url),
        });
    }
    let client = find_registered_client(ctx, client_id).await?.ok_or_else(|| {
        let message = "this client_id is not registered here; remove the server from your application and add it again";
        HttpError::new(ErrorCode::InvalidClient, message)
    })?;
    let profile =
        ClientProfile { name: client.name.clone(), redirect_uris: client.redirect_uris.clone() };
    Ok(ResolvedClient { profile, source: ClientSource::Registered(client) })
}

async fn find_registered_client(
    ctx: &RequestContext,
    client_id: &str,
) -> Result<Option<RegisteredClient>, InternalError> {
    if !client_id.starts_with(CLIENT_ID_PREFIX) || client_id.len() > MAX_REGISTERED_ID_LENGTH {
        return Ok(None);
    }
    ctx.store.execute(GetClient(ClientId::new(client_id))).await
}
