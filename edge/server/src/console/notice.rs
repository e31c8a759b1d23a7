//! The confirmation that a page shows after a form's redirect. It is passed in the query string.

use super::context::ConsoleContext;
use crate::Response;
use crate::context::RequestContext;
use crate::html::page;
use crate::http::response;
use url::form_urlencoded;

impl ConsoleContext {
    /// Redirects to `subpath`, whose page then shows `notice`. A MAC binds `notice` to the session,
    /// so that a link from another site cannot inject text.
    pub fn redirect_with_notice(
        &self,
        ctx: &RequestContext,
        subpath: &str,
        notice: &str,
    ) -> Response {
        let mac = self.session_user.create_csrf_token(ctx, &format_mac_subject(notice));
        let link = page::build_link(&self.build_path(subpath), [("done", notice), ("tag", &mac)]);
        response::create_redirect(&ctx.settings.build_url(&link))
    }

    /// Returns the notice in the query string, if its MAC is valid for this session.
    pub(super) fn read_notice(&self, ctx: &RequestContext) -> Option<String> {
        let find_field = |expected_name| {
            form_urlencoded::parse(ctx.request.get_query().as_bytes())
                .find(|(name, _)| name == expected_name)
        };
        let ((_, notice), (_, mac)) = find_field("done").zip(find_field("tag"))?;
        self.session_user
            .verify_csrf_token(ctx, &format_mac_subject(&notice), &mac)
            .then(|| notice.into())
    }
}

fn format_mac_subject(notice: &str) -> String {
    format!("notice {notice}")
}
