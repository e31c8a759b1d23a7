"""Doorward's policy module for Python. Copy this file, and policy.wasm, into your project."""

import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

import wasmtime

Kind = Literal["cli_session", "oauth_client", "api_key", "service_auth"]
Cost = Literal["read", "write"]
Resource = Literal["origin", "api"] | dict[Literal["door", "listed"], str]


class Membership(TypedDict):
    """A user's current membership of an organization. A user who leaves and rejoins needs a new `id`."""

    id: str
    role: str


class Ask(TypedDict):
    """The access that an agent requests. An `audience` of None means every resource."""

    kind: Kind
    scopes: list[str]
    audience: Resource | None


class Grant(Ask):
    """Approved access. `approver` and `membership` are ids, and a `project` of None means the whole organization."""

    organization: str
    approver: str
    membership: str
    project: str | None


class Credential(TypedDict):
    """An issued grant, which you store under the hash of its token."""

    grant: Grant
    expires_at: int
    revoked: bool


class Call(TypedDict):
    """The attributes of a request to authorize.

    `door` is a door's path or a listed resource's URL. If it is None, a credential issued for either is denied.
    """

    scope: str | None
    door: str | None
    organization: str | None
    project: str | None


class Route(TypedDict):
    """The matching rule's requirements: the call to authorize, and the budget to charge."""

    call: Call
    cost: Cost


class Allowed(TypedDict):
    """An allowed call's effective scopes, and the project that it acts on."""

    scopes: list[str]
    project: str


class Meter(TypedDict):
    """The usage counter of one budget window, which you store between calls to `Policy.spend`."""

    used: int
    resets_at: int


class PolicyError(Exception):
    """Raised when the caller passes invalid input. `code` identifies the error."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["message"])
        self.code: str = reply["error"]
        self.reply = reply


class Refused(Exception):
    """Raised when a rule rejects a request. `reply` has the details, such as `retry_after` or a claim to store."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["message"])
        self.reason: str = reply["reason"]
        self.reply = reply


class Module:
    """An instance of policy.wasm. The instance is not thread-safe, so a lock serializes the calls."""

    def __init__(self, wasm: Path) -> None:
        self._lock = threading.Lock()
        self._store = wasmtime.Store()
        module = wasmtime.Module.from_file(self._store.engine, wasm)
        exports = wasmtime.Instance(self._store, module, []).exports(self._store)
        self._memory = cast(wasmtime.Memory, exports["memory"])
        self._request = cast(wasmtime.Func, exports["doorward_request"])
        self._call = cast(wasmtime.Func, exports["doorward_call"])

    def call(self, op: str, args: Mapping[str, object], handle: int | None = None) -> dict[str, Any]:
        """Runs an operation of docs/embedding.md, and returns its reply. Raises `PolicyError` or `Refused`."""
        try:
            request = json.dumps({"op": op, "handle": handle, "args": args}).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise PolicyError({"ok": False, "error": "invalid_input", "message": str(error)}) from error
        with self._lock:
            if request_pointer := self._request(self._store, len(request)):
                self._memory.write(self._store, request, request_pointer)
            start = self._call(self._store) + 4
            length = int.from_bytes(self._memory.read(self._store, start - 4, start), "little")
            reply: dict[str, Any] = json.loads(self._memory.read(self._store, start, start + length))
        if not reply["ok"]:
            raise PolicyError(reply) if "error" in reply else Refused(reply)
        return reply


class Policy:
    """A compiled doorward.toml. Times are integer milliseconds since the Unix epoch, unlike `time.time()`."""

    def __init__(self, module: Module, toml: str) -> None:
        self._module = module
        self._handle: int = module.call("load", {"toml": toml})["handle"]

    def call(self, op: str, **args: object) -> dict[str, Any]:
        """Runs the operation `op` on this policy."""
        return self._module.call(op, args, self._handle)

    def route(self, method: str, path: str) -> Route:
        """Matches a request against the HTTP doors' rules. `path` is percent-encoded and has no query."""
        return cast(Route, self.call("route", method=method, path=path))

    def decide(self, credential: Credential, approver: Membership | None, call: Call, now: int) -> Allowed:
        """Authorizes `call`. `approver` is the approver's current membership, or None if there is none."""
        return cast(Allowed, self.call("decide", credential=credential, approver=approver, call=call, now=now))

    def spend(self, meter: Meter | None, cost: Cost, now: int, amount: int = 1) -> Meter:
        """Charges `amount` to a budget, and returns the meter to store. `meter` is None on first use."""
        return cast(Meter, self.call("spend", meter=meter, cost=cost, amount=amount, now=now)["meter"])

    def ask(self, kind: Kind, scopes: list[str], audience: Resource | None = None) -> Ask:
        """Validates the requested `scopes`, and adds the scopes that they imply."""
        return cast(Ask, self.call("ask", kind=kind, scopes=scopes, audience=audience)["ask"])

    def approve(
        self,
        ask: Ask,
        *,
        approver: str,
        membership: Membership,
        organization: str,
        project: str | None,
        accept_part: bool = False,
    ) -> Grant:
        """Checks `ask` against the approver's role. With `accept_part`, it grants the scopes that the role covers."""
        consent = {"approver": approver, "membership": membership, "organization": organization, "project": project}
        return cast(Grant, self.call("approve", ask=ask, accept_part=accept_part, **consent)["grant"])

    def issue(self, grant: Grant, approver: Membership | None, now: int) -> Credential:
        """Creates the credential for `grant`, if `approver` can still approve it."""
        return cast(Credential, self.call("issue", grant=grant, approver=approver, now=now)["credential"])

    def free(self) -> None:
        """Releases the policy's memory in the module. Later calls raise `PolicyError`."""
        self.call("free")
