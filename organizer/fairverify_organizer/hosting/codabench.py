"""A small client for Codabench's REST API."""

import html
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests import Response
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from fairverify import FairverifyError

TIMEOUT = 60.0
PAUSE = 2.0
_TRIES = 4
_BUSY = (429, *range(500, 600))
_FIXES = {
    401: "Check your token.",
    403: "Check your token, and that you have joined the competition.",
    404: "Check --competition; a private one needs --secret-key.",
}


class NoAnswerError(FairverifyError):
    """The request may or may not have taken effect."""


def _send(method: str, url: str, what: str, tries: int = _TRIES, **options: Any) -> Response:
    """Messages say `what` and never the URL, which may hold a secret key or a signature."""
    retry = Retry(
        total=tries - 1,
        allowed_methods=None,  # the caller knows what is safe to repeat
        status_forcelist=_BUSY,
        backoff_factor=PAUSE,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    with requests.Session() as session:
        session.auth = lambda request: request  # or requests would add a login from a .netrc file
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            reply = session.request(method, url, timeout=TIMEOUT, **options)
        except requests.RequestException as problem:
            reason = type(problem).__name__
        else:
            if reply.status_code not in _BUSY:
                return reply
            reason = f"status {reply.status_code}"
    raise NoAnswerError(
        f"No usable answer to {what} ({reason}). Check the server's address, and try again."
    )


class Codabench:
    def __init__(self, server: str) -> None:
        parts = urlsplit(server if "://" in server else f"https://{server}")
        is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if parts.scheme != "https" and not is_local:
            raise FairverifyError(
                "--server must start with https://, or your token would travel in the clear."
            )
        prefix = parts.path.partition("/competitions/")[0].rstrip("/").removesuffix("/api")
        self.root = f"{parts.scheme}://{parts.netloc}{prefix}/api/"
        self.token = ""

    def log_in(self, token: str, username: str | None, ask: Callable[[str], str]) -> None:
        """With no token, `ask` for the user's password or else for the token."""
        if not token and username:
            login = {"username": username, "password": ask("Password")}
            token = self.call("POST", "api-token-auth/", json=login)["token"]
        self.token = (token or ask("Codabench token")).strip()
        if not re.fullmatch(r"[!-~]+", self.token):
            raise FairverifyError("The token has spaces or odd characters. Give the token alone.")

    def call(self, method: str, route: str, *, repeatable: bool = True, **options: Any) -> Any:
        what, tries = f"{method} {route.partition('?')[0]}", _TRIES if repeatable else 1
        options["headers"] = {"Authorization": f"Token {self.token}"} if self.token else {}
        reply = _send(method, self.root + route, what, tries, allow_redirects=False, **options)
        if reply.status_code >= 300:
            fix = _FIXES.get(reply.status_code, "")
            if reply.is_redirect:
                fix = "Give --server the address that the site redirects to."
            detail = reply.text if "json" in reply.headers.get("Content-Type", "") else ""
            detail = detail.replace(self.token or "\0", "[token]")[:400]
            raise FairverifyError(
                f"The server refused {what} with status {reply.status_code}. {detail} {fix}".strip()
            )
        try:
            return reply.json()
        except ValueError:
            raise NoAnswerError(
                f"The answer to {what} is not JSON. Is --server a Codabench site?"
            ) from None

    def rows(self, route: str, key: str = "results") -> Iterator[dict[str, Any]]:
        """Every row of a list that may come in pages."""
        seen = set()
        while route not in seen:
            seen.add(route)
            page = self.call("GET", route)
            yield from page if isinstance(page, list) else page[key]
            if isinstance(page, dict) and page.get("next"):
                # Only the query is taken from the link, so the token cannot be led elsewhere.
                route = f"{route.partition('?')[0]}?{urlsplit(page['next']).query}"

    def upload(self, url: str, content: bytes) -> None:
        headers = {"Content-Type": "application/zip"}
        reply = _send("PUT", urljoin(self.root, url), "the upload", data=content, headers=headers)
        if not reply.ok:
            raise FairverifyError(
                f"The storage refused the upload with status {reply.status_code}. No submission "
                "was spent; try again."
            )

    def log(self, submission: int, stream: str) -> str:
        """What the scorer wrote to stdout or stderr, as far as the server shows it."""
        try:
            logs = self.call("GET", f"submissions/{submission}/get_details/").get("logs") or []
            links = [log["data_file"] for log in logs if log["name"].endswith(stream)]
            replies = [_send("GET", urljoin(self.root, link), "the log", tries=2) for link in links]
        except FairverifyError:
            return ""
        texts = (reply.text.strip() for reply in replies if reply.ok)
        return html.unescape("\n".join(filter(None, texts)))
