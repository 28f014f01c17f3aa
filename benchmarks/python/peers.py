"""The contenders in Python: `peers.py JOB PEER`. The job and the output are those of `../harness`."""

import asyncio
import json
import resource
import sys
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

MODEL, KEY, TOKENS, SYSTEM = "claude-haiku-4-5", "unused", 1024, "Follow the script."
Run = Callable[[str], Awaitable[str]]
echoed: Counter[str] = Counter()
AgentWorkflow: Any  # Temporal wants workflow classes at module level.


@dataclass
class Job:
    url: str
    database: str
    postgres: str | None
    turns: int
    runs: int
    delay_ms: int
    servers: dict[str, str]


async def echo(n: str) -> str:
    """Return `n`."""
    echoed[n] += 1
    return n


@asynccontextmanager
async def langgraph(job: Job) -> AsyncIterator[Run]:
    """SQLite as the checkpointer leaves it: journal_mode=WAL, synchronous=FULL."""
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    options: dict[str, Any] = {"model": MODEL, "max_tokens": TOKENS, "api_key": KEY}
    async with AsyncSqliteSaver.from_conn_string(job.database) as saver:
        model = ChatAnthropic(base_url=job.url, **options)
        agent = create_agent(model, [echo], system_prompt=SYSTEM, checkpointer=saver)

        async def run(prompt: str) -> str:
            thread: Any = {"configurable": {"thread_id": str(uuid.uuid4())}}
            state = await agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, thread, durability="sync")
            return str(state["messages"][-1].text)

        yield run


def pydantic_agent(url: str, tool: Callable[..., Any], durability: Any) -> tuple[Any, Run]:
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    model = AnthropicModel(MODEL, provider=AnthropicProvider(base_url=url, api_key=KEY))
    agent = Agent(
        model,
        name="bench",
        instructions=SYSTEM,
        tools=[tool],
        capabilities=[durability],
        model_settings={"max_tokens": TOKENS},
    )

    async def run(prompt: str) -> str:
        return (await agent.run(prompt, usage_limits=UsageLimits(request_limit=None))).output

    return agent, run


@asynccontextmanager
async def pydantic_dbos(job: Job) -> AsyncIterator[Run]:
    """SQLite as DBOS leaves it: journal_mode=DELETE, synchronous=FULL."""
    from dbos import DBOS
    from pydantic_ai.durable_exec.dbos import DBOSDurability

    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{job.database}", "log_level": "ERROR"})
    _, run = pydantic_agent(job.url, DBOS.step()(echo), DBOSDurability())  # only steps are recorded
    durable_run = DBOS.workflow()(run)
    DBOS.launch()
    yield durable_run
    DBOS.destroy()


@asynccontextmanager
async def pydantic_temporal(job: Job) -> AsyncIterator[Run]:
    """Client and worker share this process. The workflow sandbox is off, in Temporal's favour."""
    from pydantic_ai.durable_exec.temporal import PydanticAIPlugin, TemporalDurability
    from temporalio import workflow
    from temporalio.client import Client
    from temporalio.worker import Worker

    global AgentWorkflow
    agent, run_agent = pydantic_agent(job.url, echo, TemporalDurability())

    @workflow.defn(sandboxed=False)
    class AgentWorkflow:
        __pydantic_ai_agents__ = (agent,)

        @workflow.run
        async def run(self, prompt: str) -> str:
            return await run_agent(prompt)

    client = await Client.connect(job.servers["temporal"], plugins=[PydanticAIPlugin()])
    queue = str(uuid.uuid4())

    async def run(prompt: str) -> str:
        handle = await client.start_workflow(AgentWorkflow.run, prompt, id=str(uuid.uuid4()), task_queue=queue)
        return str(await handle.result())

    async with Worker(client, task_queue=queue, workflows=[AgentWorkflow]):
        yield run


PEERS = {peer.__name__: peer for peer in (langgraph, pydantic_dbos, pydantic_temporal)}


async def timed(run: Run, turns: int, runs: int) -> dict[str, float]:
    script = [{"calls": [{"name": "echo", "input": {"n": "{i}"}}], "repeat": turns}, {"text": "done"}]
    echoed.clear()
    cpu, start = time.process_time(), time.perf_counter()
    texts = await asyncio.gather(*(run(f"SCRIPT {json.dumps(script)}") for _ in range(runs)))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu
    assert texts == ["done"] * runs, texts
    assert echoed == Counter({str(n): runs for n in range(turns)}), echoed
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_mb": peak_mb}


async def measure(job: Job, peer: str) -> None:
    async with PEERS[peer](job) as run:
        await timed(run, turns=1, runs=1)
        print(json.dumps(await timed(run, job.turns, job.runs)))


if __name__ == "__main__":
    asyncio.run(measure(Job(**json.loads(sys.argv[1])), sys.argv[2]))
