"""What a model call may cost, and what it did."""

from operators.cost.amounts import Amount
from operators.model import Request, estimate_tokens
from sources.llm.client import Progress
from sources.llm.endpoint import Endpoint
from sources.llm.protocol import PromptDetails
from sources.llm.slots import Slot

IMAGE_TOKENS = 1000
MAX_TOKENS = 10**8  # a server's count is believed up to here
MAX_USD = 10**4  # and its charge
UNKNOWN_USD_PER_TOKEN = 1e-5  # set aside until a model's first answer shows its price


class Billing:
    """Remembers what each model last charged for a token, to price the calls that were cut short."""

    def __init__(self) -> None:
        self._usd_per_token: dict[Endpoint, float] = {}

    def at_most(self, endpoint: Endpoint, slot: Slot, request: Request) -> Amount:
        read, written = _prompt_tokens(request), slot.max_tokens or request.max_tokens
        guess = (read + written) * self._usd_per_token.get(endpoint, UNKNOWN_USD_PER_TOKEN)
        return Amount(slot.prices.usd(read, 0, written) if slot.prices else guess, read + written)

    def charge(self, endpoint: Endpoint, slot: Slot, request: Request, progress: Progress) -> Amount:
        """The server's figures, and estimates for those that it did not send."""
        usage = progress.usage
        read = _believed(usage.prompt_tokens, _prompt_tokens(request))
        written = _believed(usage.completion_tokens, progress.written_tokens)
        cached = min(read, _believed((usage.prompt_tokens_details or PromptDetails()).cached_tokens, 0))
        tokens = read + written
        if isinstance(usage.cost, int | float) and 0 <= usage.cost <= MAX_USD:
            self._usd_per_token[endpoint] = usage.cost / max(tokens, 1)
            return Amount(usage.cost, tokens)
        if progress.finish_reason:
            self._usd_per_token.setdefault(endpoint, 0)
        guess = tokens * self._usd_per_token.get(endpoint, 0)
        return Amount(slot.prices.usd(read, cached, written) if slot.prices else guess, tokens)


def _prompt_tokens(request: Request) -> int:
    return sum(estimate_tokens(each.content) + IMAGE_TOKENS * len(each.images) for each in request.messages)


def _believed(count: int | None, estimate: int) -> int:
    return count if count and 0 < count <= MAX_TOKENS else estimate
