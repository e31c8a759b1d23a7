//! The API that the `doorward` command uses for repository links and policy tests.

mod access;
pub mod link;
mod policy_tests;

use super::guard::guard;
use crate::error::ErrorCode::{Conflict, NotFound};
use crate::http::error_response::ErrorFormat::Api;
use crate::http::router::Route;
use access::{LinkReadAccess, LinkWriteAccess, PolicyTestAccess};
use doorward_policy::policy_test::POLICY_TEST_PATH;

/// Returns the routes of both features.
pub fn list_routes() -> Vec<Route> {
    vec![
        Route::get(link::LINK_PATH, Api, guard(LinkReadAccess, link::handle_find_link))
            .with_operation(
                "findLink",
                "Get a repository's link to a project, and its pinned commit",
                &[NotFound],
            ),
        Route::post(link::LINK_PATH, Api, guard(LinkWriteAccess, link::handle_pin_link))
            .with_operation(
                "pinLink",
                "Link a repository to a project and pin it to a commit (requires a cli_session)",
                &[NotFound, Conflict],
            ),
        Route::delete(link::LINK_PATH, Api, guard(LinkWriteAccess, link::handle_remove_link))
            .with_operation(
                "removeLink",
                "Remove a repository's link (requires a cli_session)",
                &[NotFound],
            ),
        Route::post(
            POLICY_TEST_PATH,
            Api,
            guard(PolicyTestAccess, policy_tests::handle_policy_tests),
        )
        .with_operation(
            "judgeCases",
            "Evaluate whether a role and grant would allow each call, without making the calls",
            &[],
        ),
    ]
}
