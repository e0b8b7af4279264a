"""Serving the marking page on this machine alone, to whoever has its token."""

import asyncio
import hmac
import json
import logging
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from course_lib.errors import CourseError
from course_lib.grading.manual.markup import python_style
from course_lib.grading.manual.session import Conflict, MarkingSession

HOST = "127.0.0.1"
FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:;"
        " connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guarded(RequestHandler):
    def set_default_headers(self) -> None:
        for name, value in HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        """Check the token, and also the host name, since another site can point its name here."""
        given = self.request.headers.get("X-Token") or self.get_query_argument("token", "")
        is_ours = self.request.host_name in (HOST, "localhost")
        if not (is_ours and hmac.compare_digest(given.encode(), self.settings["token"].encode())):
            raise HTTPError(403)

    def write_error(self, status_code: int, **details: Any) -> None:
        wrong_token = "Open the address that `course mark` printed, with its token."
        self.finish(
            {"error": wrong_token if status_code == 403 else f"The page failed ({status_code})."}
        )


class Files(Guarded):
    def get(self, path: str) -> None:
        name, kind = FILES[path]
        text = Path(__file__).with_name(name).read_text(encoding="utf-8")
        self.set_header("Content-Type", f"{kind}; charset=utf-8")
        self.write(text.replace("{token}", self.settings["token"]))
        self.write(str(python_style()) if name == "page.css" else "")


class Api(Guarded):
    def post(self, action: str) -> None:
        session: MarkingSession = self.settings["session"]
        try:
            asked = json.loads(self.request.body)
            question, names = asked.get("question"), bool(asked.get("names"))
            if action == "overview":
                self.write(session.overview(question, names=names))
            elif action == "answer":
                self.write(session.answer(question, asked["key"], names=names))
            elif action == "mark":
                self.write(session.save(question, asked["key"], asked["typed"], asked["seen"]))
            else:
                self.write({"warnings": self.settings["update_reports"](session.out)})
        except Conflict as conflict:
            self.set_status(409)
            self.write({"conflict": conflict.args[0]})
        except (CourseError, OSError) as error:
            self.set_status(400)
            self.write({"error": str(error)})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise HTTPError(400) from error


async def serve(
    session: MarkingSession,
    port: int,
    announce: Callable[[str], object],
    update_reports: Callable[[Path], list[str]],
) -> None:
    """Serve the marking page until the task is cancelled. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    routes: Any = [
        (r"/(|page\.js|page\.css)", Files),
        (r"/api/(overview|answer|mark|reports)", Api),
    ]
    application = Application(routes, token=token, session=session, update_reports=update_reports)
    logging.getLogger("tornado.access").disabled = True  # its lines would hold the token
    try:
        sockets = bind_sockets(port, HOST)
    except (OSError, OverflowError) as error:
        raise CourseError(f"Port {port} cannot be used: choose another --port.") from error
    server = HTTPServer(application, max_body_size=1_000_000)
    server.add_sockets(sockets)
    announce(f"http://{HOST}:{sockets[0].getsockname()[1]}/?token={token}")
    try:
        await asyncio.Event().wait()
    finally:
        server.stop()
