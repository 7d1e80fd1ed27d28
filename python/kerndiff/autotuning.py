"""Under `triton.autotune`, a case says which configuration runs, so that each is checked."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from typing import Any

from kerndiff.patches import Patches

MOST_CONFIGS = 64  # the values of one attribute


def _autotuner() -> Any:
    return getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)


def most_configs() -> int:
    """Of any kernel in this process."""
    kind = _autotuner()
    tuners = [each for each in gc.get_objects() if issubclass(type(each), kind)] if kind else []
    return min(max((len(tuner.configs) for tuner in tuners), default=1), MOST_CONFIGS)


@contextlib.contextmanager
def choosing(number: int) -> Iterator[list[str]]:
    """Gives the list of the configurations that ran, in words."""
    chosen: list[str] = []

    def with_one_config(run: Callable[..., Any]) -> Callable[..., Any]:
        def run_one(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            every, tuner.nargs = tuner.configs, dict(zip(tuner.arg_names, args, strict=False))
            allowed = tuner.prune_configs(kwargs) if len(every) > 1 else every
            config = allowed[number % len(allowed)]
            settings = " ".join(f"{key}={value}" for key, value in config.kwargs.items())
            if (text := f"{tuner.base_fn.__name__} at {settings}") not in chosen:
                chosen.append(text)
            tuner.configs = [config]
            try:
                return run(tuner, *args, **kwargs)
            finally:
                tuner.configs = every

        return run_one

    patches = Patches()
    if kind := _autotuner():
        patches.wrap(kind, "run", with_one_config)
    with patches:
        yield chosen
