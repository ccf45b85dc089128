"""Shows which stage is running and how far it is, on standard error."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import SparkContext
from rich import progress
from rich.console import Console

_REFRESH_S, _LOG_EVERY_S = 0.5, 30.0


class Progress:
    """A bar on a terminal; in a log, a line a stage and another every half minute."""

    def __init__(self, context: SparkContext, shown: bool) -> None:
        self._tracker = context.statusTracker()
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True
        )

    def say(self, text: str) -> None:
        self._console.print(text)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        bar = progress.Progress(
            progress.TextColumn("{task.description:<10}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=1 / _REFRESH_S,
            disable=not self._console.is_terminal,
        )
        task, finished = bar.add_task(name, total=None), threading.Event()

        def follow() -> None:
            while not finished.wait(_LOG_EVERY_S if bar.disable else _REFRESH_S):
                done, total = self._tasks()
                bar.update(task, completed=done, total=total or None)
                if bar.disable:
                    self.say(f"{name}: {done} of {total} tasks of this step")

        follower = threading.Thread(target=follow, daemon=True)
        if bar.disable:
            self.say(f"{name} ...")
        else:
            bar.start()
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()
            if not bar.disable:
                bar.stop()

    def _tasks(self) -> tuple[int, int]:
        stages = list(
            filter(None, map(self._tracker.getStageInfo, self._tracker.getActiveStageIds()))
        )
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)
