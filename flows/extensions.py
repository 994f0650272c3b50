"""Find the functions that `[flow]` names, and fit them to the graph's seams."""

import importlib.util
import inspect
import sys
from collections.abc import AsyncGenerator, Callable
from functools import reduce
from pathlib import Path
from typing import Any

import reactivex as rx
from reactivex import Observable

from flows.config.config import Config
from flows.config.files import files_in
from flows.config.models import Flow, ProviderEntry
from operators.bridge import Operator, at_once, from_async, from_call
from operators.errors import SettingsError
from operators.events import Event, Report, Trouble
from operators.messages import Channel, Input
from operators.model import Piece, Retract
from operators.stream import defer
from operators.turn.drafts import by_draft
from operators.turn.turn import Contribution, Provider, Section, Turn

BUILT_IN = {"pre_processors": ("stepped_thinking",), "post_processors": ("style_rewrite",)}
_ARGUMENTS = {
    "inputs": 0,
    "providers": 1,
    "pre_processors": 1,
    "post_processors": 2,
    "transforms": 1,
    "sinks": 1,
}


def check(config: Config) -> None:
    """Load everything that any settings file names, and raise SettingsError for the first that is wrong."""
    channels = (Channel(path.stem) for path in files_in(config.home.channels, ".toml"))
    extensions = Extensions(config.home.path)
    for flow in {config.settings.flow, *(config.in_force(channel).flow for channel in channels)}:
        for seam, count in _ARGUMENTS.items():
            for name in (getattr(each, "use", each) for each in getattr(flow, seam)):
                if name not in BUILT_IN.get(seam, ()):
                    try:
                        inspect.signature(extensions.find(name)).bind(*[None] * count)
                    except TypeError:
                        raise SettingsError(
                            f"flow.{seam}: {name} must be a function of {count} arguments."
                        ) from None


class Extensions:
    """Each is looked up inside its own stage, so that a name mistyped while running costs only that stage."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, name: str) -> Callable[..., Any]:
        module, _, function = name.partition(":")
        if not function:
            raise SettingsError(
                f'[flow] names "{name}". Write it as "file:function" or "package.module:function".'
            )
        try:
            found: Callable[..., Any] = getattr(self._module(module), function)
        except Exception as error:  # importing runs the developer's code
            where = f"{self._folder / module}.py, or an installed module"
            raise SettingsError(f'[flow] names "{name}" ({where}): {type(error).__name__}: {error}') from None
        return found

    def call(self, name: str, *arguments: object, gives: Any = object) -> Observable[Any]:
        """What a plain, async or generating function gives, or the observable that it returns, without Nones."""

        def checked(value: object) -> object:
            if not isinstance(value, gives):
                raise TypeError(f"{name} gave a {type(value).__name__}")
            return value

        results = defer(lambda _: _as_observable(self.find(name)(*arguments)))
        return results.filter(lambda value: value is not None).map(checked)

    def provider(self, entry: ProviderEntry) -> Provider:
        def provide(turn: Turn) -> Observable[Contribution]:
            given = self.call(entry.use, turn, gives=str | Section)
            return given.map(lambda each: Section(entry.use, each) if isinstance(each, str) else each)

        return Provider(entry.use, provide, entry.deadline_s, entry.cheap)

    def transform(self, flow: Flow) -> Operator[Piece, Piece]:
        def apply(chunks: Observable[str]) -> Observable[Piece]:
            changed = reduce(lambda stream, name: self.find(name)(stream), flow.transforms, chunks)
            return changed.map(str.strip).filter(bool)

        return by_draft(apply, [Retract()]) if flow.transforms else lambda chunks: chunks

    def inputs(self, flow: Flow, report: Report) -> Observable[Input]:
        sources = (self.call(name, gives=Input).pipe(_reporting(name, report)) for name in flow.inputs)
        return rx.merge(*sources)

    def sinks(self, flow: Flow, events: Observable[Event], report: Report) -> Observable[object]:
        sinks = (self.call(name, events).pipe(_reporting(name, report)) for name in flow.sinks)
        return rx.merge(*sinks)

    def _module(self, name: str) -> object:
        path = self._folder / f"{name}.py"
        if not (name.isidentifier() and path.is_file()):
            return importlib.import_module(name)
        key = f"familiar_extension_{abs(hash(path))}_{name}"  # so that a file cannot shadow a package
        if key not in sys.modules:
            spec = importlib.util.spec_from_file_location(key, path)
            assert spec and spec.loader
            sys.modules[key] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[key])
            except Exception:
                del sys.modules[key]
                raise
        return sys.modules[key]


def _as_observable(result: Any) -> Observable[Any]:
    if isinstance(result, Observable):
        return result
    if isinstance(result, AsyncGenerator):
        return from_async(lambda: result)
    return from_call(lambda: result) if inspect.isawaitable(result) else at_once(result)


def _reporting(name: str, report: Report) -> Operator[Any, Any]:
    def end(error: Exception, _: object) -> Observable[Any]:
        report(Trouble(doing=f"the extension {name}, now stopped,", error=error))
        return rx.empty()

    return lambda stream: stream.catch(end)
