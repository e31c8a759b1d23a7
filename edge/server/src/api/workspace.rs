//! The workspace's REST API. Each route is authorized and charged by the rule of the equivalent
//! tool at the workspace door.

use super::guard::{RouteAccess, RouteRule, guard};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::error::ErrorCode::{Conflict, NotFound};
use crate::error::HttpError;
use crate::http::buffer::{Buffer, Reserved};
use crate::http::error_response::ErrorFormat::Api;
use crate::http::extract::{self, FromRequest, JSON, Json, Query, RequestSpec, invalid_request};
use crate::http::router::Route;
use crate::memory::Reservation;
use crate::workspace::tools::{self, WithNotice, WithReviewUrl, WorkspaceTools};
use doorward_workspace::asset::{Asset, AssetList, ListAssets, ReadAsset, ReadAssetOptions};
use doorward_workspace::change::{ChangeList, ChangesQuery};
use doorward_workspace::limits::MAX_REQUEST_BYTES;
use doorward_workspace::search::{SearchAssets, SearchResults};
use doorward_workspace::stage::{StageInput, StageResult};
use doorward_workspace::transfer::{ExportAssets, ExportPart};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

macro_rules! workspace_path {
    ($subpath:literal) => {
        concat!("/api/projects/{project}/workspace", $subpath)
    };
}

/// Returns the REST routes, with their OpenAPI operations.
pub fn list_routes() -> Vec<Route> {
    vec![
        Route::get(workspace_path!("/search"), Api, guard(SearchAccess, search_assets))
            .with_operation("searchAssets", "Search a project's merged assets", &[NotFound]),
        Route::get(workspace_path!("/assets"), Api, guard(ListAccess, list_assets)).with_operation(
            "listAssets",
            "List a project's merged assets",
            &[NotFound],
        ),
        Route::get(workspace_path!("/assets/{asset_id}"), Api, guard(ReadAccess, read_asset))
            .with_operation("readAsset", "An asset's content, version and links", &[NotFound]),
        Route::get(workspace_path!("/changes"), Api, guard(ChangesAccess, list_changes))
            .with_operation(
                "listChanges",
                "The change requests that this credential opened",
                &[NotFound],
            ),
        Route::post(workspace_path!("/changes"), Api, guard(StageAccess, stage_change))
            .with_operation(
                "stageChange",
                "Propose operations, for a user to merge",
                &[NotFound, Conflict],
            ),
        Route::get(workspace_path!("/export"), Api, guard(ExportAccess, export_assets))
            .with_operation(
                "exportAssets",
                "One part of a release's assets and links",
                &[NotFound],
            ),
        Route::post(workspace_path!("/import"), Api, guard(StageAccess, import_assets))
            .with_operation(
                "importAssets",
                "Propose one part of an export, for a user to merge",
                &[NotFound, Conflict],
            ),
    ]
}

/// Defines types that each require a list of the workspace door's tools on the path's `{project}`.
macro_rules! define_tool_access {
    ($($name:ident $tools:expr;)*) => {$(
        struct $name;

        impl RouteAccess for $name {
            const RULE: RouteRule = RouteRule::WorkspaceTools(&$tools);
        }
    )*};
}

define_tool_access! {
    SearchAccess ["search"];
    ListAccess ["list"];
    ReadAccess ["read"];
    ExportAccess ["list", "read"];
    ChangesAccess ["changes"];
    StageAccess ["stage"];
}

/// A JSON body with the size limit of a message to the workspace door.
struct LargeJson<T> {
    value: T,
    /// Reserves memory for the command that sends `value` to its partition.
    _memory: Reservation,
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for LargeJson<T> {
    const REQUEST_SPEC: RequestSpec = RequestSpec::with_body::<T>(JSON);

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let Buffer { bytes, memory } = extract::read_body(ctx, JSON, MAX_REQUEST_BYTES).await?;
        let fields = extract::parse_json_object(&bytes).map_err(invalid_request)?;
        Ok(Self {
            value: tools::parse_arguments(fields).map_err(invalid_request)?,
            _memory: memory,
        })
    }
}

type DataResult<T> = Result<Json<WithNotice<T>>, HttpError>;

async fn search_assets(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<SearchAssets>,
) -> DataResult<SearchResults> {
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).search_assets(query).await?))
}

async fn list_assets(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<ListAssets>,
) -> DataResult<AssetList> {
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).list_assets(query).await?))
}

async fn read_asset(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<ReadAssetOptions>,
) -> DataResult<Asset> {
    let ReadAssetOptions { version, cursor } = query;
    let request =
        ReadAsset { asset_id: ctx.get_path_parameter("asset_id").into(), version, cursor };
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).read_asset(request).await?))
}

async fn list_changes(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<ChangesQuery>,
) -> DataResult<WithReviewUrl<ChangeList>> {
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).list_changes(query).await?))
}

async fn stage_change(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    body: LargeJson<StageInput>,
) -> DataResult<WithReviewUrl<StageResult>> {
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).stage_change(body.value).await?))
}

async fn export_assets(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<ExportAssets>,
) -> Result<Reserved<Json<ExportPart>>, HttpError> {
    // An export part is never larger than the request that imports it.
    let mut memory = ctx.create_response_reservation();
    memory.reserve_exact(MAX_REQUEST_BYTES).await?;
    Ok(Reserved(
        Json(WorkspaceTools::new(ctx, permit.caller()).export_assets(query).await?),
        memory,
    ))
}

async fn import_assets(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    body: LargeJson<ExportPart>,
) -> DataResult<WithReviewUrl<StageResult>> {
    Ok(Json(WorkspaceTools::new(ctx, permit.caller()).import_assets(body.value).await?))
}
