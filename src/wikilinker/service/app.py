"""The HTTP routes. The names of the route functions are part of the OpenAPI operation ids, so they must not change."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any

import orjson
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from wikilinker.batch.inputs import validate_record
from wikilinker.batch.jobs import DOCUMENT_OVERHEAD_COST, link_items
from wikilinker.config import LinkOptions
from wikilinker.corpora.nif import NIF, add_links, parse_nif, serialize_nif
from wikilinker.errors import DocumentError
from wikilinker.linking.linker import Linker
from wikilinker.linking.schema import Document, Failure, Mention, Result
from wikilinker.rendering.page import render_page_frame
from wikilinker.service.live import LiveLinker

MAX_BODY_BYTES = 32_000_000
MAX_BATCH_DOCUMENTS = 10_000
MAX_TITLE_CHARACTERS = 1000
# Requests are queued by their cost in characters, so that cheap requests never wait for expensive ones.
THREAD_COUNTS_BY_MAX_COST = {30_000: 4, 500_000: 2, math.inf: 2}
TURTLE_MEDIA_TYPE = "application/x-turtle"

type BodyHandler = Callable[[Linker, str, LinkOptions], Response]


class ErrorResponse(BaseModel):
    detail: str


def _describe_error_responses(*status_codes: int) -> dict[int | str, dict[str, Any]]:
    return {status_code: {"model": ErrorResponse} for status_code in status_codes}


def _describe_request_body(content: dict[str, Any]) -> dict[str, Any]:
    """Return the OpenAPI description of a body with these media types.

    FastAPI can't derive it, since the routes read raw bodies to limit their size and validate documents separately.
    """
    return {"requestBody": {"required": True, "content": content}}


def _describe_json_body() -> dict[str, Any]:
    document_schema = Document.model_json_schema()
    del document_schema["$defs"]  # References to it would not resolve in the OpenAPI document, so Mention is inlined.
    document_schema["properties"]["mentions"]["anyOf"][0]["items"] = Mention.model_json_schema()
    batch_schema = {"type": "array", "items": document_schema, "maxItems": MAX_BATCH_DOCUMENTS}
    media_type = {"schema": {"anyOf": [document_schema, batch_schema]}, "example": {"text": "Gore flew to Paris."}}
    return _describe_request_body({"application/json": media_type})


def _describe_nif_body() -> dict[str, Any]:
    media_type = {"schema": {"type": "string"}}
    example = f'<urn:a#char=0,5> <{NIF.isString}> "Paris" .'
    return _describe_request_body({TURTLE_MEDIA_TYPE: media_type, "text/plain": media_type | {"example": example}})


async def _read_body(request: Request) -> str:
    size_error = HTTPException(413, f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
        raise size_error
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise size_error
        return body.decode("utf-8-sig")
    except UnicodeDecodeError, ClientDisconnect:
        raise HTTPException(400, "The body is truncated or is not UTF-8 text.") from None


def _estimate_request_cost(body: str) -> int:
    """Return the cost of linking `body`, in characters, without parsing it."""
    document_count = body.lower().count('"text"')
    return len(body) + DOCUMENT_OVERHEAD_COST * document_count


def _link_json_body(linker: Linker, body: str, options: LinkOptions) -> Response:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}") from None
    is_batch = isinstance(payload, list)
    records = payload if is_batch else [payload]
    if len(records) > MAX_BATCH_DOCUMENTS:
        raise HTTPException(413, f"A batch may have at most {MAX_BATCH_DOCUMENTS:,} documents.")
    results = link_items(linker, [validate_record(record) for record in records], options)
    if not is_batch and isinstance(results[0], Failure):
        raise DocumentError(results[0].error)
    return Response(orjson.dumps(results if is_batch else results[0]), media_type="application/json")


def _link_nif_body(linker: Linker, body: str, options: LinkOptions) -> Response:
    graph, contexts = parse_nif(body)
    for context in contexts:
        spans = [{"start": phrase.start, "end": phrase.end} for phrase in context.phrases]
        document = Document.from_value({"text": context.text, "mentions": spans or None})
        (result,) = linker.link_documents([document], options)
        add_links(graph, context, result.mentions)
    return Response(serialize_nif(graph), media_type=f"{TURTLE_MEDIA_TYPE}; charset=utf-8")


def _create_validation_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        parameter = ".".join(map(str, first_error["loc"][1:]))
        detail = f"{parameter}: {first_error['msg']}"
    else:
        detail = str(error)
    detail_without_surrogates = detail.encode(errors="replace").decode()
    return JSONResponse({"detail": detail_without_surrogates}, 422)


def create_app(live_linker: LiveLinker) -> FastAPI:
    # A thread that has called the JVM stays attached to it, so these pools never replace their threads.
    pools = {max_cost: ThreadPoolExecutor(thread_count) for max_cost, thread_count in THREAD_COUNTS_BY_MAX_COST.items()}

    async def run_in_pool[T](function: Callable[[], T], cost: int = 0) -> T:
        pool = next(pool for max_cost, pool in pools.items() if cost <= max_cost)
        return await asyncio.wrap_future(pool.submit(function))

    async def handle_request(request: Request, link_body: BodyHandler, options: LinkOptions) -> Response:
        body = await _read_body(request)
        return await run_in_pool(lambda: link_body(live_linker.linker, body, options), _estimate_request_cost(body))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with live_linker.watch_home():
            yield

    app = FastAPI(
        title="wikilinker",
        version=version("wikilinker"),
        description=f"A body may have {MAX_BODY_BYTES:,} bytes, and a batch {MAX_BATCH_DOCUMENTS:,} documents.",
        lifespan=lifespan,
        redoc_url=None,
    )
    app.add_exception_handler(DocumentError, _create_validation_response)
    app.add_exception_handler(RequestValidationError, _create_validation_response)

    @app.post(
        "/link",
        response_model=Result | list[Result | Failure],
        responses=_describe_error_responses(400, 413, 422),
        openapi_extra=_describe_json_body(),
    )
    async def link(request: Request, options: Annotated[LinkOptions, Query()]) -> Response:
        """Link one document, or a list. In a list, the result of an invalid document is an error at the same index."""
        return await handle_request(request, _link_json_body, options)

    @app.post(
        "/nif",
        response_class=Response,
        responses=_describe_error_responses(400, 413, 422) | {200: {"content": {TURTLE_MEDIA_TYPE: {}}}},
        openapi_extra=_describe_nif_body(),
    )
    async def link_nif(request: Request, options: Annotated[LinkOptions, Query()]) -> Response:
        """Link NIF as GERBIL sends it: its phrases if it has any, or else the mentions that the linker detects."""
        return await handle_request(request, _link_nif_body, options)

    @app.get("/concept", responses=_describe_error_responses(404, 422))
    async def concept(title: Annotated[str, Query(max_length=MAX_TITLE_CHARACTERS)]) -> dict[str, Any]:
        """Look up a concept by its title, through redirects."""
        if not (description := await run_in_pool(lambda: live_linker.linker.concept(title))):
            raise HTTPException(404, f"There is no concept {title!r}.")
        return description

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Return the served snapshot and the date of its data. `problem` is the error in loading a newer snapshot."""
        linker = live_linker.linker
        return {
            "status": "ok",
            "snapshot": linker.snapshot,
            "data_reaches": linker.manifest.watermark.isoformat(),
            "problem": live_linker.reload_error,
        }

    @app.get("/", include_in_schema=False)
    async def get_page() -> HTMLResponse:
        head, tail = render_page_frame(is_interactive=True)
        return HTMLResponse(head + tail)

    return app
