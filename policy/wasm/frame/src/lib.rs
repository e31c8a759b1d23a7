//! The binary fast path of `check`, for which JSON would cost many times more than the decision.
//! policy/js/src/frame.ts is the encoder. This is a separate crate so that it alone is optimized
//! for speed instead of size.
//!
//! A frame is a sequence of strings. Each is one byte with its length plus one, or zero for null,
//! followed by its characters. An invalid frame returns `None`, and the caller repeats the request
//! as JSON to get the error.

#![no_std]

extern crate alloc;

use alloc::rc::Rc;
use doorward_policy::access::{
    AccessError, AccessQueryRef, CredentialView, Endpoint, GrantedScopes, PreparedCredential,
};
use doorward_policy::credential::CredentialKind;
use doorward_policy::resource::Resource;
use doorward_policy::strict_de::MAX_INTEGER;
use doorward_policy::{Policy, Timestamp};

/// A prepared credential that shares ownership of its policy.
pub type SharedPreparedCredential = PreparedCredential<Rc<Policy>>;
/// The decision for a valid frame.
pub type CheckResult = Result<(), AccessError>;

/// Authorizes a call. `frame` contains the query, the approver's membership, and the grant with its
/// scopes last.
pub fn check_frame(
    policy: &Policy,
    frame: &[u8],
    expires_at: f64,
    revoked: bool,
    now: f64,
) -> Option<CheckResult> {
    let mut frame = FrameReader::new(frame)?;
    let query = frame.read_query()?;
    let approver = match frame.read_optional_string()? {
        Some(id) => Some((id, frame.read_string()?)),
        None => None,
    };
    let kind = frame.read_string()?;
    let audience = frame.read_audience()?;
    let view = CredentialView {
        kind: CredentialKind::ALL.into_iter().find(|candidate| candidate.as_str() == kind)?,
        audience: audience.as_ref(),
        organization: frame.read_string()?,
        project: frame.read_optional_string()?,
        approver_role: policy.resolve_approver_role(frame.read_string()?, approver),
        granted_scopes: frame.into_string_list()?,
        expires_at: Timestamp::from_millis(to_safe_integer(expires_at)?),
        revoked,
    };
    let now = Timestamp::from_clock_millis(to_safe_integer(now)?)?;
    Some(policy.authorize(&view, &query, now).map(drop))
}

/// Authorizes a call of `prepared`. `frame` contains only the query.
pub fn check_prepared_frame(
    prepared: &SharedPreparedCredential,
    frame: &[u8],
    now: f64,
) -> Option<CheckResult> {
    let mut frame = FrameReader::new(frame)?;
    let (query, now) = (frame.read_query()?, Timestamp::from_clock_millis(to_safe_integer(now)?)?);
    frame
        .0
        .is_empty()
        .then(|| prepared.policy().authorize(&prepared.as_view(), &query, now).map(drop))
}

/// Converts `number` if it is an integer that JSON input would also accept.
#[inline]
pub fn to_safe_integer(number: f64) -> Option<u64> {
    let truncated = number as i64;
    (truncated as f64 == number && truncated as u64 <= MAX_INTEGER).then_some(truncated as u64)
}

/// The strings of a frame that have not been read yet.
#[derive(Clone, Copy)]
struct FrameReader<'a>(&'a str);

impl<'a> FrameReader<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        str::from_utf8(bytes).ok().map(Self)
    }

    #[inline(always)]
    fn read_optional_string(&mut self) -> Option<Option<&'a str>> {
        let size = usize::from(*self.0.as_bytes().first()?);
        let (field, rest) = self.0.split_at_checked(size.max(1))?;
        self.0 = rest;
        if size == 0 { Some(None) } else { field.get(1..).map(Some) }
    }

    fn read_string(&mut self) -> Option<&'a str> {
        self.read_optional_string()?
    }

    /// This is inlined so that the caller sees which endpoints are possible, and the compiler removes
    /// the checks for the others from `authorize`.
    #[inline(always)]
    fn read_query(&mut self) -> Option<AccessQueryRef<'a>> {
        let [scope, door, organization, project] = self.read_query_fields()?;
        Some(AccessQueryRef { endpoint: Endpoint::from_door(door), scope, organization, project })
    }

    fn read_query_fields(&mut self) -> Option<[Option<&'a str>; 4]> {
        Some([
            self.read_optional_string()?,
            self.read_optional_string()?,
            self.read_optional_string()?,
            self.read_optional_string()?,
        ])
    }

    fn read_audience(&mut self) -> Option<Option<Resource>> {
        Some(Some(match self.read_optional_string()? {
            None => return Some(None),
            Some("origin") => Resource::Origin,
            Some("api") => Resource::Api,
            Some("door") => Resource::Door(self.read_string()?.into()),
            Some("listed") => Resource::Listed(self.read_string()?.into()),
            Some(_) => return None,
        }))
    }

    /// Returns the reader if the rest of the frame consists of non-null strings.
    fn into_string_list(self) -> Option<Self> {
        let mut rest = self;
        while !rest.0.is_empty() {
            rest.read_string()?;
        }
        Some(self)
    }
}

impl GrantedScopes for FrameReader<'_> {
    fn list_names(&self) -> impl Iterator<Item = &str> {
        let mut rest = *self;
        core::iter::from_fn(move || rest.read_string())
    }
}
