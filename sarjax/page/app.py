"""The page's addresses. All lie under a secret token, and none takes a file's name."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flask import Flask, Response, abort, request

from sarjax import USERS_ERRORS
from sarjax.labelling.sitting import PATIENCE, Json, Sitting
from sarjax.page.pictures import Pictures

HOSTS = ("127.0.0.1", "localhost")  # at any port, which `ssh -L` may change
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Progress:
    """Of work that takes a while."""

    doing: str = ""
    share: float | None = None  # if it is known
    lines: list[str] = field(default_factory=list)  # what came of it
    failed: bool = False

    def at(self, doing: str, share: float | None = None) -> None:
        self.doing = doing
        self.share = share


@dataclass
class Desk:
    """What the page shows. It has no sitting until the pool has been learnt."""

    finish: Callable[[Progress], list[str]]
    outputs: list[str]  # the files that `finish` writes
    preparing: Progress = field(default_factory=Progress)
    finishing: Progress = field(default_factory=Progress)
    display: Json = field(default_factory=dict)  # the ways to show a chip
    pictures: Pictures | None = None
    sitting: Sitting | None = None
    _one_finish: Any = field(default_factory=threading.Lock)

    def start_finishing(self) -> None:
        if self._one_finish.acquire(blocking=False):
            self.finishing = Progress("Reading the chips")
            threading.Thread(target=self._finish, args=[self.finishing], daemon=True).start()

    def _finish(self, progress: Progress) -> None:
        try:
            progress.lines = self.finish(progress)
        except Exception as error:  # the page must not wait for ever
            progress.lines = [str(error)]
            progress.failed = True
        finally:
            self._one_finish.release()
            progress.at("")


def make_app(desk: Desk, token: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = 2**20

    @app.before_request
    def refuse_strangers() -> None:
        given = request.path.split("/")[1]
        if (
            not secrets.compare_digest(given.encode(), token.encode())
            or request.host.partition(":")[0] not in HOSTS
            or request.origin not in (None, f"http://{request.host}")
        ):
            abort(403, "Open the whole address that sarjax label printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    for kind in USERS_ERRORS:
        app.register_error_handler(kind, lambda error: ({"error": str(error)}, 409))

    def sitting() -> Sitting:
        return desk.sitting or abort(503, "The pool is still being learnt.")

    def chip(row: Any) -> int:
        return row if isinstance(row, int) and 0 <= row < len(sitting().entries) else abort(404)

    def overview(patience: float = PATIENCE) -> Json:
        extra = {"finishing": vars(desk.finishing), "outputs": desk.outputs, "display": desk.display}
        return sitting().overview(patience) | extra

    @app.get(f"/{token}/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get(f"/{token}/overview")
    def look() -> Json:
        return overview(0) if desk.sitting else {"preparing": vars(desk.preparing)}

    @app.get(f"/{token}/chips/<int:row>")
    def about(row: int) -> Json:
        return sitting().about(chip(row))

    @app.get(f"/{token}/chips/<int:row>.png")
    def picture(row: int) -> Response:
        row = chip(row)
        asked = request.args
        power = min(max(0.1, asked.get("power", 0.5, float)), 2)
        assert desk.pictures
        png = desk.pictures.png(row, asked.get("band", "total"), power, "pool" in asked, "small" in asked)
        return Response(png, mimetype="image/png", headers={"Cache-Control": "private, max-age=3600"})

    @app.get(f"/{token}/gallery")
    def gallery() -> Json:
        asked = request.args
        return sitting().gallery(asked["kind"], asked.get("name", ""), asked.get("page", 0, int))

    @app.post(f"/{token}/mark")
    def mark() -> Json:
        asked = request.get_json()
        seen = {chip(each["row"]): str(each.get("label", "")) for each in asked["chips"]}
        sitting().mark(seen, str(asked.get("label", "")), bool(asked.get("junk")))
        return overview()

    @app.post(f"/{token}/skip")
    def skip() -> Json:
        sitting().skip(chip(request.get_json()["row"]))
        return overview()

    @app.post(f"/{token}/rename")
    def rename() -> Json:
        asked = request.get_json()
        sitting().rename(str(asked["old"]), str(asked["new"]))
        return overview()

    @app.post(f"/{token}/undo")
    def undo() -> Json:
        return {"undone": sitting().undo()} | overview()

    @app.post(f"/{token}/finish")
    def finish() -> Json:
        sitting()
        desk.start_finishing()
        return overview(0)

    return app
