"""Runs the shared test vectors in wasmtime, and tests the wrapper's thread safety and error handling."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from doorward_policy import Module, Policy, PolicyError, Refused

ROOT = Path(__file__).resolve().parents[2]
VECTORS = json.loads((ROOT / "policy/wasm/tests/vectors.json").read_text(encoding="utf-8"))


def expand_templates(value):
    if isinstance(value, list):
        return [expand_templates(item) for item in value]
    if not isinstance(value, dict):
        return value
    base = expand_templates(VECTORS["values"][value["$"]]) if "$" in value else {}
    return base | {key: expand_templates(member) for key, member in value.items() if key != "$"}


CASES = [case for group in expand_templates(VECTORS["groups"]) for case in group["cases"]]
REQUEST = expand_templates(VECTORS["values"]["request"])
module = Module(ROOT / "policy/js/dist/policy.wasm")
policy = Policy(module, "\n".join(VECTORS["policy"]))


def run_operation(op, args):
    try:
        if op != "check_prepared":
            return policy.call(op, **args)
        prepare_args = dict(args)
        call = {key: prepare_args.pop(key) for key in ("call", "now")}
        return module.call(op, call, policy.call("prepare", **prepare_args)["handle"])
    except (PolicyError, Refused) as error:
        return {key: value for key, value in error.reply.items() if key != "message"}


class ModuleTest(unittest.TestCase):
    def test_every_vector_returns_expected_reply(self):
        self.assertTrue(CASES)
        for case in CASES:
            with self.subTest(case["name"]):
                op, args, reply = case["op"], case["args"], case["reply"]
                self.assertEqual(run_operation(op, args), reply)
                for check in ("check", "check_prepared") if op == "decide" else ():
                    self.assertEqual(run_operation(check, args), {"ok": True} if reply["ok"] else reply)

    def test_concurrent_calls_return_their_own_replies(self):
        cases = CASES * 20
        with ThreadPoolExecutor(16) as threads:
            replies = list(threads.map(lambda case: run_operation(case["op"], case["args"]), cases))
        self.assertEqual(replies, [case["reply"] for case in cases])

    def test_invalid_input_raises_and_leaves_the_instance_usable(self):
        nested_list = []
        for _ in range(100_000):
            nested_list = [nested_list]
        invalid = [float("nan"), "\ud800", b"web", object(), nested_list]
        for project, code in [*((value, "invalid_input") for value in invalid), ("x" * (2 << 20), "too_large")]:
            with self.assertRaises(PolicyError) as raised:
                policy.decide(**REQUEST | {"call": {"scope": None, "project": project}})
            self.assertEqual(raised.exception.code, code)
            self.assertEqual(policy.decide(**REQUEST)["project"], "default")

    def test_nested_configuration_does_not_overflow_stack(self):
        key = "a." * 79 + "a"
        for depth in range(82):
            with self.assertRaises(PolicyError) as raised:
                Policy(module, f"[{key}]\n{key} = " + f"{{{key} = " * depth + "1" + "}" * depth)
            self.assertEqual(raised.exception.code, "invalid_config")

    def test_freed_policy_raises_invalid_handle(self):
        freed = Policy(module, "[roles.owner]")
        freed.free()
        with self.assertRaises(PolicyError) as raised:
            freed.decide(**REQUEST)
        self.assertEqual(raised.exception.code, "invalid_handle")
