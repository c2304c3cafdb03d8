"""Run jobs side by side, in processes that can be stopped one at a time."""

import pickle
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice
from queue import SimpleQueue

import cloudpickle
import joblib

from pycausal_iv.comparison.attempt import Attempt, Job, attempt, failed
from pycausal_iv.errors import require_jobs, require_timeout
from pycausal_iv.progress import progress_bar
from r_bridge.process import WAKE_SECONDS, Crashed, Worker

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # joblib's count of the cores
)


def run_jobs(
    jobs: Sequence[Job], *, n_jobs: int, timeout: float | None, progress: bool | None, text: str
) -> Generator[tuple[int, Attempt], None, None]:
    """Yield each job's place and attempt as it ends. One lane with no timeout needs no process."""
    require_jobs(n_jobs)
    require_timeout(timeout)
    lanes = max(min(joblib.effective_n_jobs(n_jobs), len(jobs)), 1)
    with progress_bar(progress, text, total=len(jobs)) as bar:
        if lanes == 1 and timeout is None:
            for place, job in enumerate(jobs):
                yield place, attempt(job)
                bar.update()
            return
        pool, threads = Pool(lanes, timeout), ThreadPoolExecutor(lanes)
        try:
            waiting, places = enumerate(jobs), dict[Future[Attempt], int]()
            while True:
                for place, job in islice(waiting, 2 * lanes - len(places)):
                    places[threads.submit(pool.attempt, job)] = place
                if not places:
                    return
                for future in wait(places, WAKE_SECONDS, FIRST_COMPLETED).done:
                    yield places.pop(future), future.result()
                    bar.update()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            pool.close()


class Pool:
    """Worker processes that share the cores evenly."""

    def __init__(self, size: int, timeout: float | None) -> None:
        share = dict.fromkeys(THREAD_LIMITS, str(max(joblib.cpu_count() // size, 1)))
        self.timeout, self.closed = timeout, threading.Event()

        def environment() -> dict[str, str]:
            if self.closed.is_set():
                raise Crashed("The pool is closed.")
            return share

        self.workers = [Worker(attempt.__module__, environment) for _ in range(size)]
        self.idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self.workers:
            self.idle.put(worker)

    def attempt(self, job: Job) -> Attempt:
        worker, start = self.idle.get(), time.perf_counter()

        def ask(work: Callable[[], Attempt], timeout: float | None) -> Attempt:
            return pickle.loads(worker.ask(cloudpickle.dumps(work), timeout))

        try:
            if self.timeout is not None:
                ask(partial(attempt, Job(dict, job.modules)), None)
                start = time.perf_counter()
            return ask(partial(attempt, job), self.timeout)
        except Exception as error:
            return Attempt(seconds=time.perf_counter() - start, **failed(error))
        finally:
            self.idle.put(worker)

    def close(self) -> None:
        self.closed.set()
        for worker in self.workers:
            worker.stop()
