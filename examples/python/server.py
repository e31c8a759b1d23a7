"""A threaded Python server that guards its own routes with the policy module.

./dev build module
pip install -r examples/python/requirements.txt
python examples/python/server.py
"""

import json
import os
import secrets
import threading
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from doorward_policy import Credential, Membership, Meter, Module, Policy, Refused

EXAMPLES_DIRECTORY = Path(__file__).resolve().parents[1]
STATUS_BY_REASON = {
    **dict.fromkeys(["revoked", "expired", "approver_left", "wrong_audience"], 401),
    **dict.fromkeys(["no_rule", "ambiguous_path", "not_found"], 404),
    "exhausted": 429,
}

module = Module(EXAMPLES_DIRECTORY.parent / "policy/js/dist/policy.wasm")
policy = Policy(module, (EXAMPLES_DIRECTORY / "embedded.toml").read_text(encoding="utf-8"))

# These dictionaries replace your database. Each credential is stored under the hash of its token.
credentials: dict[bytes, Credential] = {}
members: dict[tuple[str, str], Membership] = {("org_acme", "ada"): {"id": "mem_1", "role": "owner"}}
meters: dict[tuple[str, str, str], Meter] = {}
meter_lock = threading.Lock()


def get_timestamp() -> int:
    """Returns the current time in milliseconds since the Unix epoch."""
    return time.time_ns() // 1_000_000


def issue_key(organization: str, approver: str, scopes: list[str]) -> str:
    """Issues an API key and returns its token. Your consent page calls this after a user approves `scopes`."""
    membership = members[organization, approver]
    ask = policy.ask("api_key", scopes)
    grant = policy.approve(ask, approver=approver, membership=membership, organization=organization, project="web")
    token = secrets.token_urlsafe(32)
    credentials[sha256(token.encode()).digest()] = policy.issue(grant, membership, get_timestamp())
    return token


def authorize_request(credential: Credential, method: str, path: str) -> str:
    """Returns the project that the request acts on, or raises `Refused`."""
    route = policy.route(method, path)
    grant = credential["grant"]
    # The approver is loaded on every request, so that a demotion reduces the key's access immediately.
    approver = members.get((grant["organization"], grant["approver"]))
    project = policy.decide(credential, approver, route["call"], get_timestamp())["project"]
    budget_key = (grant["organization"], project, route["cost"])
    # Without the lock, two threads could read the same meter and both consume the budget's last call.
    with meter_lock:
        meters[budget_key] = policy.spend(meters.get(budget_key), route["cost"], get_timestamp())
    return project


class Handler(BaseHTTPRequestHandler):
    """Authenticates and authorizes every GET and POST request."""

    def do_GET(self) -> None:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        credential = credentials.get(sha256(token.encode()).digest())
        if scheme.lower() != "bearer" or credential is None:
            return self.send_json(401, {"error": "unknown_token"})
        try:
            project = authorize_request(credential, self.command, self.path.partition("?")[0])
        except Refused as error:
            status = STATUS_BY_REASON.get(error.reason, 403)
            return self.send_json(status, {"error": error.reason}, error.reply.get("retry_after"))
        return self.send_json(200, {"project": project, "evals": []})

    do_POST = do_GET

    def send_json(self, status: int, body: object, retry_after: int | None = None) -> None:
        """Sends `body` as JSON, with the headers that `status` requires."""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if status == 401:
            self.send_header("WWW-Authenticate", "Bearer")
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


class Server(ThreadingHTTPServer):
    """A threaded server whose listen backlog is large enough for bursts of connections."""

    request_queue_size = 128


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(os.environ.get("PORT", "0"))), Handler)
    key = issue_key("org_acme", "ada", ["eval:read"])
    url = f"http://127.0.0.1:{server.server_port}/api/projects/web/evals"
    print(f"curl -H 'Authorization: Bearer {key}' {url}", flush=True)
    server.serve_forever()
