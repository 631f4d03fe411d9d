"""The operator's page and the API reference, as plain files. They use only the public routes."""

import importlib.util
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_PAGE = Path(__file__).parents[1] / "page"
_HEADERS = {
    # No other site may frame the page: a stolen click could cut power.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def add_page(app: FastAPI) -> None:
    swagger = importlib.util.find_spec("fastapi_offline")
    assert swagger and swagger.origin
    app.mount("/swagger", _Files(directory=Path(swagger.origin).with_name("static")))
    app.mount("/page", _Files(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    def home() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    def reference() -> FileResponse:
        return FileResponse(_PAGE / "reference.html", headers=_HEADERS)
