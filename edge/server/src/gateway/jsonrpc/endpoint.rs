//! Resolves the URL of a JSON-RPC upstream. Frameworks such as Starlette redirect `/mcp` to
//! `/mcp/`, or the reverse. Only that redirect is followed, because it sends the door's secrets to
//! the same service.

use crate::Response;
use crate::error::{ErrorCode, HttpError};
use crate::gateway::upstream::UpstreamClient;
use http::header::LOCATION;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use url::{Position, Url};

/// A server sends these redirects before it processes a request, so the request may be repeated.
const FOLLOWED_STATUSES: [StatusCode; 3] =
    [StatusCode::MOVED_PERMANENTLY, StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];

/// The URLs that upstreams have redirected to, keyed by the door's path.
#[derive(Default)]
pub struct RedirectedEndpoints(RefCell<BTreeMap<String, Url>>);

impl<'a> UpstreamClient<'a> {
    /// Returns the cached redirect target of the door's upstream, or else its configured URL.
    pub(super) fn get_endpoint(self) -> Cow<'a, Url> {
        let redirected = self.ctx().state.get::<RedirectedEndpoints>().0.borrow();
        redirected
            .get(&self.door().path)
            .cloned()
            .map_or(Cow::Borrowed(&self.upstream().url), Cow::Owned)
    }

    /// Returns whether `response` is a redirect that only adds or removes a trailing slash, and if
    /// so caches its target as the endpoint. The configured scheme and port are kept, because a
    /// server behind a proxy reports the wrong ones.
    pub(super) fn follow_slash_redirect(self, response: &Response) -> bool {
        if !FOLLOWED_STATUSES.contains(&response.status()) {
            return false;
        }
        let configured = &self.upstream().url;
        let is_same_endpoint = |target: &Url| {
            target.host() == configured.host()
                && target.path().trim_end_matches('/') == configured.path().trim_end_matches('/')
        };
        let Some(target) = self.read_location(response.headers()).filter(is_same_endpoint) else {
            return false;
        };
        let mut endpoint = configured.clone();
        endpoint.set_path(target.path());
        self.ctx()
            .state
            .get::<RedirectedEndpoints>()
            .0
            .borrow_mut()
            .insert(self.door().path.clone(), endpoint);
        true
    }

    /// Returns the 502 for any other redirect. The log has the target without its user information
    /// and query, which could contain a secret.
    pub(super) fn create_redirect_error(self, head: &Parts) -> HttpError {
        let target = self.read_location(&head.headers).map_or("no valid Location".into(), |url| {
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
        });
        let status = head.status;
        let detail = format!(
            "returned {status} with {target}; redirects are not followed, so set upstream to the final URL"
        );
        self.create_error(ErrorCode::BadGateway, &format!("returned {status}"), detail)
    }

    fn read_location(self, headers: &HeaderMap) -> Option<Url> {
        self.upstream().url.join(headers.get(LOCATION)?.to_str().ok()?).ok()
    }
}
