"""A task that is awaited through a task group, by one that is gathered."""

import asyncio


def spin():
    sum(range(200_000))


async def price():
    while True:
        spin()
        await asyncio.sleep(0)


async def quote():
    await price()


async def fan_out():
    async with asyncio.TaskGroup() as group:
        group.create_task(quote())


async def checkout():
    await fan_out()


async def watch(task):
    await task


async def main():
    # Two tasks await this one, which so has a set of them.
    shared = asyncio.create_task(checkout())
    await asyncio.gather(watch(shared), watch(shared))


asyncio.run(main())
