//! The built-in `docs` service, which searches and serves Markdown pages that are fixed at
//! deployment.

use crate::context::RequestContext;
use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::gateway::mcp::builtin::{ToolArguments, ToolError, ToolServer, define_read_only_tool};
use async_trait::async_trait;
use doorward_policy::door::Door;
use doorward_store::authorization::Caller;
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};
use std::cmp::Reverse;
use url::form_urlencoded::byte_serialize;

macro_rules! include_pages {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../../../docs/", $name, ".md")))),*] };
}

const MANUAL_PAGES: &[(&str, &str)] = &include_pages!("a2a" "architecture" "cli" "configuration" "console" "credentials" "doors" "embedding" "introspection" "leases" "limits" "mcp" "mcp-server" "security" "sign-in" "spin" "workspace");
const MAX_HITS: usize = 10;
const MAX_QUERY_CHARS: usize = 300;
const MAX_WORDS: usize = 20;
const SNIPPET_CHARS: usize = 300;

/// The name and the text of each page.
pub struct DocsServer<'a>(Vec<(&'a str, &'a str)>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Search")]
struct SearchArguments {
    /// Words to look for, in any case. The first 20 count, within 300 characters.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Read")]
struct ReadArguments {
    /// A page's name or URI, as `search` gives them.
    page: String,
}

impl<'a> DocsServer<'a> {
    /// Returns the pages that `door` configures, or Doorward's manual if it has none.
    pub fn from_door(door: &'a Door) -> Self {
        Self(if door.pages.is_empty() {
            MANUAL_PAGES.into()
        } else {
            door.pages.iter().map(|(name, text)| (&**name, &**text)).collect()
        })
    }

    fn find_page(&self, name_or_uri: &str) -> Option<(&'a str, &'a str)> {
        let name_or_uri = name_or_uri.trim();
        self.0.iter().copied().find(|(name, _)| {
            format_page_uri(name) == name_or_uri
                || name.eq_ignore_ascii_case(name_or_uri.trim_end_matches(".md"))
        })
    }

    /// Ranks sections by the number of distinct words that match, then by matches in the heading,
    /// then by the total match count.
    fn search_pages(&self, query: &str) -> Value {
        let query = format!("{query:.MAX_QUERY_CHARS$}").to_lowercase();
        let words: Vec<&str> = query
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .take(MAX_WORDS)
            .collect();
        let count_matched_words =
            |text: &str| words.iter().filter(|word| text.contains(*word)).count();
        let mut hits = Vec::new();
        for (name, section) in self
            .0
            .iter()
            .flat_map(|(name, text)| text.split("\n##").map(move |section| (name, section)))
        {
            let lowercase_section = section.to_lowercase();
            let match_count: usize =
                words.iter().map(|word| lowercase_section.matches(word).count()).sum();
            hits.extend((match_count > 0).then(|| {
                (
                    Reverse((
                        count_matched_words(&lowercase_section),
                        count_matched_words(get_title(&lowercase_section)),
                        match_count,
                    )),
                    name,
                    section,
                )
            }));
        }
        hits.sort_by_key(|(rank, ..)| *rank);
        let format_hit = |(_, name, section): &(_, &&str, &str)| {
            let best_paragraph = section
                .split("\n\n")
                .skip(1)
                .min_by_key(|paragraph| Reverse(count_matched_words(&paragraph.to_lowercase())))
                .unwrap_or(section);
            json!({ "page": name, "uri": format_page_uri(name), "section": get_title(section), "snippet": format!("{best_paragraph:.SNIPPET_CHARS$}") })
        };
        json!({ "results": Vec::from_iter(hits.iter().take(MAX_HITS).map(format_hit)) })
    }

    fn read_page(&self, page: &str) -> Result<Value, String> {
        let list_names = || self.0.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let (name, text) = self
            .find_page(page)
            .ok_or_else(|| format!("Page not found. The pages are: {}.", list_names()))?;
        Ok(
            json!({ "page": name, "uri": format_page_uri(name), "title": get_title(text), "text": text }),
        )
    }
}

#[async_trait(?Send)]
impl ToolServer for DocsServer<'_> {
    fn get_instructions(&self) -> &'static str {
        "Search the documentation, then read a page. Each page is also a resource."
    }

    fn list_tools(&self) -> Vec<Value> {
        vec![
            define_read_only_tool(
                "search",
                "Search the documentation",
                "Finds the ten sections that best match some words.",
                schema_for!(SearchArguments).into(),
            ),
            define_read_only_tool(
                "read",
                "Read a page",
                "Gives one page of the documentation, as Markdown.",
                schema_for!(ReadArguments).into(),
            ),
        ]
    }

    async fn call_tool(
        &self,
        _: &RequestContext,
        tool: &str,
        arguments: &ToolArguments,
        _: Option<&Caller>,
    ) -> Result<Value, ToolError> {
        match tool {
            "search" => Ok(self.search_pages(&arguments.deserialize::<SearchArguments>()?.query)),
            "read" => Ok(self.read_page(&arguments.deserialize::<ReadArguments>()?.page)?),
            _ => Err(ToolError::UnknownTool),
        }
    }

    fn handle_resource_method(
        &self,
        method: &str,
        params: &RawObject,
    ) -> Option<Result<Value, GatewayError>> {
        let describe_resource = |(name, text): &(&str, &str)| json!({ "uri": format_page_uri(name), "name": name, "title": get_title(text), "mimeType": "text/markdown", "size": text.len() });
        let read_resource = || {
            let page = self.find_page(&params.get_string("uri")?.unwrap_or_default());
            let (name, text) =
                page.ok_or_else(|| RpcError::invalid_params("resource not found"))?;
            Ok(
                json!({ "contents": [{ "uri": format_page_uri(name), "mimeType": "text/markdown", "text": text }] }),
            )
        };
        match method {
            "resources/list" => Some(Ok(
                json!({ "resources": Vec::from_iter(self.0.iter().map(describe_resource)) }),
            )),
            "resources/templates/list" => Some(Ok(json!({ "resourceTemplates": [] }))),
            "resources/read" => Some(read_resource()),
            _ => None,
        }
    }
}

fn format_page_uri(name: &str) -> String {
    format!("docs://pages/{}", String::from_iter(byte_serialize(name.as_bytes())))
}

fn get_title(text: &str) -> &str {
    text.trim_start().lines().next().unwrap_or_default().trim_start_matches('#').trim()
}
