"""Tests the example's meter lock under more contention than HTTP clients can produce."""

import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import server
from doorward_policy import Refused


class ServerTest(unittest.TestCase):
    def test_concurrent_requests_consume_exactly_the_budget(self):
        def try_authorize(credential):
            try:
                return server.authorize_request(credential, "GET", "/api/projects/web/evals")
            except Refused as error:
                return error.reason

        server.issue_key("org_acme", "ada", ["eval:read"])
        [credential] = server.credentials.values()
        start = server.get_timestamp()
        for minute in range(20):
            with patch("server.get_timestamp", return_value=start + minute * 60_000), ThreadPoolExecutor(16) as threads:
                outcomes = list(threads.map(try_authorize, [credential] * 50))
            self.assertEqual(sorted(outcomes), ["exhausted"] * 30 + ["web"] * 20)
