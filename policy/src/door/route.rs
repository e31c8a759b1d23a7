//! Parses the routes of an HTTP door, and matches requests against them.

use super::path::{ParsedPath, PathError};
use super::{Rule, fold_case, is_ignorable_suffix};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

/// Frameworks serve `/budget.json`, `/budget.xml` and `/budget` from one handler.
const DATA_FORMAT_SUFFIXES: [&str; 3] = ["json", "xml", "csv"];

pub(crate) const UNCHECKED_TENANT: &str =
    "only {project} and {organization} are checked against the credential";

/// A method and a path pattern, as in `POST /projects/{project}/traces`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The HTTP method, in upper case.
    pub method: &'static str,
    /// The segments of the pattern, relative to the door's path.
    pub segments: Vec<Segment>,
    /// Whether the pattern ends in a slash.
    pub trailing_slash: bool,
    /// The route's key in the configuration, for errors.
    pub(crate) key: String,
}

/// One segment of a route's path pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Matches exactly this text.
    Literal(String),
    /// `{name}` matches any one segment.
    Parameter(String),
    /// `{*name}` matches all remaining segments, of which there must be at least one.
    CatchAll(String),
}

/// The routes of a door, most specific first. A route that denies has no rule.
#[derive(Clone, Debug, Default)]
pub struct Routes(Vec<(Route, Option<Rule>)>);

/// The route that a request matched, and the values that it captured.
#[derive(Debug, PartialEq, Eq)]
pub struct RouteMatch<'a> {
    /// The pattern that matched.
    pub route: &'a Route,
    /// The route's scope and cost.
    pub rule: &'a Rule,
    /// The path to forward. Literal segments are copied from the route, so that an upstream selects
    /// the same route whether or not it decodes the path first.
    pub path: String,
    /// The decoded value of `{organization}`, if the route has that parameter.
    pub organization: Option<String>,
    /// The decoded value of `{project}`, if the route has that parameter.
    pub project: Option<String>,
}

