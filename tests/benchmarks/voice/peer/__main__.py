"""The cascade of Pipecat's own project template. It prints the user's transcripts as a JSON list."""

import argparse
import asyncio
import json
import time
from pathlib import Path

from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.workers.runner import WorkerRunner

from tests.benchmarks.voice.peer.transport import PARAMS, Microphone, Speaker
from tests.benchmarks.voice.peer.tuned import TunedPiper, TunedWhisper


class StandInModel(OpenAILLMService):
    def _token_usage(self, usage):
        """The stand-in leaves out the total, which Pipecat insists on."""
        usage.total_tokens = usage.prompt_tokens + usage.completion_tokens
        return super()._token_usage(usage)


async def converse(args: argparse.Namespace) -> list[str]:
    whisper, piper = (TunedWhisper, TunedPiper) if args.tuned else (WhisperSTTService, PiperTTSService)
    microphone, speaker, context = Microphone(PARAMS), Speaker(PARAMS), LLMContext()
    user, assistant = LLMContextAggregatorPair(
        context, user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    stt = whisper(settings=whisper.Settings(model=args.whisper))
    llm = StandInModel(base_url=args.url, api_key="none", settings=StandInModel.Settings(model=args.model))
    tts = piper(download_dir=args.voice.parent, settings=piper.Settings(voice=args.voice.stem))
    worker = PipelineWorker(Pipeline([microphone, stt, user, llm, tts, speaker, assistant]))

    started = asyncio.Event()
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    runner = WorkerRunner()
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    await asyncio.wait_for(started.wait(), 60)
    began = time.monotonic()
    await microphone.play(args.recording, began)
    await worker.cancel()
    await running
    speaker.save(args.output, began)
    return [message["content"] for message in context.get_messages() if message["role"] == "user"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--whisper", required=True, help="the model's folder")
    parser.add_argument("--voice", required=True, type=Path, help="a Piper .onnx file")
    parser.add_argument("--tuned", action="store_true")
    print(json.dumps(asyncio.run(converse(parser.parse_args()))))


if __name__ == "__main__":
    main()
