"""Makes the synthesiser that the settings ask for."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from operators.errors import ModelError, SettingsError
from operators.voice.speech import Synthesiser
from sources.llm.connections import Connections
from sources.llm.slots import Slot
from sources.voice.speaking.cartesia import CARTESIA, Cartesia
from sources.voice.speaking.openai import OPENAI, OpenAiSpeech
from sources.voice.speaking.settings import SpeakingSettings
from sources.voice.speaking.voices import DEFAULT_VOICE, voice_files

log = logging.getLogger(__name__)


@asynccontextmanager
async def load_synthesiser(
    settings: SpeakingSettings, language: str, secret: Callable[[str], str | None]
) -> AsyncIterator[Synthesiser]:
    """Fetch, load and warm it off the event loop, or raise a FamiliarError that says what to mend."""
    if settings.synthesiser == "piper":
        if not settings.voice and not language.startswith("en"):
            log.warning("The default voice speaks English. Set voice in [voice] to one for %r.", language)
        files = await _fetch(settings.voice or DEFAULT_VOICE)
        yield await asyncio.to_thread(_warm_piper, *files, settings.speed)
        return
    is_cartesia = settings.synthesiser == "cartesia"
    if is_cartesia and not settings.voice:
        raise SettingsError("Cartesia has no default voice. Set voice in [voice] to the id of one.")
    given = Slot(
        model=settings.synthesiser_model,
        base_url=settings.synthesiser_url,
        api_key_env=settings.synthesiser_key_env,
    )
    service = (CARTESIA if is_cartesia else OPENAI).service(given, settings.synthesiser_timeout_s, secret)
    async with aclosing(await asyncio.to_thread(Connections)) as connections:
        if is_cartesia and settings.voice:
            yield Cartesia(service, connections, settings.voice, settings.speed, language)
        else:
            yield OpenAiSpeech(service, connections, settings.voice, settings.speed)


async def _fetch(voice: str) -> tuple[Path, Path]:
    """On a daemon thread, since a download cannot be cancelled and must not keep the process alive."""
    files: Future[tuple[Path, Path]] = Future()
    files.set_running_or_notify_cancel()

    def fetch() -> None:
        try:
            files.set_result(voice_files(voice))
        except Exception as error:
            files.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    return await asyncio.wrap_future(files)


def _warm_piper(model: Path, config: Path, speed: float) -> Synthesiser:
    try:
        from sources.voice.speaking.piper import Piper

        piper = Piper(model, config, speed)
        piper.render("Hello there.")
    except ImportError as error:
        raise SettingsError(f"Speaking needs {error.name}. Install familiar-flow[voice].") from error
    except Exception as error:  # the runtime's and the parsers' errors share no base
        raise ModelError(
            f"{model} is not a usable Piper voice ({type(error).__name__}). "
            "Download it and its .onnx.json again, or change voice in [voice]."
        ) from error
    return piper