impl Route {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let (method, path) =
            text.trim().split_once(' ').ok_or("the route needs a method and a path")?;
        let method = METHODS.into_iter().find(|candidate| *candidate == method);
        let method = method.ok_or("the method must be GET, HEAD, POST, PUT, PATCH or DELETE")?;
        let path = Some(path.trim()).filter(|path| path.starts_with('/'));
        let path = ParsedPath::parse(path.ok_or("the path must start with a slash")?)
            .map_err(|_| "the path has a query, or an empty or unsafe segment")?;
        let mut segments: Vec<Segment> = Vec::new();
        for path_segment in &path.segments {
            let segment = Segment::parse(path_segment.raw)?;
            if matches!(segments.last(), Some(Segment::CatchAll(_))) {
                return Err("nothing may follow a {*name}");
            }
            if segment.get_parameter_name().is_some()
                && segments
                    .iter()
                    .any(|earlier| earlier.get_parameter_name() == segment.get_parameter_name())
            {
                return Err("two parameters have the same name");
            }
            segments.push(segment);
        }
        Ok(Self { method, segments, trailing_slash: path.trailing_slash, key: text.into() })
    }

    /// Routes with equal keys match the same requests. A more specific route sorts first.
    fn get_sort_key(&self) -> (&str, Vec<(u8, String)>) {
        let literals = self.segments.iter().map(|segment| match segment {
            Segment::Literal(text) => text.to_ascii_lowercase(),
            Segment::Parameter(_) | Segment::CatchAll(_) => String::new(),
        });
        (self.method, self.list_ranks().zip(literals).collect())
    }

    /// Of two routes that match one path, the one with the lesser ranks is more specific.
    fn list_ranks(&self) -> impl Iterator<Item = u8> {
        self.segments.iter().map(|segment| match segment {
            Segment::Literal(_) => 0,
            Segment::Parameter(_) => 1,
            Segment::CatchAll(_) => 2,
        })
    }

    /// Returns whether this route checks a `{project}` or an `{organization}` that `other` does
    /// not.
    fn checks_more_than(&self, other: &Self) -> bool {
        self.segments.iter().enumerate().any(|(index, segment)| {
            matches!(segment.get_parameter_name(), Some("project" | "organization"))
                && other.segments.get(index) != Some(segment)
        })
    }

    /// Returns the last segment without its suffix, if that is one of [`DATA_FORMAT_SUFFIXES`].
    fn get_format_stem(&self) -> Option<&str> {
        let Some(Segment::Literal(text)) = self.segments.last() else { return None };
        let (stem, suffix) = text.rsplit_once('.').filter(|(stem, _)| !stem.is_empty())?;
        DATA_FORMAT_SUFFIXES
            .iter()
            .any(|format| suffix.eq_ignore_ascii_case(format))
            .then_some(stem)
    }

    /// Returns a path that matches this route, with `extra_count` more segments for a `{*name}`. A
    /// placeholder becomes `%7B%7D`, which no literal segment and no door's path can equal.
    fn make_sample_path(&self, extra_count: usize) -> String {
        const WILDCARD: &str = "/%7B%7D";
        let mut path = String::new();
        for segment in &self.segments {
            match segment {
                Segment::Literal(text) => path += &format!("/{text}"),
                Segment::Parameter(_) => path += WILDCARD,
                Segment::CatchAll(_) => path += &WILDCARD.repeat(1 + extra_count),
            }
        }
        path + if self.trailing_slash { "/" } else { "" }
    }

    fn has_catch_all(&self) -> bool {
        matches!(self.segments.last(), Some(Segment::CatchAll(_)))
    }

    /// Returns whether a server that normalizes paths would match `path` to this route. It ignores
    /// case and a trailing slash, and lets `{*name}` match nothing. With `ignores_suffix` it also
    /// drops what [`is_ignorable_suffix`] accepts, and the route's own data format suffix.
    fn matches_normalized(&self, path: &ParsedPath, ignores_suffix: bool) -> bool {
        let (expected, actual) = (self.segments.len(), path.segments.len());
        let matches_literal = |text: &str, path_segment: &str, is_last: bool| {
            let mut characters = fold_case(path_segment);
            fold_case(text).all(|character| characters.next() == Some(character))
                && match ignores_suffix {
                    true => is_ignorable_suffix(characters, is_last),
                    false => characters.next().is_none(),
                }
        };
        let mut pairs = self.segments.iter().zip(&path.segments).enumerate();
        (actual == expected || (actual + 1 >= expected && self.has_catch_all()))
            && pairs.all(|(index, (segment, path_segment))| match segment {
                Segment::Literal(text) => {
                    let stem =
                        (ignores_suffix && index + 1 == expected).then(|| self.get_format_stem());
                    stem.flatten().into_iter().chain([text.as_str()]).any(|text| {
                        matches_literal(text, &path_segment.decoded, index + 1 == actual)
                    })
                }
                Segment::Parameter(_) | Segment::CatchAll(_) => true,
            })
    }

    /// Captures the parameters of a `path` that [`Self::matches_normalized`] accepts. Returns
    /// `None` unless it also matches without normalization.
    fn match_exactly<'a>(&'a self, path: &ParsedPath, rule: &'a Rule) -> Option<RouteMatch<'a>> {
        let mut route_match = RouteMatch {
            route: self,
            rule,
            path: String::new(),
            organization: None,
            project: None,
        };
        for (index, path_segment) in path.segments.iter().enumerate() {
            let mut forwarded_text = path_segment.raw;
            match self.segments.get(index) {
                Some(Segment::Literal(text)) if *text != path_segment.decoded => return None,
                Some(Segment::Literal(text)) => forwarded_text = text,
                Some(Segment::Parameter(name)) if name == "project" => {
                    route_match.project = Some((*path_segment.decoded).into())
                }
                Some(Segment::Parameter(name)) if name == "organization" => {
                    route_match.organization = Some((*path_segment.decoded).into());
                }
                _ => {}
            }
            route_match.path.extend(["/", forwarded_text]);
        }
        route_match.path.extend(path.trailing_slash.then_some('/'));
        let is_trailing_slash_match =
            path.trailing_slash == self.trailing_slash || self.has_catch_all();
        (is_trailing_slash_match && path.segments.len() >= self.segments.len())
            .then_some(route_match)
    }
}

impl Segment {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let has_only_characters = |text: &str, extra: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let Some(name) = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) else {
            let is_literal = has_only_characters(text, "-._~:@$,=+!'()") && !text.starts_with(':');
            return is_literal
                .then(|| Self::Literal(text.into()))
                .ok_or("a segment is plain ASCII text, {name} or {*name}");
        };
        match name.strip_prefix('*') {
            None if matches!(name, "project" | "organization") => Ok(Self::Parameter(name.into())),
            _ if is_tenant_parameter(name) => Err(UNCHECKED_TENANT),
            Some(name) if has_only_characters(name, "_-") => Ok(Self::CatchAll(name.into())),
            None if has_only_characters(name, "_-") => Ok(Self::Parameter(name.into())),
            _ => Err("a parameter name may contain only letters, digits, _ and -"),
        }
    }

    /// Returns the name of a parameter, or `None` for a literal.
    pub fn get_parameter_name(&self) -> Option<&str> {
        match self {
            Self::Literal(_) => None,
            Self::Parameter(name) | Self::CatchAll(name) => Some(name),
        }
    }
}

