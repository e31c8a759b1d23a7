//! Every rule of Doorward, as pure functions.
//!
//! The crate has no I/O, clock, randomness or global state: time and entropy are arguments, and the
//! caller owns storage. Every denial has a reason, and unknown or malformed input is denied.
//!
//! [`Policy::from_toml`] compiles a configuration, and [`Policy::authorize`] decides each call. A
//! credential starts as a request that [`approval`] limits to its approver's role, and reaches the
//! agent through a [`pending_authorization`] or an [`authorization_code`].
//!
//! | Topic | Modules |
//! |---|---|
//! | Configuration | [`config`], [`reserved_paths`] |
//! | Domain model | [`credential`], [`id`], [`project`], [`repository_link`], [`resource`], [`role`], [`scope`] |
//! | Authorizing a call | [`access`], [`budget`], [`door`], [`lease`], [`policy_test`], [`test_case`](mod@test_case), [`workspace`] |
//! | Issuing a credential | [`api_key`], [`approval`], [`assertion`], [`authorization_code`], [`client`], [`client_cache`], [`consent`], [`pending_authorization`], [`pkce`], [`redirect`], [`user_code`] |
//! | Users and organizations | `id_token`, [`identity`], [`membership`], [`oauth_client`], [`return_path`], [`sign_in`] |
//! | Formats and values | [`email`], [`jose`], [`label`], [`network`], [`origin`], [`strict_de`], [`time`] |
//!
//! The `id-token` feature enables `id_token`, with the signature algorithms that it needs.
//!
//! Types that are stored, or that the embeddable module accepts or returns, name each field and
//! variant with `#[serde(rename)]`. Those strings are a public format, and the Rust names are not.
//!
//! # Example
//!
//! A credential keeps a scope only while its approver's role has it.
//!
//! ```
//! use doorward_policy::access::{AccessError, AccessQuery, CredentialView};
//! use doorward_policy::approval::Consent;
//! use doorward_policy::credential::{CredentialKind, Membership};
//! use doorward_policy::id::{MembershipId, OrganizationId, UserId};
//! use doorward_policy::{Policy, Timestamp};
//!
//! let policy = Policy::from_toml(
//!     r#"
//!     scopes."notes:write" = { description = "Edit notes" }
//!     roles.viewer = {}
//!     roles.owner = { extends = "viewer", scopes = ["notes:write"] }
//!     "#,
//! )?;
//! let now = Timestamp::from_seconds(1_800_000_000);
//! let mut membership = Membership { id: MembershipId::new("mem_1"), role: "owner".into() };
//!
//! // An agent requests a scope, and an owner approves it.
//! let request = policy.parse_access_request(CredentialKind::OauthClient, ["notes:write"])?;
//! let consent = Consent {
//!     approver: UserId::new("user_1"),
//!     membership: membership.clone(),
//!     organization: OrganizationId::new("org_1"),
//!     project: None,
//!     accept_partial: false,
//! };
//! let grant = policy.approve_request(&request, consent)?;
//! let credential = policy.issue_credential(grant, Some(&membership), now)?;
//!
//! // The agent's call is allowed.
//! let query = AccessQuery { scope: Some("notes:write".into()), ..AccessQuery::default() };
//! let view = CredentialView::new(&policy, &credential, Some(&membership));
//! assert_eq!(policy.authorize(&view, &query.as_query_ref(), now)?.project, "default");
//!
//! // After the approver's demotion, the same call is denied.
//! membership.role = "viewer".into();
//! let view = CredentialView::new(&policy, &credential, Some(&membership));
//! let result = policy.authorize(&view, &query.as_query_ref(), now);
//! assert_eq!(result.err(), Some(AccessError::AboveRole));
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

#![cfg_attr(not(feature = "mutants"), no_std)]
#![warn(missing_docs)]

extern crate alloc;

// Configuration
pub mod config;
pub mod reserved_paths;

// Domain model
pub mod credential;
pub mod id;
pub mod project;
pub mod repository_link;
pub mod resource;
pub mod role;
pub mod scope;

// Authorizing a call
pub mod access;
pub mod budget;
pub mod door;
pub mod lease;
pub mod policy_test;
pub mod test_case;
pub mod workspace;

// Issuing a credential
pub mod api_key;
pub mod approval;
pub mod assertion;
pub mod authorization_code;
pub mod client;
pub mod client_cache;
pub mod consent;
pub mod pending_authorization;
pub mod pkce;
pub mod redirect;
pub mod user_code;

// Users and organizations
#[cfg(feature = "id-token")]
pub mod id_token;
pub mod identity;
pub mod membership;
pub mod oauth_client;
pub mod return_path;
pub mod sign_in;

// Formats and values
pub mod email;
pub mod jose;
pub mod label;
pub mod network;
pub mod origin;
pub mod strict_de;
pub mod time;

// Internal collections
mod name_index;
mod table;

pub use config::{ConfigError, Policy};
pub use time::Timestamp;
