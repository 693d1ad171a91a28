"""Where tasks run: in this process, in Blenders on this machine, or on a Dask cluster."""

import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from imaging.errors import InputError
from imaging.progress import Progress
from synthgen.config import RunConfig
from synthgen.tasks import Outcome, Renderer, Task, pipes_may_break

_QUEUED_ON_A_CLUSTER = 2000


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Task, Progress], "Future[Outcome]"]
    at_once: int


def threads_each(run: RunConfig) -> int:
    if run.threads or run.workers < 2:
        return run.threads or 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // run.workers)


def open_pool(run: RunConfig) -> AbstractContextManager[Pool]:
    return _cluster(run) if run.scheduler else _local(run) if run.workers else _here()


@contextmanager
def _here() -> Iterator[Pool]:
    from synthgen.worker import perform

    def submit(task: Task, progress: Progress) -> "Future[Outcome]":
        future: Future[Outcome] = Future()
        future.set_result(perform(task, progress))
        return future

    yield Pool(submit, 1)


@contextmanager
def _local(run: RunConfig) -> Iterator[Pool]:
    idle: queue.SimpleQueue[Renderer] = queue.SimpleQueue()

    def render(task: Task, progress: Progress) -> Outcome:
        renderer = idle.get()
        try:
            return renderer.render(task, progress)
        finally:
            idle.put(renderer)

    # The threads only wait on pipes. None touches bpy, and all end here, as Blender requires.
    with pipes_may_break(), ThreadPoolExecutor(run.workers) as threads, ExitStack() as renderers:
        for _ in range(run.workers):
            idle.put(renderers.enter_context(closing(Renderer(run.blender, run.timeout_s))))
        yield Pool(lambda task, progress: threads.submit(render, task, progress), run.workers)


def render_alone(task: Task, executable: str | None, timeout_s: float | None) -> Outcome:
    """In a Blender of its own, so that a crash costs no Dask worker and none is left behind."""
    with closing(Renderer(Path(executable) if executable else None, timeout_s)) as renderer:
        return renderer.render(task)


@contextmanager
def _cluster(run: RunConfig) -> Iterator[Pool]:
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs Dask in this Python: pip install ".[cluster]"'
        ) from None
    try:
        resolve_address(run.scheduler)  # a client that fails at this hangs as it closes
        client = Client(run.scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {run.scheduler}: {error}") from None
    executable = str(run.blender or "")
    with client:
        cluster = client.get_executor(pure=False)
        yield Pool(
            lambda task, _: cluster.submit(render_alone, task, executable, run.timeout_s),
            _QUEUED_ON_A_CLUSTER,
        )
