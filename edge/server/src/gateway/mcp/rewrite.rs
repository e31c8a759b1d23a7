//! Rewrites an authorized MCP message before it is forwarded.

use super::roots::ROOTS;
use super::upstream::UpstreamCall;
use super::version::CAPABILITIES_KEY;
use super::{McpRequest, tasks};
use crate::InternalError;
use crate::gateway::jsonrpc::{GatewayError, MAX_NAME_BYTES, RawObject, alias};
use crate::gateway::upstream::UpstreamClient;
use doorward_policy::door::CANCELLED;
use doorward_store::request_aliases::{AliasKey, DeleteAlias, GetAlias, SaveAlias};
use serde_json::value::RawValue;
use std::borrow::Cow;

/// A message as the upstream receives it.
pub struct OutgoingMessage<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// The key of the stored alias of its id, which must be deleted after the response.
    pub alias_key: Option<AliasKey>,
}

impl<'a> McpRequest<'a> {
    /// Returns the message to send. With `needs_alias`, its id is replaced.
    pub(super) async fn create_outgoing_message(
        &self,
        call: UpstreamCall<'_>,
        needs_alias: bool,
    ) -> Result<OutgoingMessage<'a>, GatewayError> {
        let message = &self.message;
        let params = match message.get_method() {
            CANCELLED => self.translate_cancellation(call).await?,
            _ => self.remove_capabilities(call),
        };
        let aliased_id = message.id.filter(|_| needs_alias);
        if params.is_none() && aliased_id.is_none() {
            return Ok(OutgoingMessage { bytes: message.bytes.into(), alias_key: None });
        }
        let (mut envelope, mut alias_key) = (message.envelope.clone(), None);
        params.inspect(|params| envelope.set("params", params));
        if let Some(id) = aliased_id {
            let alias = alias::create_alias(self.ctx, id)?;
            envelope.set("id", &alias);
            // The cancellation may reach another instance, so the alias is stored.
            alias_key = self.get_alias_key(call, id);
            if let Some(key) = alias_key.clone() {
                self.ctx
                    .store
                    .execute(SaveAlias { key, alias, ttl: call.client.upstream().timeout })
                    .await?;
            }
        }
        Ok(OutgoingMessage {
            bytes: envelope.to_bytes().map_err(InternalError::new)?.into(),
            alias_key,
        })
    }

    /// Returns `params` with the alias of the cancelled request's id, or `None` if that id has no
    /// alias.
    async fn translate_cancellation(
        &self,
        call: UpstreamCall<'_>,
    ) -> Result<Option<RawObject<'a>>, GatewayError> {
        let request_id = self.message.params.get_raw("requestId").unwrap_or_default();
        let Some(key) = request_id.and_then(|id| self.get_alias_key(call, id)) else {
            return Ok(None);
        };
        Ok(self.ctx.store.execute(GetAlias(key)).await?.map(|alias| {
            let mut params = self.message.params.clone();
            params.set("requestId", &alias);
            params
        }))
    }

    fn get_alias_key(&self, call: UpstreamCall, id: &RawValue) -> Option<AliasKey> {
        let session_id = call.session_id.filter(|_| id.get().len() <= MAX_NAME_BYTES)?;
        let session_id = String::from_utf8_lossy(session_id.as_bytes());
        Some(AliasKey::new(call.permit.caller(), &format!("{} {id} {session_id}", self.door.path)))
    }

    /// Returns `params` without the client capabilities that the caller may not use, so that the
    /// upstream does not rely on them. Returns `None` if there is nothing to remove. Capabilities that
    /// are not an object, such as PHP's `[]`, pass unchanged: each use of one is checked by itself.
    fn remove_capabilities(&self, call: UpstreamCall) -> Option<RawObject<'a>> {
        let mut params = Cow::Borrowed(&self.message.params);
        if self.message.get_method() == "initialize"
            && let Some(capabilities) =
                self.filter_capabilities(params.get_object_or_empty("capabilities").ok()?, call)
        {
            params.to_mut().set("capabilities", &capabilities);
        }
        let mut meta = params.get_object_or_empty("_meta").unwrap_or_default();
        if let Some(capabilities) = self.filter_capabilities(
            meta.get_object_or_empty(CAPABILITIES_KEY).unwrap_or_default(),
            call,
        ) {
            meta.set(CAPABILITIES_KEY, &capabilities);
            params.to_mut().set("_meta", &meta);
        }
        if let Cow::Owned(params) = params { Some(params) } else { None }
    }

    fn filter_capabilities(
        &self,
        mut capabilities: RawObject<'a>,
        call: UpstreamCall,
    ) -> Option<RawObject<'a>> {
        let policy = self.ctx.policy();
        let build_scopes = || policy.scopes.build_set(&call.permit.caller().scopes);
        let removes_roots = capabilities.has_any_spelling(ROOTS)
            && !policy.can_send_roots(self.rules, &build_scopes());
        if removes_roots {
            capabilities.remove(ROOTS);
        }
        let mut extensions = capabilities.get_object_or_empty("extensions").unwrap_or_default();
        let removes_tasks = extensions.has_any_spelling(tasks::TASKS_EXTENSION)
            && !policy.can_start_task(self.rules, &build_scopes());
        if removes_tasks {
            extensions.remove(tasks::TASKS_EXTENSION);
            capabilities.set("extensions", &extensions);
        }
        (removes_roots || removes_tasks).then_some(capabilities)
    }
}

/// Returns a future that deletes the alias under `key`. If that fails, the alias expires.
pub fn delete_alias(client: UpstreamClient, key: AliasKey) -> impl Future<Output = ()> + use<> {
    let host = client.ctx().host.clone();
    async move {
        doorward_store::send_command(&*host, &DeleteAlias(key)).await.ok();
    }
}
