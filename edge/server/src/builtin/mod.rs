//! The services that a door can serve in place of an upstream, selected by its `builtin` key.

mod docs;
mod policy_eval;
mod setup;
mod workspace;

use crate::context::RequestContext;
use crate::error::HttpError;
use crate::gateway::BuiltinServices;
use crate::gateway::a2a::Agent;
use crate::gateway::a2a::card::{self, AgentCard};
use crate::gateway::mcp::builtin::ToolServer;
use crate::settings::Settings;
use doorward_policy::door::{Builtin, Door, Target};

/// Every built-in service.
pub struct Builtins;

impl BuiltinServices for Builtins {
    fn create_tool_server<'a>(
        &self,
        settings: &'a Settings,
        door: &'a Door,
    ) -> Box<dyn ToolServer + 'a> {
        match door.target {
            Target::Builtin(Builtin::Docs) => Box::new(docs::DocsServer::from_door(door)),
            Target::Builtin(Builtin::Workspace) => {
                Box::new(workspace::WorkspaceServer(&settings.asset_types))
            }
            _ => Box::new(setup::SetupServer),
        }
    }

    fn get_agent(&self) -> &dyn Agent {
        &policy_eval::PolicyEvalAgent
    }
}

/// Handles the well-known path of the agent card at the origin's root.
pub async fn get_default_card(ctx: &RequestContext, (): ()) -> Result<AgentCard, HttpError> {
    card::load_default_card(ctx, &Builtins).await
}
