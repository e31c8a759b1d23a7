//! Tests that each configuration error has the expected key, line and hint.
//!
//! A row is one edit of `every_key.toml`: the original text, its replacement, the expected key, and
//! a substring of the expected hint. The expected line is where the edit starts, or where `⌖` is.

use crate::EVERY_KEY;
use doorward_policy::Policy;

#[track_caller]
fn assert_errors(rows: &[[&str; 4]]) {
    let mut failures = Vec::new();
    for [original, replacement, key, hint] in rows {
        assert!(EVERY_KEY.contains(original), "the sample has no {original}");
        let marked = if replacement.contains('⌖') {
            replacement.to_string()
        } else {
            format!("⌖{replacement}")
        };
        let text = EVERY_KEY.replacen(original, &marked, 1);
        let line = text.split('⌖').next().unwrap().matches('\n').count() + 1;
        let text = text.replace('⌖', "");
        for variant in [format!("\u{FEFF}{}", text.replace('\n', "\r\n")), text] {
            match Policy::from_toml(&variant) {
                Err(error)
                    if error.key == *key && error.line == line && error.hint.contains(hint) => {}
                Err(error) => {
                    failures.push(format!("{replacement:?} on line {line} gave: {error}"))
                }
                Ok(_) => failures.push(format!("{replacement:?} loaded")),
            }
        }
    }
    failures.dedup();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
#[rustfmt::skip]
fn unknown_key_error_lists_valid_keys() {
    assert_errors(&[
        ["name =", "title =", "title", "`name`"],
        ["[limits]", "[limit]", "limit", "`limits`"],
        ["founders", "founder", "sign_in.founder", "`founders`"],
        ["role = \"reader\"", "rol = 'reader'", r#"sign_in.join."@partner.example.com".rol"#, "`role`"],
        ["implies", "imply", r#"scopes."notes:write".imply"#, "`implies`"],
        ["extends", "extend", "roles.editor.extend", "`extends`"],
        ["client_ids", "clients", "agents.clients", "`client_ids`"],
        ["lease_ms", "lease-ms", "limits.lease-ms", "`lease_ms`"],
        ["upstream", "url", r#"doors."/api".url"#, "`upstream`"],
        ["cost", "price", r#"doors."/api".routes."POST /notes/search".price"#, "`cost`"],
        ["secret = \"FILES", "token = \"FILES", r#"resources."https://files.example.com/v2/".token"#, "`secret`"],
    ]);
}

#[test]
#[rustfmt::skip]
fn wrong_type_error_names_expected_type() {
    assert_errors(&[
        ["\"Example Notes\"", "7", "name", "in quotes"],
        ["250", "'250'", "limits.lease_ms", "whole number"],
        ["250", "-1", "limits.lease_ms", "whole number"],
        ["250", "0.5", "limits.lease_ms", "whole number"],
        ["admin = true", "admin = 'yes'", r#"scopes."admin:keys".admin"#, "true or false"],
        ["[\"Ada@Example.com\"]", "'ada@example.com'", "sign_in.founders", "square brackets"],
        ["[\"notes-agent\"]", "[\n'a',\n⌖7,\n]", "agents.client_ids", "in quotes"],
        ["{ description = \"Read notes\" }", "'Read notes'", r#"scopes."notes:read""#, "{ description = "],
        ["{ scopes = [\"notes:read\", \"files:read\"] }", "['notes:read']", "roles.reader", "{ scopes = "],
        ["{ scopes = [\"notes:read\", \"files:read\"] }", "[]", "roles.reader", "{ scopes = "],
        ["{ deny = true }", "['files:read']", r#"doors."/api".routes."GET /files/secrets/{*path}""#, "{ scope = "],
        ["[limits]", "[[limits]]", "limits", "a table: keys under"],
        ["[doors.\"/tools\"]", "[[doors.'/tools']]", r#"doors."/tools""#, "a table"],
        ["kind = \"http\"", "kind = 'rest'", r#"doors."/api".kind"#, "`http`"],
        ["kind = \"http\"", "kind = true", r#"doors."/api".kind"#, "in quotes"],
        ["\"any\"", "true", r#"doors."/api".organizations"#, "\"any\" or a list"],
    ]);
}

#[test]
#[rustfmt::skip]
fn missing_key_is_reported_at_its_table() {
    assert_errors(&[
        ["[doors.\"/api\"]\nkind = \"http\"", "[doors.'/api']", r#"doors."/api".kind"#, "\"http\""],
        ["{ description = \"Read notes\" }", "{}", r#"scopes."notes:read".description"#, "description = \"<what"],
        [", role = \"reader\"", "", r#"sign_in.join."@partner.example.com".role"#, "role = \"<role>\""],
        ["\"a2a\"\nbuiltin = \"policy-eval\"", "'a2a'\nbuiltin = 'policy-eval'\n⌖[doors.'/b']\nkind = 'mcp'", r#"doors."/b".upstream"#, "upstream or builtin"],
        ["organization = \"org_a\", ", "", r#"sign_in.join."@partner.example.com".organization"#, "/console"],
        ["[resources.", "[resources.'https://a.example']\nsecret = 'A'\n[resources.", r#"resources."https://a.example".scopes"#, "scopes = [\"<scope>\"]"],
        ["[resources.", "[resources.'https://a.example']\nscopes = []\n[resources.", r#"resources."https://a.example".secret"#, "<NAME_OF_A_SECRET>"],
        ["{ deny = true }", "{}", r#"doors."/api".routes."GET /files/secrets/{*path}""#, "add scope"],
    ]);
    for (text, key, line, hint) in [
        ("", "roles.owner", 1, "add owner"),
        ("\n[roles]\nboss = {}", "roles.owner", 2, "add owner"),
        ("[roles.owner]\n[doors.'/a']\nkind = 'a2a'\nbuiltin = 'policy-eval'", r#"doors."/a".kind"#, 3, "\"agent:read\" and \"agent:execute\""),
    ] {
        let error = Policy::from_toml(text).unwrap_err();
        assert!(error.key == key && error.line == line && error.hint.contains(hint), "{error}");
    }
}

#[test]
#[rustfmt::skip]
fn syntax_error_is_reported_at_its_line() {
    assert_errors(&[
        ["\"Example Notes\"", "Example", "name", "quotes"],
        ["name = ", "name\u{A0}= ", "name", "ordinary space"],
        ["\"Example Notes\"\n", "\"Example Notes\"\r", "name", "line endings"],
        ["\"Example Notes\"", "\"Example", "name", "end it with `\"`"],
        ["\"Example Notes\"", "“Example”", "name", "straight quotes"],
        ["\"Example Notes\"", "\"Ada’s notes\" x", "name", "a new line"],
        ["\"Example Notes\"", "", "name", "quotes"],
        ["\"notes:read\" =", "notes:read =", "notes:read", "quotes"],
        ["[doors.\"/api\"]", "[doors./api]", "[doors./api]", "quotes"],
        ["[limits]", "[limits", "[limits", "write `]` there"],
        ["lease_ms = 250", "lease_ms = 250\n⌖lease_ms.most = 1", "lease_ms.most", "correct the TOML syntax"],
        ["\"Edit notes\",", "\"Edit notes\"", "\"notes:write\"", "`,`"],
        ["lease_ms = 250", "lease_ms = 250\n⌖lease_ms = 1", "lease_ms", "only one"],
        ["name = ", "= ", "the file", ""],
        ["name = ", "```toml\nname = ", "the file", "remove it"],
        ["name = ", "# A comment.\rname = ", "the file", "line endings"],
        ["[agents]", "[roles]", "[roles]", "only one"],
    ]);
}

#[test]
#[rustfmt::skip]
fn invalid_scope_role_or_email_pattern_is_reported() {
    assert_errors(&[
        ["implies = [\"notes:read\"]", "implies = ['read']", r#"scopes."notes:write".implies"#, "notes:read"],
        ["implies = [\"notes:read\"]", "implies = ['admin:keys']", r#"scopes."notes:write".implies"#, "admin = true"],
        ["\"files:read\" =", "'files \"read\"' =", r#"scopes."files \"read\"""#, "without spaces"],
        ["\"Read notes\"", "' '", r#"scopes."notes:read".description"#, "say what"],
        ["\"files:read\"] }", "\n⌖'file:read'] }", "roles.reader.scopes", "files:read"],
        ["extends = \"reader\"", "extends = 'viewer'", "roles.editor.extends", "reader"],
        ["extends = \"reader\"", "extends = 'editor'", "roles.editor.extends", "remove one extends"],
        ["[roles]", "[roles]\na.extends = 'b'\n⌖b.extends = 'c'\nc.extends = 'b'", "roles.b.extends", "remove one extends"],
        ["[roles]", "[roles]\n⌖x = { extends = 'owner', admin = false }", "roles.x.admin", "remove this key"],
        ["role = \"reader\"", "role = 'guest'", r#"sign_in.join."@partner.example.com".role"#, "reader"],
        ["\"org_a\"", "'<id>'", r#"sign_in.join."@partner.example.com".organization"#, "/console"],
        ["\"@staff.example.com\"", "'example.com'", "sign_in.allow", "\"@example.com\""],
        ["\"@staff.example.com\"", "'*@example.com'", "sign_in.allow", "\"@example.com\""],
        ["default_scopes = [", "default_scopes = [\n⌖'admin:keys',", "agents.default_scopes", "remove it"],
        ["\"cursor\"", "'cursor://'", "agents.redirect_schemes", "without ://"],
        ["\"cursor\"", "'JavaScript'", "agents.redirect_schemes", "own scheme"],
        ["\"notes-agent\"", "'notes agent'", "agents.client_ids", "without spaces"],
        ["\"notes-agent\"", "''", "agents.client_ids", "1 to 120"],
        ["\"org_a\"", "' '", r#"sign_in.join."@partner.example.com".organization"#, "/console"],
        ["role = \"reader\"", "role = 'x'", r#"sign_in.join."@partner.example.com".role"#, "[roles], or use one of editor, owner, reader"],
        ["250", "10001", "limits.lease_ms", "0 to 10000"],
        ["days = 30", "days = 91", "limits.credential_days", "1 to 90"],
    ]);
}

#[test]
#[rustfmt::skip]
fn unsafe_url_or_door_is_rejected() {
    assert_errors(&[
        ["https://auth", "http://auth", "issuer", "https://"],
        ["auth.example.com", "auth.example.com/login", "issuer", "\"https://example.com\""],
        ["https://app", "app", "agents.origins", "https://"],
        ["https://notes", "http://notes", r#"doors."/api".upstream"#, "https://"],
        ["https://notes", "https://user:word@notes", r#"doors."/api".upstream"#, "https://"],
        ["https://files", "http://files", r#"resources."http://files.example.com/v2/""#, "https://"],
        ["NOTES_TOKEN", "DOORWARD_SECRET", r#"doors."/api".secret"#, "make a secret"],
        ["X-Gateway-Key", "Doorward-Email", r#"doors."/tools".secret_headers.Doorward-Email"#, "remove it"],
        ["\"/apiary\"", "'/apiary/'", r#"doors."/apiary/""#, "no slash at the end"],
        ["\"any\"", "'all'", r#"doors."/api".organizations"#, "\"any\""],
        ["\"any\"", "['any']", r#"doors."/api".organizations"#, "without brackets"],
        ["binding = \"TOOLS\"", "anonymous = true", r#"doors."/tools".anonymous"#, "remove it"],
        ["binding = \"TOOLS\"", "builtin = 'setup'", r#"doors."/tools".builtin"#, "only one"],
        ["secret = \"NOTES_TOKEN\"", "listing = 'public'", r#"doors."/api".listing"#, "remove it"],
        ["kind = \"a2a\"", "kind = 'mcp'", r#"doors."/api/a2a".kind"#, "\"a2a\""],
        ["GET /tags/", "GET /{project_id}", r#"doors."/api".routes."GET /{project_id}""#, "use that name"],
        ["GET /tags/", "GET /{Org}", r#"doors."/api".routes."GET /{Org}""#, "use that name"],
        ["tools.project_plan", "tools.project_plna", r#"doors."/api/mcp".tools"#, "tools.project_plan"],
        ["tools.project_plan", "methods.ping", r#"doors."/api/mcp".methods"#, "remove it"],
        ["GET /tags/", "/tags", r#"doors."/api".routes."/tags""#, "GET /"],
        ["GET /tags/", "GET /tags/:id", r#"doors."/api".routes."GET /tags/:id""#, "{id}"],
        ["GET /tags/", "GET /notes/{name}", r#"doors."/api".routes."GET /notes/{name}""#, "only one"],
        ["GET /tags/", "GET /{a}/{*a}", r#"doors."/api".routes."GET /{a}/{*a}""#, "{id}"],
        ["GET /tags/", "GET /{*a}/b", r#"doors."/api".routes."GET /{*a}/b""#, "{id}"],
        ["GET /tags/", "GET /a/b/{c.d}", r#"doors."/api".routes."GET /a/b/{c.d}""#, "{id}"],
        ["GET /tags/", "GET /a/{*}", r#"doors."/api".routes."GET /a/{*}""#, "{id}"],
        ["GET /tags/", "GET /tags/*", r#"doors."/api".routes."GET /tags/*""#, "{id}"],
        ["\"/apiary\"", "'/api ary'", r#"doors."/api ary""#, "letters, digits"],
        ["X-Gateway-Key", "'X Key'", r#"doors."/tools".secret_headers."X Key""#, "dashes"],
        ["X-Gateway-Key", "''", r#"doors."/tools".secret_headers."""#, "dashes"],
        ["organizations = \"any\"", "secret_headers.Authorization = 'A'", r#"doors."/api".secret_headers.Authorization"#, "remove it"],
        ["NOTES_TOKEN", "Notes", r#"doors."/api".secret"#, "in capitals"],
        ["NOTES_TOKEN", "1NOTES", r#"doors."/api".secret"#, "in capitals"],
        ["methods.\"resources/*\"", "methods.'tools/call'", r#"doors."/tools".methods."tools/call""#, "remove it"],
        ["builtin = \"workspace\"", "builtin = 'workspace'\ntools.stage.scope = 'notes:write'", r#"doors."/apiary".builtin"#, "\"context:read\""],
        ["[resources.", "[resources.'https://FILES.example.com/v2']\nscopes = []\nsecret = 'A'\n⌖[resources.", r#"resources."https://files.example.com/v2/""#, "only one"],
        ["\"get_*\"", "''", r#"doors."/tools".tools."""#, "write a name"],
        ["\"get_*\"", "'*_get'", r#"doors."/tools".tools."*_get""#, "at its end"],
        ["{ deny = true }", "{ deny = true, cost = 'read' }", r#"doors."/api".routes."GET /files/secrets/{*path}""#, "remove deny"],
        ["add_note = { scope = \"notes:write\"", "add_note = { scope = 'write'", r#"doors."/tools".tools.add_note.scope"#, "notes:write"],
    ]);
}

#[test]
fn wildcard_founders_require_organizations_on_upstream_doors() {
    for (creator, is_wildcard) in [("*", true), ("@example.com", true), ("ada@example.com", false)]
    {
        let text = format!(
            "sign_in.founders = ['{creator}']\n[roles.owner]\n[doors.'/a']\nkind = 'http'\nupstream = 'https://example.com'\n"
        );
        let location = Policy::from_toml(&text).err().map(|error| (error.key, error.line));
        assert_eq!(location, is_wildcard.then(|| (r#"doors."/a".organizations"#.into(), 3)));
        assert!(Policy::from_toml(&format!("{text}organizations = 'any'")).is_ok());
    }
}

#[test]
fn pasted_secret_is_not_quoted_in_error() {
    for pasted in ["'sk-hunter2'", "sk-hunter2", "'sk-hunter2", "['sk-hunter2']"] {
        let error = Policy::from_toml(&EVERY_KEY.replace("\"NOTES_TOKEN\"", pasted)).unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn inline_config_loads_and_deeper_nesting_is_rejected() {
    let inline = "roles = { owner = {} }\ndoors = { '/a' = { kind = 'http', upstream = 'https://example.com', routes = { 'GET /' = { deny = true } } } }";
    assert!(Policy::from_toml(inline).is_ok());
    let error = Policy::from_toml("\nname = [[[{a = [[[1]]]}]]]").unwrap_err();
    assert!(error.line == 2 && error.problem.contains("nested"), "{error}");
}

#[test]
fn hint_lists_at_most_twenty_choices() {
    let roles: String = (10..40).map(|number| format!("[roles.a{number}]\n")).collect();
    let error = Policy::from_toml(&format!("{roles}[roles.owner]\nextends = 'b'")).unwrap_err();
    assert!(error.hint.ends_with("a28, a29, …"), "{error}");
}

#[test]
fn organization_id_format_is_enforced_only_for_server() {
    let id = "org_0123456789abcdef01234567";
    let valid_config = EVERY_KEY.replace("org_a", id);
    assert!(Policy::from_server_toml(&valid_config).is_ok());
    for invalid_id in
        ["Acme", "org_acme", &id.replace("org_", ""), &id.replace('7', ""), &id.replace('f', "g")]
    {
        for (before, key) in [("= [\"", "\"/tools\".organizations"), ("= \"", ".organization")] {
            let text =
                valid_config.replace(&format!("{before}{id}"), &format!("{before}{invalid_id}"));
            let error = Policy::from_server_toml(&text).unwrap_err();
            assert!(error.key.ends_with(key) && error.problem.contains(invalid_id), "{error}");
            assert!(Policy::from_toml(&text).is_ok());
        }
    }
}

#[test]
#[rustfmt::skip]
fn own_setting_or_resource_secret_is_rejected_as_a_door_secret() {
    assert_errors(&[
        ["NOTES_TOKEN", "DOORWARD_OPERATOR_SECRET", r#"doors."/api".secret"#, "another name"],
        ["NOTES_TOKEN", "doorward_operator_secret", r#"doors."/api".secret"#, "in capitals"],
        ["NOTES_TOKEN", "FILES_SECRET", r#"doors."/api".secret"#, "another name"],
        ["GATEWAY_KEY", "DOORWARD_OIDC_CLIENT_SECRET", r#"doors."/tools".secret_headers.X-Gateway-Key"#, "another name"],
        ["GATEWAY_KEY", "FILES_SECRET", r#"doors."/tools".secret_headers"#, "another name"],
        ["\"TOOLS\"", "'CELLS'", r#"doors."/tools".binding"#, "another name"],
        ["\"TOOLS\"", "'DOORWARD_GITHUB_CLIENT_SECRET'", r#"doors."/tools".binding"#, "another name"],
        ["FILES_SECRET", "DOORWARD_OPERATOR_SECRET", r#"resources."https://files.example.com/v2/".secret"#, "another name"],
    ]);
    assert!(Policy::from_toml(&EVERY_KEY.replace("NOTES_TOKEN", "DOORWARD_NOTES_TOKEN")).is_ok());
}

#[test]
#[rustfmt::skip]
fn rule_that_can_never_apply_is_rejected() {
    assert_errors(&[
        ["GET /tags/", "GET /mcp", r#"doors."/api".routes."GET /mcp""#, "remove the rule"],
        ["GET /tags/", "POST /MCP/docs/", r#"doors."/api".routes."POST /MCP/docs/""#, "remove the rule"],
        ["routes.\"GET /tags/\"", "routes.'PUT /{a}/{*b}'.deny = true\n⌖routes.'PUT /{*c}'", r#"doors."/api".routes."PUT /{*c}""#, "remove the rule"],
        ["[doors.\"/api/a2a\"]", "[doors.'/api/a2a/.well-known']\nkind = 'http'\nupstream = 'https://a.example'\n⌖[doors.'/api/a2a']", r#"doors."/api/a2a""#, "move the door"],
        ["\"get_*\"", "'get_(a|b)'", r#"doors."/tools".tools."get_(a|b)""#, "one rule for each name"],
        ["\"get_*\"", "'get_* '", r#"doors."/tools".tools."get_* ""#, "one rule for each name"],
        ["anonymous = true", "anonymous = true\n⌖listing = 'private'", r#"doors."/api/mcp/docs".listing"#, "remove it"],
        ["lead@partner.example.com", "@partner.example.com ", r#"sign_in.join."@partner.example.com ""#, "only one"],
        ["[resources.", "[clients.a]\nname = 'A'\nredirect_uris = ['https://a.example/b',\n⌖'app://b']\n[resources.", "clients.a.redirect_uris", "redirect_schemes"],
        ["com/v1", "com/v1?_method=PUT", r#"doors."/api".upstream"#, "remove that parameter"],
    ]);
}

#[test]
fn route_fully_shadowed_by_longer_door_is_rejected() {
    let longer = "[doors.'/api/v2']\nkind = 'http'\nupstream = 'https://a.example'";
    let load =
        |route| Policy::from_toml(&format!("{}{longer}", EVERY_KEY.replace("GET /tags/", route)));
    let error = load("GET /v2/{*path}").unwrap_err();
    assert!(error.problem.starts_with("the door /api/v2 takes every request"), "{error}");
    for route in ["GET /{version}/tags", "GET /mcp/{*path}", "GET /v2.json"] {
        assert!(load(route).is_ok(), "{route}");
    }
}

#[test]
fn invalid_upstream_query_is_not_quoted_in_the_error() {
    for query in ["key=hunter2#a", "key=hunter2 a", "key=hunter2&_method=PUT"] {
        let error = Policy::from_toml(&EVERY_KEY.replace("com/v1", &format!("com/v1?{query}")))
            .unwrap_err();
        assert!(
            error.key.ends_with("upstream") && !error.to_string().contains("hunter2"),
            "{error}"
        );
    }
}
