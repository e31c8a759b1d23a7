"""Hooks for schemathesis. schemathesis.test.ts writes plan.json for them, and reads status_counts.json."""

import atexit
import json
import os
from collections import Counter, defaultdict
from contextvars import ContextVar, copy_context
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import schemathesis
from requests.adapters import HTTPAdapter

PLAN_DIRECTORY = Path(os.environ["DOORWARD_PLAN"])
PLAN = json.loads((PLAN_DIRECTORY / "plan.json").read_text())
REVOKING_OPERATIONS = ["POST /oauth/revoke", "POST /api/admin/suspensions", "DELETE /api/admin/keys/{id}"]

# Maps each operation to the number of responses with each status.
status_counts = defaultdict(Counter)
atexit.register(lambda: (PLAN_DIRECTORY / "status_counts.json").write_text(json.dumps(status_counts)))

request_counters = defaultdict(count)
# The credential that a request carries: "sufficient", "underscoped" or "none".
credential_level = ContextVar("credential_level", default="sufficient")


@schemathesis.check
def check_unauthorized_callers(context, response, case):
    """Repeats every third request of an operation with insufficient scope and with no credential."""
    if next(request_counters[case.operation.label]) % 3 == 0:
        for level in ["underscoped", "none"]:
            level_context = copy_context()
            level_context.run(credential_level.set, level)
            other_response = level_context.run(case.call, allow_redirects=False)
            checks = [getattr(schemathesis.checks, name) for name in PLAN["checks"]]
            case.validate_response(other_response, checks=checks)


@schemathesis.hook
def before_call(context, case, kwargs):
    """Sets the Authorization header, and rewrites requests that would make the run ineffective."""
    label, authorizations = case.operation.label, PLAN["authorizations"]
    case.headers.pop("Authorization", None)
    level = credential_level.get()
    if level == "underscoped":
        case.headers["Authorization"] = authorizations["underscoped"]
    elif level == "sufficient":
        case.headers["Authorization"] = authorizations.get(label, authorizations["default"])
    # Schemathesis reuses values from responses, so it could revoke the credentials that it authenticates with.
    case_text = str([case.path_parameters, case.body]) if label in REVOKING_OPERATIONS else ""
    if any(value in case_text for value in PLAN["protectedValues"]):
        if "id" in case.path_parameters:
            case.path_parameters["id"] = "another"
        else:
            case.body = {}
    # A generated project id would cause nearly every request to be rejected before its input is parsed.
    if "project" in case.path_parameters and level == "sufficient" and status_counts[label].total() % 7 != 6:
        case.path_parameters["project"] = "default"


@schemathesis.hook
def after_call(context, case, response):
    """Counts the response's status, unless schemathesis changed the request's method."""
    if case.method.upper() == case.operation.method.upper():
        status_counts[case.operation.label][response.status_code] += 1


def send_on_loopback(adapter, request, send=HTTPAdapter.send, **options):
    """Sends a request only to the server under test, and prevents it from fetching a client metadata document."""
    url = urlsplit(request.url)
    if f"{url.scheme}://{url.netloc}" != PLAN["origin"]:
        raise RuntimeError(f"{request.url} is outside the origin of the server under test")
    if any("://" in client_id for client_id in parse_qs(url.query).get("client_id", [])):
        request.url = url._replace(query="").geturl()
    # Only a signed-in user can trigger that fetch, so removing the cookie is a second safeguard.
    request.headers.pop("Cookie", None)
    return send(adapter, request, **options)


HTTPAdapter.send = send_on_loopback
