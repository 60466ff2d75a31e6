"""States what the comparison needs from a lock system."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from workloads import WARM_UP, Recipe, Workload

# Long enough for a holder's ticket to turn firm.
_LONG_HOLD_S = 0.3


class System(ABC):
    # Whether it gets faster on a name that it has seen. If not, one second of warm-up is enough.
    remembers_names = False

    def __init__(self, name: str, *recipes: Recipe) -> None:
        self.name = name
        self.recipes = recipes

    def supports(self, workload: Workload) -> bool:
        return workload.recipe in self.recipes

    @abstractmethod
    def warm_up(self, workload: Workload, seconds: int) -> None:
        """Have the JIT compile every JVM that the workload involves, unless it has already."""

    def measure(self, workload: Workload, seconds: int) -> float:
        """Return cycles a second."""
        with self.setting_for(workload):
            rate = self._run(workload, seconds)
        self.clean_up(workload)
        return rate

    def check_warm_up(self, workload: Workload, cycles: float) -> None:  # noqa: B027
        """Warn if a slow machine made the warm-up too short."""

    def clean_up(self, workload: Workload) -> None:  # noqa: B027
        """Remove what a round left that would disturb the next."""

    @contextmanager
    def setting_for(self, workload: Workload) -> Iterator[None]:
        """Provide the workload's warm-up, and the holder that a refused try needs."""
        with ExitStack() as stack:
            if workload.recipe == "refused_try":
                stack.enter_context(self._held_elsewhere(workload))
                time.sleep(_LONG_HOLD_S)
            if workload.warm_up_s:
                seconds = workload.warm_up_s if self.remembers_names else 1
                rate = self._run(replace(workload, moves=False), seconds)
                self.check_warm_up(workload, rate * seconds)
            yield

    def _exercise(self, instances: int, seconds: int) -> None:
        if seconds:
            self._run(replace(WARM_UP, instances=instances), seconds)

    @abstractmethod
    def _run(self, workload: Workload, seconds: int) -> float: ...

    @abstractmethod
    def _held_elsewhere(self, workload: Workload) -> AbstractContextManager[None]:
        """Hold the workload's name on an instance that is not among the workload's own."""
