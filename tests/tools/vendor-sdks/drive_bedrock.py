"""Drives the fake of Bedrock AgentCore with boto3, through every route that the providers use."""

import os
import unittest
from typing import Any

import boto3  # type: ignore[import-untyped]

check = unittest.TestCase()
check.assertRegex(os.environ["AWS_ENDPOINT_URL"], r"^http://127\.0\.0\.1:")
BYTES = bytes(range(256))
SERVICE = {"service_name": "bedrock-agentcore", "region_name": os.environ["AWS_REGION"]}
client = boto3.client(**SERVICE)
errors = client.exceptions

interpreter = {"codeInterpreterIdentifier": "aws.codeinterpreter.v1"}
ids = {client.start_code_interpreter_session(**interpreter, name="a", clientToken="a" * 33)["sessionId"] for _ in "12"}
[session] = [{**interpreter, "sessionId": it} for it in ids]
check.assertEqual([it["name"] for it in client.list_code_interpreter_sessions(**interpreter)["items"]], ["a"])
stranger = boto3.client(**SERVICE, aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"], aws_secret_access_key="another")
with check.assertRaisesRegex(errors.ClientError, "InvalidSignatureException"):
    stranger.get_code_interpreter_session(**session)


def invoke(name: str, **arguments: object) -> Any:
    [event] = client.invoke_code_interpreter(**session, name=name, arguments=arguments)["stream"]
    return event["result"]


check.assertFalse(invoke("writeFiles", content=[{"path": "a b", "blob": BYTES}])["isError"])
check.assertEqual(invoke("readFiles", paths=["a b"])["content"][0]["resource"]["blob"], BYTES)
check.assertTrue(invoke("readFiles", paths=["/home/user/a b"])["isError"])
output = invoke("executeCommand", command="wc -c <'a b'; exit 3")["structuredContent"]
check.assertEqual(output, {"stdout": "256\r\n", "stderr": "", "exitCode": 3})
client.stop_code_interpreter_session(**session)
check.assertEqual(client.get_code_interpreter_session(**session)["status"], "TERMINATED")
with check.assertRaises(errors.ValidationException):
    invoke("executeCommand", command="true")

runtime = {"agentRuntimeArn": os.environ["RUNTIME_ARN"], "runtimeSessionId": "b" * 33, "qualifier": "DEFAULT"}


def run(command: str) -> list[object]:
    events = client.invoke_agent_runtime_command(**runtime, body={"command": command, "timeout": 60})["stream"]
    return [event["chunk"] for event in events]


# The test has the fake put an exception in the first stream.
with check.assertRaisesRegex(errors.ClientError, "throttlingException"):
    run("true")
run("echo kept >/mnt/workspace/file; echo lost >/tmp/file")
client.stop_runtime_session(**runtime)
check.assertEqual(
    run("cat /mnt/workspace/file /tmp/file 2>/dev/null"),
    [
        {"contentStart": {}},
        {"contentDelta": {"stdout": "kept\n"}},
        {"contentStop": {"exitCode": 1, "status": "COMPLETED"}},
    ],
)
client.stop_runtime_session(**runtime)
with check.assertRaises(errors.ResourceNotFoundException):
    client.stop_runtime_session(**runtime)
