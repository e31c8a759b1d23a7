//! The web console, where users manage their organizations. Every change requires a browser session
//! and a CSRF token of that session.

mod account;
mod audit;
mod audit_export;
mod context;
mod created_key;
mod credential_table;
mod form;
mod home;
mod invitations;
mod join;
mod keys;
mod layout;
mod members;
mod new_key;
mod new_organization;
mod notice;
mod pagination;
mod projects;
mod settings;
mod table;
mod text;
mod usage_chart;
pub mod workspace;

use crate::http::error_response::ErrorFormat::Page;
use crate::http::router::Route;
use crate::paths;

macro_rules! organization_path {
    ($subpath:literal) => {
        concat!("/console/{organization}", $subpath)
    };
}

/// Returns the console's routes, which all render their errors as HTML.
pub fn list_routes() -> Vec<Route> {
    vec![
        Route::get("/", Page, home::show_front_page),
        Route::get(paths::CONSOLE, Page, home::list_organizations),
        Route::get(paths::ACCOUNT, Page, account::show_account),
        Route::post(paths::ACCOUNT, Page, account::end_sessions),
        Route::get(paths::NEW_ORGANIZATION, Page, new_organization::show_organization_form),
        Route::post(paths::NEW_ORGANIZATION, Page, new_organization::create_organization),
        Route::get(organization_path!(""), Page, projects::list_projects),
        Route::post(organization_path!(""), Page, projects::create_project),
        Route::get(organization_path!("/projects/{project}"), Page, projects::show_project),
        Route::post(organization_path!("/projects/{project}"), Page, projects::rename_project),
        Route::get(
            organization_path!("/projects/{project}/delete"),
            Page,
            projects::confirm_deletion,
        ),
        Route::post(
            organization_path!("/projects/{project}/delete"),
            Page,
            projects::delete_project,
        ),
        Route::get(organization_path!("/members"), Page, members::list_members),
        Route::post(organization_path!("/members/{person}/role"), Page, members::change_role),
        Route::get(organization_path!("/members/{person}/remove"), Page, members::confirm_removal),
        Route::post(organization_path!("/members/{person}/remove"), Page, members::remove_member),
        Route::get(organization_path!("/invitations"), Page, invitations::list_invitations),
        Route::post(organization_path!("/invitations"), Page, invitations::create_invitation),
        Route::post(
            organization_path!("/invitations/withdraw"),
            Page,
            invitations::withdraw_invitation,
        ),
        Route::get(organization_path!("/join"), Page, join::show_invitation),
        Route::post(organization_path!("/join"), Page, join::respond_to_invitation),
        Route::get(organization_path!("/keys"), Page, keys::list_credentials),
        Route::post(organization_path!("/keys/{credential}/revoke"), Page, keys::revoke_credential),
        Route::get(organization_path!("/keys/new"), Page, new_key::show_key_form),
        Route::post(organization_path!("/keys/new"), Page, new_key::create_key),
        Route::get(organization_path!("/audit"), Page, audit::list_events),
        Route::get(organization_path!("/audit.csv"), Page, audit_export::export_csv),
        Route::get(organization_path!("/audit.jsonl"), Page, audit_export::export_json_lines),
        Route::get(organization_path!("/settings"), Page, settings::show_settings),
        Route::post(organization_path!("/settings"), Page, settings::rename_organization),
    ]
}
