"""The studio's addresses, and who may use them."""

import asyncio
import contextlib
import mimetypes
import threading
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import msgspec
from cachetools import TTLCache
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import PALETTE
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.pipeline.options import MAX_STYLES
from stylemixer_jax.progress import watched
from stylemixer_jax.storage import EXAMPLES
from stylemixer_jax.studio.bench import Bench
from stylemixer_jax.studio.files import Upload
from stylemixer_jax.studio.job import Cancelled, Job
from stylemixer_jax.studio.order import Order

MAX_UPLOAD = 100 * 2**20
# The page sends again whatever the server has let go.
KEEP_SECONDS, KEEP_BYTES, KEEP_TABS = 24 * 3600, 2**31, 4
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:",
    "cache-control": "no-store",
}

# Windows may have another type on record, under which a browser would not run the page.
mimetypes.add_type("text/javascript", ".js")


class Routes:
    def __init__(self, mixer: StyleMixer, hosts: Sequence[str]) -> None:
        self.closing = threading.Event()
        self._engine = mixer.engine
        self._benches: TTLCache[str, Bench] = TTLCache(KEEP_TABS, KEEP_SECONDS)
        self._uploads: TTLCache[str, Upload] = TTLCache(
            KEEP_BYTES, KEEP_SECONDS, getsizeof=lambda upload: len(upload.stored)
        )
        self.app = Starlette(
            routes=[
                Route("/setup", _setup),
                Route("/upload", self._upload, methods=["POST"]),
                Route("/tabs/{tab}/orders", self._order, methods=["POST"]),
                Route("/tabs/{tab}/progress", self._progress),
                Mount("/examples", StaticFiles(directory=EXAMPLES)),
                Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
            ],
            middleware=[Middleware(TrustedHostMiddleware, hosts), Middleware(_own_page_only)],
            exception_handlers=dict.fromkeys(
                (StyleMixerError, msgspec.DecodeError, ClientDisconnect, Cancelled), _refusal
            ),
            lifespan=self._forgetting,
        )

    async def _upload(self, request: Request) -> Response:
        upload = Upload(request.query_params.get("name", "upload"), await _body(request))
        facts = await run_in_threadpool(upload.describe)
        self._uploads[facts["id"]] = upload
        return JSONResponse(facts)

    async def _order(self, request: Request) -> Response:
        order, tab = msgspec.json.decode(await _body(request), type=Order), _tab(request)
        if missing := [file for file in order.files if file not in self._uploads]:
            return JSONResponse({"missing": missing}, 409)
        uploads = {file: self._uploads[file] for file in order.files}
        bench = self._benches.setdefault(tab, Bench(self._engine))
        if order.task == "draft":  # A proxy may not pass on that the page has stopped waiting.
            for outdated in bench.jobs:
                if outdated.task != "export":
                    outdated.cancelled.set()

        bench.jobs.append(job := Job(order.task, self.closing))
        with watched(job.watch):
            task = getattr(bench, order.task)
            work = asyncio.ensure_future(run_in_threadpool(task, order, uploads, job))
        while not work.done():
            await asyncio.wait([work], timeout=0.05)
            if self.closing.is_set() or await request.is_disconnected():
                job.cancelled.set()
        bench.jobs.remove(job)
        made = work.result()
        if isinstance(made, bytes):
            return Response(made, media_type="image/png")
        return JSONResponse(made)

    async def _progress(self, request: Request) -> Response:
        bench = self._benches.get(_tab(request))
        return JSONResponse({job.task: job.doing for job in (bench.jobs if bench else ())})

    @contextlib.asynccontextmanager
    async def _forgetting(self, _: Starlette) -> AsyncIterator[None]:
        async def expire() -> None:
            while True:
                await asyncio.sleep(60)
                self._uploads.expire()
                self._benches.expire()

        expiring = asyncio.ensure_future(expire())
        yield
        expiring.cancel()
        self._uploads.clear()
        self._benches.clear()


def _own_page_only(app: ASGIApp) -> ASGIApp:
    """Another site's page can add no header without leave, which this server never gives."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        is_foreign = scope.get("method") == "POST" and "x-studio" not in Request(scope).headers
        handler = PlainTextResponse("only the studio's page may ask", 403) if is_foreign else app
        await handler(scope, receive, with_headers)

    return guarded


async def _setup(_: Request) -> Response:
    examples = {
        kind: sorted(path.name for path in (EXAMPLES / kind).iterdir())
        for kind in ("photos", "paintings")
    }
    colors = [f"#{bytes(color).hex()}" for color in PALETTE[:MAX_STYLES]]
    return JSONResponse({"examples": examples, "colors": colors, "maxUpload": MAX_UPLOAD})


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD:
            raise HTTPException(413, f"an upload may be {MAX_UPLOAD >> 20} MB")
    return bytes(body)


def _tab(request: Request) -> str:
    return request.path_params["tab"]


async def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 503 if isinstance(error, Cancelled) else 400)
