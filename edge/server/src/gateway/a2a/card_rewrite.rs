//! Rewrites an agent card with the door's URL and Doorward's security schemes.

use super::interfaces::{AgentInterface, read_interfaces};
use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::paths;
use crate::settings::Settings;
use doorward_policy::door::Target;
use doorward_policy::door::a2a::{SCOPES, Version};
use serde_json::{Map, Value, json};

/// The fields that are copied from an upstream's card. Its URLs, security schemes and signatures
/// would be wrong at the door.
const COPIED_FIELDS: [&str; 9] = [
    "name",
    "description",
    "version",
    "provider",
    "documentationUrl",
    "iconUrl",
    "defaultInputModes",
    "defaultOutputModes",
    "capabilities",
];

/// Returns `original_card` as the door at the path `door` publishes it. A request without a version
/// may come from a client of either version, so the 0.3 card has the fields of both.
pub fn rewrite_card(
    settings: &Settings,
    door: &str,
    original_card: &RawObject,
    requested_version: Version,
) -> Result<RawObject<'static>, GatewayError> {
    let mut card = RawObject::default();
    for name in COPIED_FIELDS {
        original_card
            .get_raw(name)?
            .filter(|value| value.get() != "null")
            .inspect(|value| card.set(name, value));
    }
    let mut skills = original_card.get_objects("skills")?.unwrap_or_default();
    skills.iter_mut().for_each(|skill| {
        ["security", "securityRequirements"].into_iter().for_each(|name| skill.remove(name))
    });
    card.set("skills", &skills);

    let upstream = settings.policy.get_door(door).and_then(|door| match &door.target {
        Target::Upstream(upstream) => Some(&upstream.url),
        Target::Builtin(_) => None,
    });
    let (url, interfaces) = (settings.build_url(door), read_interfaces(original_card, upstream)?);
    if interfaces.is_empty() {
        let reason = "the card has no JSON-RPC interface";
        return Err(RpcError::invalid_request(reason).with_log_reason(reason).into());
    }
    let describe_interface = |AgentInterface { version, tenant }: &AgentInterface| {
        let fields = [
            ("url", url.as_str()),
            ("protocolBinding", "JSONRPC"),
            ("protocolVersion", version.as_str()),
        ];
        Value::from_iter(
            fields.into_iter().chain(tenant.as_deref().map(|tenant| ("tenant", tenant))),
        )
    };
    card.set("supportedInterfaces", &Vec::from_iter(interfaces.iter().map(describe_interface)));
    let has_legacy_fields = requested_version == Version::V0_3
        && interfaces.iter().any(|interface| interface.version == requested_version);
    let schemes = create_security_schemes(settings, has_legacy_fields);
    let get_required_scopes = |name: &String| if name == "bearer" { &SCOPES[..0] } else { &SCOPES };
    card.set(
        "securityRequirements",
        &Vec::from_iter(
            schemes
                .keys()
                .map(|name| json!({ "schemes": { name: { "list": get_required_scopes(name) } } })),
        ),
    );
    if has_legacy_fields {
        card.set(
            "security",
            &Vec::from_iter(schemes.keys().map(|name| json!({ name: get_required_scopes(name) }))),
        );
        for (name, value) in
            [("url", url.as_str()), ("protocolVersion", "0.3.0"), ("preferredTransport", "JSONRPC")]
        {
            card.set(name, &value);
        }
        let has_extended_card = original_card
            .get("supportsAuthenticatedExtendedCard")?
            .or(original_card.get_object_or_empty("capabilities")?.get("extendedAgentCard")?);
        card.set("supportsAuthenticatedExtendedCard", &has_extended_card.unwrap_or(false));
    }
    card.set("securitySchemes", &schemes);
    Ok(card)
}

/// Returns the `securitySchemes` object. In 1.0 a scheme has one flow, and 0.3 has no device flow.
fn create_security_schemes(settings: &Settings, has_legacy_fields: bool) -> Map<String, Value> {
    let agent_scopes =
        settings.policy.scopes.all().iter().filter(|scope| SCOPES.contains(&scope.name.as_str()));
    let scopes = Value::from_iter(
        agent_scopes.map(|scope| (scope.name.as_str(), scope.description.as_str())),
    );
    let create_oauth_scheme = |flows| json!({ "flows": flows, "oauth2MetadataUrl": settings.build_url(paths::SERVER_METADATA) });
    let token_url = settings.build_url(paths::TOKEN);
    let code_flow = json!({ "authorizationUrl": settings.build_url(paths::AUTHORIZE), "tokenUrl": token_url, "scopes": scopes, "pkceRequired": true });
    let device_flow = json!({ "deviceAuthorizationUrl": settings.build_url(paths::DEVICE_AUTHORIZATION), "tokenUrl": token_url, "scopes": scopes });
    let schemes = [
        (
            "oauth",
            "oauth2SecurityScheme",
            Some("oauth2"),
            create_oauth_scheme(json!({ "authorizationCode": code_flow })),
        ),
        (
            "device",
            "oauth2SecurityScheme",
            None,
            create_oauth_scheme(json!({ "deviceCode": device_flow })),
        ),
        ("bearer", "httpAuthSecurityScheme", Some("http"), json!({ "scheme": "Bearer" })),
    ];
    let format_scheme =
        |(name, wrapper, legacy_type, scheme): (&str, &str, Option<&str>, Value)| {
            let mut fields = Map::from_iter([(wrapper.into(), scheme.clone())]);
            if has_legacy_fields {
                fields.insert("type".into(), legacy_type?.into());
                fields.extend(scheme.as_object()?.clone());
            }
            Some((name.into(), fields.into()))
        };
    schemes.into_iter().filter_map(format_scheme).collect()
}
