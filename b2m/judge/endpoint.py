"""A model behind an OpenAI-compatible URL."""

import asyncio
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
import openai

from b2m.agents.readers import of_completion
from b2m.agents.usage import Spent
from b2m.core.settings import ModelSettings
from b2m.system import interrupts
from b2m.system.errors import Refusal

RETRIES = 3
POLL = 0.05
WHERE = "under [model] in b2m.toml"


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        """Some servers send a list, in which a model's thoughts are parts of another type."""
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Endpoint:
    """A client for the server that the settings name. It sends no key but the one that they name."""

    def __init__(self, settings: ModelSettings) -> None:
        if not settings.url or not settings.name:
            raise Refusal("An endpoint needs both a url and a name.", f"Set them {WHERE}.")
        try:
            url = urlsplit(settings.url)
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and settings.url.isprintable()
        except ValueError:
            usable = False
        if not usable:
            raise Refusal("The model's url is no HTTP address.", f"Set one like http://127.0.0.1:8080/v1 {WHERE}.")
        self._settings, self._url = settings, url
        self._key = _key(settings.api_key_env)
        self._secrets = [secret for secret in (self._key, unquote(url.password or url.username or "")) if secret]
        self._takes_schema = True
        self.on_call: Callable[[Spent], None] = lambda _: None
        self.name = self._redact(settings.name)

    def ask(self, prompts: Sequence[str], schema: dict[str, Any] | None = None) -> list[str]:
        """An answer for each prompt, in order: "" if it was empty or cut off. One failed call ends them all."""
        stop = threading.Event()
        # The loop gets a thread of its own, so that no signal handler raises in the middle of it.
        with ThreadPoolExecutor(1) as pool:
            try:
                answers = pool.submit(lambda: asyncio.run(self._ask_all(prompts, schema, stop)))
                while not wait([answers], POLL).done:
                    interrupts.check()
                return answers.result()
            finally:
                stop.set()

    async def _ask_all(self, prompts: Sequence[str], schema: dict[str, Any] | None, stop: threading.Event) -> list[str]:
        slots = asyncio.Semaphore(self._settings.max_in_flight)

        async def ask_one(prompt: str) -> str:
            async with slots:
                return await self._answer(client, prompt, schema)

        async with openai.AsyncOpenAI(
            base_url=self._url._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(self._url.query)),
            api_key="unused",  # See _headers.
            timeout=None,  # The package times each read, so a server that trickles would never run out of time.
            max_retries=RETRIES,
        ) as client:
            calls = [asyncio.create_task(ask_one(prompt)) for prompt in prompts]
            answers = asyncio.gather(*calls)
            while not answers.done() and not stop.is_set():
                await asyncio.wait([answers], timeout=POLL)
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
            return await answers

    async def _answer(self, client: openai.AsyncOpenAI, prompt: str, schema: dict[str, Any] | None) -> str:
        seconds = self._settings.timeout
        try:
            async with asyncio.timeout(seconds):
                body = await self._post(client, prompt, schema)
            self.on_call(of_completion(body).priced(self._settings.prices))
            choices = msgspec.json.decode(body, type=_Completion).choices
        except TimeoutError:
            raise self._refusal(f"gave no answer in {seconds:g} s", "Raise timeout or lower max_in_flight") from None
        except openai.APIStatusError as error:
            cause = f"answered with status {error.status_code}: {error.response.text}"
            raise self._refusal(cause, self._remedy(error.status_code)) from None
        except openai.APIError as error:
            cause = f"cannot be reached: {str(error.__cause__ or '') or error}"
            raise self._refusal(cause, "Start the server, or mend url") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            cause = f"sent what is no chat completion: {body.decode(errors='replace') or 'nothing'}"
            raise self._refusal(cause, "Check url, which mostly ends in /v1,") from None
        if not choices or choices[0].finish_reason in ("length", "content_filter"):
            return ""
        return self._redact(choices[0].message.text)

    async def _post(self, client: openai.AsyncOpenAI, prompt: str, schema: dict[str, Any] | None) -> bytes:
        """The body of the server's reply. A server that refuses the schema is asked again without it."""

        async def send(**more: object) -> bytes:
            body = {"model": self._settings.name, "messages": [message], **more}
            return await client.post("/chat/completions", cast_to=bytes, body=body, options={"headers": headers})

        message = {"role": "user", "content": prompt.encode(errors="replace").decode()}
        headers = self._headers(client)
        if schema is None or not self._takes_schema:
            return await send()
        try:
            offer = {"name": "answer", "schema": schema, "strict": True}
            return await send(response_format={"type": "json_schema", "json_schema": offer})
        except openai.APIStatusError as error:
            if error.status_code not in (400, 422) and not re.search("response_format|schema", error.response.text):
                raise
        # The schema was to blame only if the same call succeeds without it.
        body = await send()
        self._takes_schema = False
        return body

    def _headers(self, client: openai.AsyncOpenAI) -> dict[str, str | openai.Omit]:
        """The headers to send, and no others.

        The package fills its headers from OPENAI_* variables, which are not meant for this server.
        """
        ours: dict[str, str | openai.Omit] = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "b2m",
            "Authorization": f"Bearer {self._key}" if self._key else openai.Omit(),
        }
        return {name: openai.Omit() for name in client.default_headers if name not in ours} | ours

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            variable = self._settings.api_key_env
            return f"Check the key in ${variable}, named" if variable else "Name the key's variable as api_key_env"
        if status == 429:
            return "Try again later, or lower max_in_flight"
        return "Try again later, or change url" if status >= 500 else "Check url and name"

    def _refusal(self, cause: str, remedy: str) -> Refusal:
        address = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}{self._url.path}"
        # Redact before cutting, or half a key would be left.
        said = " ".join(self._redact(f"{address} {cause}").split())[:500].rstrip(".")
        return Refusal(f"The model {self.name} at {said}.", f"{remedy} {WHERE}.")

    def _redact(self, text: str) -> str:
        """The text without the secrets, plain or JSON-escaped. A short one counts only as a whole word."""
        for secret in self._secrets:
            pattern = "".join(rf"(?:{re.escape(c)}|\\u(?i:{ord(c):04x}))" for c in secret)
            pattern = pattern.replace("/", r"\\?/").replace('"', r'\\?"')
            text = re.sub(pattern if len(secret) >= 8 else rf"(?<!\w){pattern}(?!\w)", "[redacted]", text)
        return text


def _key(variable: str | None) -> str:
    """The API key in an environment variable, or "" if the settings name none."""
    if variable is None:
        return ""
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        # It may be the key itself, so it is not repeated.
        raise Refusal("api_key_env is not the name of a variable.", f"Export the key, and name its variable {WHERE}.")
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Refusal(
            f"The model's key should be in ${variable}, which is unset or empty.", "Export it, and try again."
        )
    if not (key.isascii() and key.isprintable()):
        raise Refusal(f"The key in ${variable} has characters that HTTP cannot carry.", "Export it again.")
    return key
