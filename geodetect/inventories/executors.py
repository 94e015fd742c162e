"""Hands an inventory's scenes to threads or to a dask cluster, and collects what comes back."""

import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from geodetect.cores import CORES
from geodetect.errors import GeodetectError, MissingExtraError, ModelError, OutputError
from geodetect.inventories.jobs import Job, Watch, Work, perform
from geodetect.raster.source import without_secrets
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record

_LOCAL_THREADS = min(max(2, CORES // 4), 4)  # one scene is in the model while others are opened and decoded
_LOCAL_QUEUE, _CLUSTER_QUEUE = 4 * _LOCAL_THREADS, 2000
_POLL_S = 0.2
_CONNECT_S = 10


@dataclass(frozen=True)
class Workforce:
    executor: Executor
    queue_length: int
    job: Job


@contextmanager
def local_threads(job: Job) -> Iterator[Workforce]:
    watch = Watch()
    executor = ThreadPoolExecutor(_LOCAL_THREADS, "geodetect-scene")
    with warnings.catch_warnings():  # threads that each silence a warning for a moment can leave it silenced
        try:
            yield Workforce(executor, _LOCAL_QUEUE, replace(job, progress=watch))
        finally:
            watch.is_cancelled = True
            executor.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str, job: Job, progress: Progress) -> Iterator[Workforce]:
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingExtraError(
            "--scheduler needs dask. In geodetect's source folder, run: pip install '.[dask]'"
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise GeodetectError(
            f"No dask scheduler answers at {address}. Start one, and give its address as in tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            progress.message(f"The scheduler at {address} has no worker yet. Waiting for one.")
        yield Workforce(client.get_executor(pure=False), _CLUSTER_QUEUE, job)


def perform_all(
    stage: str, tasks: Mapping[str, Work], workforce: Workforce, progress: Progress
) -> Iterator[tuple[str, Record | str]]:
    """As they finish: the name of each task, with what it returned or a text that says why it failed."""
    waiting, done, job = iter(tasks.items()), 0, workforce.job
    running: dict[Future[Record | GeodetectError], str] = {}
    while done < len(tasks):
        for name, work in islice(waiting, workforce.queue_length - len(running)):
            running[workforce.executor.submit(perform, job, work)] = name
        if isinstance(job.progress, Watch) and (windows := job.progress.windows):
            progress.advance(f"scene {done + 1} of {len(tasks)}", *windows)
        else:
            progress.advance(stage, done, len(tasks))
        for future in wait(running, _POLL_S, FIRST_COMPLETED).done:
            name = running.pop(future)
            done += 1
            yield name, _outcome(future, name)
    if tasks:
        progress.advance(stage, done, len(tasks))


def _outcome(future: Future[Record | GeodetectError], name: str) -> Record | str:
    """What would be wrong with every scene is raised."""
    if future.cancelled():
        raise GeodetectError("The dask scheduler was lost. Start it again, and run the same command to resume.")
    answer = future.exception() or future.result()
    if not isinstance(answer, BaseException):
        return answer
    if isinstance(answer, ModelError | OutputError):
        raise answer
    if isinstance(answer, GeodetectError):
        return str(answer) if name in str(answer) else f"{name}: {answer}"
    if isinstance(answer, MemoryError) or type(answer).__name__ == "KilledWorker":
        return f"{name} used up the memory, or ended each worker that tried it. Save it in tiles."
    cause = " ".join(without_secrets(str(answer)).split())[:200]
    return f"{name} could not be scanned ({type(answer).__name__}: {cause}). Check it with `geodetect info`."
