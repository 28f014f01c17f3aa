"""Drives the fake of E2B with E2B's own SDK, through every route that the provider uses."""

import os
import unittest

from e2b import (
    AuthenticationException,
    CommandExitException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
)

check = unittest.TestCase()
for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
    check.assertRegex(os.environ[name], r"^http://127\.0\.0\.1:")
BYTES = bytes(range(256))


def create() -> Sandbox:
    return Sandbox.create(
        timeout=60,
        metadata={"key": "first"},
        network={"allow_out": ["pypi.org"], "deny_out": ["0.0.0.0/0"], "allow_public_traffic": False},
        lifecycle={"on_timeout": "pause", "auto_resume": False},
        idempotency_key="first",
    )


sandbox = create()
check.assertEqual(create().sandbox_id, sandbox.sandbox_id)
listed = Sandbox.list(SandboxQuery(metadata={"key": "first"})).next_items()
check.assertEqual([it.sandbox_id for it in listed], [sandbox.sandbox_id])
with check.assertRaises(AuthenticationException):
    Sandbox.create(api_key="e2b_" + "f" * 40)

sandbox.files.write("/var/tmp/a b", BYTES)
check.assertEqual(sandbox.files.read("/var/tmp/a b", format="bytes"), BYTES)
check.assertTrue(sandbox.commands.run("wc -c <'/var/tmp/a b'").stdout.endswith("256\n"))
with check.assertRaises(CommandExitException) as failed:
    sandbox.commands.run("echo wrong >&2; exit 3")
check.assertEqual((failed.exception.exit_code, failed.exception.stderr[-6:]), (3, "wrong\n"))

sandbox.set_timeout(120)
sandbox.set_paused_retention(7200)
check.assertEqual((sandbox.pause(), sandbox.pause()), (True, False))
check.assertEqual(sandbox.get_info().state, "paused")
sandbox.connect()

snapshot = sandbox.create_snapshot(name="saved").snapshot_id
check.assertEqual([it.snapshot_id for it in Sandbox.list_snapshots(name="saved").next_items()], [snapshot])
check.assertEqual(Sandbox.list_snapshots(name="other").next_items(), [])
[fork] = sandbox.fork(timeout=60)
assert isinstance(fork, Sandbox)
for copy in (fork, Sandbox.create(snapshot)):
    check.assertEqual(copy.files.read("/var/tmp/a b", format="bytes"), BYTES)
    if copy is not fork:
        with check.assertRaises(SandboxException):
            Sandbox.delete_snapshot(snapshot)
    copy.kill()
check.assertEqual([Sandbox.delete_snapshot(snapshot) for _ in range(2)], [True, False])
check.assertEqual((sandbox.kill(), sandbox.kill()), (True, False))
with check.assertRaises(SandboxNotFoundException):
    sandbox.connect()
