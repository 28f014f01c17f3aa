"""Drives the fake of Daytona with Daytona's own SDK. Only `.v2` heeds the address."""

import os
import unittest

from daytona import (
    Daytona,
    DaytonaAuthenticationError,
    DaytonaConfig,
    DaytonaConflictError,
    DaytonaNotFoundError,
)
from daytona.v2 import Sandbox

check = unittest.TestCase()
check.assertRegex(os.environ["DAYTONA_V2_API_URL"], r"^http://127\.0\.0\.1:")
BYTES = bytes(range(256))
client = Daytona().v2


def create(label: str) -> Sandbox:
    return client.create(
        "python",
        labels={"key": label},
        persistent=True,
        lifecycle_policy={"timeout_seconds": 60, "on_timeout": "pause", "idle_expiry_seconds": -1},
        network_policy={"block_all": True, "allow_domains": ["pypi.org"]},
        idempotency_key="first",
    )


sandbox = create("first")
check.assertEqual((create("first").id, sandbox.state), (sandbox.id, "started"))
with check.assertRaises(DaytonaConflictError):
    create("other")
check.assertEqual([it.id for it in client.search(labels={"key": "first"}).items], [sandbox.id])
with check.assertRaises(DaytonaAuthenticationError):
    Daytona(DaytonaConfig(api_key="another-key")).v2.get(sandbox.id)
with check.assertRaises(DaytonaNotFoundError):
    client.get("unknown")

sandbox.fs.write_bytes("/var/tmp/a b", BYTES)
check.assertEqual(sandbox.fs.read_bytes("/var/tmp/a b"), BYTES)
result = sandbox.process.run("wc -c <'/var/tmp/a b'; echo wrong >&2; exit 3")
check.assertEqual((result.exit_code, result.stdout, result.stderr), (3, "256\n", "wrong\n"))
# This takes several waits and several pages of the log.
result = sandbox.process.run("for n in 1 2 3 4 5 6 7 8; do echo $n; sleep 0.1; done")
check.assertEqual(result.stdout.split(), list("12345678"))

sandbox.update_lifecycle_policy(timeout_seconds=120)
with check.assertRaises(DaytonaConflictError):
    sandbox.resume()
sandbox.delete()
check.assertEqual(client.get(sandbox.id).state, "destroyed")