/// Returns whether the parameter `name`, such as `org_id`, suggests a tenant check that it would
/// not get.
fn is_tenant_parameter(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['*', '_', '-'], "");
    let stem =
        ["id", "uuid", "name", "slug", "key"].iter().find_map(|suffix| name.strip_suffix(suffix));
    matches!(stem.unwrap_or(&name), "project" | "proj" | "organization" | "organisation" | "org")
}

impl Routes {
    /// Adds `route`. Returns false if an existing route matches the same requests.
    pub(crate) fn insert(&mut self, route: Route, rule: Option<Rule>) -> bool {
        let sort_key = route.get_sort_key();
        let search_result =
            self.0.binary_search_by(|(other, _)| other.get_sort_key().cmp(&sort_key));
        search_result.map_err(|index| self.0.insert(index, (route, rule))).is_err()
    }

    /// Returns the routes that do not deny, with their rules.
    pub fn list_allowed_routes(&self) -> impl Iterator<Item = (&Route, &Rule)> {
        self.0.iter().filter_map(|(route, rule)| Some((route, rule.as_ref()?)))
    }

    /// Returns every route with its rule, which is `None` if it denies.
    pub fn list_rules(&self) -> impl Iterator<Item = (&Route, Option<&Rule>)> {
        self.0.iter().map(|(route, rule)| (route, rule.as_ref()))
    }

    /// Returns whether any route has `text` as a literal segment.
    pub(super) fn has_literal(&self, text: &str) -> bool {
        let mut segments = self.0.iter().flat_map(|(route, _)| &route.segments);
        segments.any(|segment| matches!(segment, Segment::Literal(literal) if literal == text))
    }

    /// Returns sample paths that `route` decides. There are none if more specific routes take every
    /// path that it matches.
    pub(crate) fn list_sample_paths(
        &self,
        route: &Route,
        is_denied: bool,
    ) -> impl Iterator<Item = String> {
        // A more specific route can take all the paths only of a `{*name}` or a HEAD route.
        let can_be_shadowed = route.has_catch_all() || route.method == "HEAD";
        let depths = self.0.iter().map(|(other, _)| other.segments.len());
        let max_extra_count = if route.has_catch_all() { depths.max().unwrap_or(0) } else { 0 };
        let is_decided = move |path: &String| {
            let best = ParsedPath::parse(path)
                .ok()
                .and_then(|path| self.find_best_match(route.method, &path));
            best.is_some_and(|(best, _)| best == route)
                && (is_denied || matches!(self.find_route(route.method, path), Ok(Some(_))))
        };
        let paths = (0..=max_extra_count).map(|extra_count| route.make_sample_path(extra_count));
        paths.filter(move |path| !can_be_shadowed || is_decided(path))
    }

    fn find_best_match(&self, method: &str, path: &ParsedPath) -> Option<&(Route, Option<Rule>)> {
        self.0
            .iter()
            .find(|(route, _)| route.method == method && route.matches_normalized(path, false))
    }

    /// Returns the route that allows a request. `path` is relative to the door. At each segment, a
    /// literal takes precedence over `{name}`, and that over `{*name}`.
    ///
    /// A path that matches a specific route only after normalization matches nothing. If it fell
    /// through to a wider route, an upstream that normalizes paths would serve the specific route
    /// under the wider route's scope.
    pub fn find_route(
        &self,
        method: &str,
        path: &str,
    ) -> Result<Option<RouteMatch<'_>>, PathError> {
        let path = ParsedPath::parse(path)?;
        let Some((route, Some(rule))) = self.find_best_match(method, &path) else {
            return Ok(None);
        };
        let is_narrower = |other: &Route| other.list_ranks().lt(route.list_ranks());
        // Servers handle HEAD with their GET handler.
        if method == "HEAD"
            && self.find_best_match("GET", &path).is_some_and(|(get, _)| is_narrower(get))
        {
            return Ok(None);
        }
        let has_dot = path.segments.iter().any(|path_segment| path_segment.decoded.contains('.'));
        let is_missed_by_suffix = |(other, other_rule): &(Route, Option<Rule>)| {
            (has_dot || other.get_format_stem().is_some())
                && (other.method == method || (method, other.method) == ("HEAD", "GET"))
                && (other_rule.as_ref() != Some(rule) || other.checks_more_than(route))
                && is_narrower(other)
                && other.matches_normalized(&path, true)
        };
        if self.0.iter().any(is_missed_by_suffix) {
            return Ok(None);
        }
        Ok(route.match_exactly(&path, rule))
    }
}

impl core::fmt::Display for Route {
    /// Writes the path pattern, without the method.
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        for segment in &self.segments {
            match segment {
                Segment::Literal(text) => write!(f, "/{text}")?,
                Segment::Parameter(name) => write!(f, "/{{{name}}}")?,
                Segment::CatchAll(name) => write!(f, "/{{*{name}}}")?,
            }
        }
        f.write_str(if self.trailing_slash { "/" } else { "" })
    }
}
