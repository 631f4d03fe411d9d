"""Requests to a running service, and its errors as our own."""

import contextlib
import functools
import json
import os
import ssl
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import IO, Any, TypeVar, cast

import httpx
from pydantic import BaseModel, TypeAdapter

from rig.errors import BadInput, InstrumentError, NotFound, Refused, RigError, StorageError
from rig.models.run import Run, new_id
from rig.service import Progress
from rig.text import Upload, check_readable, one_line
from rig.tls import client_context, is_loopback

HTTP_STATUS: dict[type[RigError], int] = {
    BadInput: 422,
    NotFound: 404,
    Refused: 409,
    InstrumentError: 503,
}

NOTE_HEADER = "Powerrig-Export"

ResultT = TypeVar("ResultT")

LONG_WAIT_S = 3600
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class Http:
    def __init__(self, url: str, token: str | None = None, pin: str | None = None) -> None:
        self._url = url
        token = token or os.environ.get("RIG_TOKEN") or os.environ.get("RIG_READ_TOKEN")
        if token and not (token.isascii() and token.isprintable() and token == token.strip()):
            raise BadInput("The token has spaces or odd characters. Check RIG_TOKEN.")
        try:
            base = httpx.URL(f"{url.rstrip('/')}/api/v1")
        except httpx.InvalidURL:
            raise BadInput(f"{url!r} is not a URL. Write it like http://127.0.0.1:8250.") from None
        if base.scheme == "http" and pin:
            raise BadInput(f"{url} has no certificate to pin. Write https://, or give no pin.")
        if base.scheme == "http" and token and not _may_go_in_clear(base.host):
            raise Refused(
                f"The token would cross the network to {url} unencrypted, so it was not sent. "
                "Write https:// or, if the way there is private, set RIG_ALLOW_HTTP=1."
            )
        self._client = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(180, connect=5),
            verify=base.scheme == "https" and client_context(pin or os.environ.get("RIG_PIN")),
            trust_env=False,  # a proxy cannot reach a service on loopback
        )

    def close(self) -> None:
        self._client.close()

    def start(self, path: str, body: object = None) -> Run:
        return self.call(Run, "POST", path, body, headers={"Idempotency-Key": new_id()})

    def upload(
        self,
        result: type[ResultT],
        path: str,
        parts: list[tuple[str, Upload]],
        query: dict[str, Any],
        on_progress: Progress = lambda _: None,
    ) -> ResultT:
        for _, file in parts:
            check_readable(file.path, file.label)
        sent_bytes, total_bytes = 0, sum(file.path.stat().st_size for _, file in parts)

        def read(file: IO[bytes], size: int) -> bytes:
            nonlocal sent_bytes
            on_progress(sent_bytes / max(total_bytes, 1))
            sent_bytes += len(data := file.read(size))
            return data

        with contextlib.ExitStack() as stack:
            files = []
            for field, file in parts:
                reader = functools.partial(read, stack.enter_context(file.path.open("rb")))
                files.append((field, (one_line(file.path.name), SimpleNamespace(read=reader))))
            query = {key: value for key, value in query.items() if value}
            return self.call(result, "POST", path, files=files, params=query, timeout=LONG_WAIT_S)

    def call(
        self, result: type[ResultT], method: str, path: str, body: object = None, **options: Any
    ) -> ResultT:
        try:
            content = self.send(method, path, body, **options).json()
        except (json.JSONDecodeError, UnicodeError) as error:
            raise self._unreachable(error) from None
        return cast(ResultT, _adapter(result).validate_python(content))

    def send(
        self, method: str, path: str, body: object = None, stream: bool = False, **options: Any
    ) -> httpx.Response:
        """Sends a request. One with an Idempotency-Key is sent again if its answer is lost."""
        body = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        try:
            request = self._client.build_request(method, path, json=body, **options)
            try:
                response = self._client.send(request, stream=stream)
            except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError):
                if "Idempotency-Key" not in request.headers:
                    raise
                response = self._client.send(request)
            problem = None if response.is_success else _problem(response)
        except (httpx.HTTPError, ValueError) as error:
            raise self._unreachable(error) from None
        if problem:
            raise problem
        return response

    def chunks(self, response: httpx.Response) -> Iterator[bytes]:
        try:
            yield from response.iter_bytes()
        except httpx.HTTPError as error:
            raise StorageError(
                f"{self._url} broke off ({error}). Its own output says why."
            ) from None
        finally:
            response.close()

    def _unreachable(self, error: Exception) -> RigError:
        if any(isinstance(it, ssl.SSLCertVerificationError) for it in _causes(error)):
            return Refused(
                f"The certificate of {self._url} is not trusted ({error}). Set RIG_PIN to the pin "
                "that `rig serve` prints as it starts, or RIG_CA_FILE to its certificate."
            )
        fix = "Start `rig serve`, or check --url and RIG_URL."
        hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
        if hung_up and self._client.base_url.scheme == "http":
            fix += " A service that listens beyond loopback takes https://."
        return InstrumentError(f"No powerrig service answers at {self._url} ({error}). {fix}")


def _may_go_in_clear(host: str) -> bool:
    return is_loopback(host) or os.environ.get("RIG_ALLOW_HTTP") == "1"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _problem(response: httpx.Response) -> RigError:
    body = json.loads(response.read())
    problem = body if isinstance(body, dict) else {}
    kinds = {status: kind for kind, status in HTTP_STATUS.items()}
    kinds |= {401: Refused, 403: Refused, 413: BadInput, 429: Refused, 500: StorageError}
    message = str(problem.get("detail", f"{response.url} answered {response.status_code}."))
    return kinds.get(response.status_code, RigError)(message, problem.get("field"))
