"""Calls tools with the official Python client, given only a URL, and prints the results as JSON."""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


async def print_authorization_url(url: str) -> None:
    print(f"Open {url}", flush=True)


async def main(url: str) -> None:
    async with Client(url, auth=BrowserAuth("Python SDK", open_url=print_authorization_url)) as client:
        tools = await client.list_tools()
        caller = await client.call_tool("get_caller")
        progress: asyncio.Queue[float] = asyncio.Queue()

        async def on_progress(progress_value: float, _total: float | None, _message: str | None) -> None:
            await progress.put(progress_value)

        run = asyncio.create_task(client.call_tool("start_run", progress_callback=on_progress))
        progress_value = await progress.get()
        await client.call_tool("finish_run")
        results = {
            "tools": [tool.name for tool in tools.tools],
            "caller": json.loads(caller.content[0].text),
            "progress": progress_value,
            "run": (await run).content[0].text,
        }
    print(json.dumps(results))


asyncio.run(main(sys.argv[1]))
