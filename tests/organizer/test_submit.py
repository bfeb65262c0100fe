"""The client, against a loopback server that follows Codabench's API."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from fairverify import Embeddings, FairverifyWarning
from fairverify.scoring.job import RECEIVED
from fairverify_organizer.hosting import codabench
from fairverify_organizer.hosting.submitting import upload_for
from support import WORKED, edit, put, run_cli

TOKEN = "t0ken-of-ours"


class Site(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body):
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def page(self, rows, key):
        url = urlsplit(self.path)
        at = int(parse_qs(url.query).get("page", [0])[0])
        more = f"{self.server.url}{url.path}?phase=2&page={at + 1}" if at + 1 < len(rows) else None
        return {key: rows[at : at + 1], "next": more}

    def answer(self, route, body):
        site = self.server
        if route == "POST /api/datasets/":
            site.name = body["request_sassy_file_name"]
            return {"key": "k", "sassy_url": f"{site.url}/storage?signature=s"}
        if route == "POST /api/submissions/":
            assert body.items() >= {"data": "k", "phase": 2}.items()
            site.rows.append(
                {
                    "id": len(site.rows) + 1,
                    "owner": "me",
                    "filename": site.name,
                    "status": "Submitted",
                }
            )
            return site.rows[-1]
        if (
            route.startswith("GET /api/submissions/")
            and route.split("/")[3].isdigit()
            and not route.endswith("details/")
        ):
            status = site.statuses.pop(0) if len(site.statuses) > 1 else site.statuses[0]
            scores = [
                {"column_key": key, "score": f"{value:.10f}"} for key, value in WORKED.items()
            ]
            site.rows[-1]["status"] = status.rstrip("!")
            return site.rows[-1] | {"scores": scores if status.endswith("!") else []}
        return {
            "POST /api/api-token-auth/": {"token": TOKEN},
            "GET /api/competitions/7/": {
                "phases": [
                    {"id": 1, "name": "Old", "status": "Previous"},
                    {"id": 2, "name": "Test", "status": "Current"},
                ],
                "fact_sheet": site.sheet,
            },
            "GET /api/can_make_submission/2/": {
                "can": len(site.rows) < site.quota,
                "reason": "Reached maximum",
            },
            "GET /api/my_profile/": {"username": "me"},
            "GET /api/submissions/": self.page(site.rows, "results"),
            "GET /api/phases/2/get_leaderboard/": self.page(site.rows, "submissions"),
            "GET /api/submissions/2/get_details/": {
                "logs": [
                    {"name": f"scoring_{s}", "data_file": f"{site.url}/{s}"}
                    for s in ("stderr", "stdout")
                ]
            },
            "GET /stdout": RECEIVED,
            "GET /stderr": "1 missing pair &amp; more",
            "PUT /storage": "",
            "PUT /api/datasets/completed/k/": {"key": "k"},
        }[route]

    def do_GET(self):
        site, route = self.server, f"{self.command} {urlsplit(self.path).path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization")
        site.calls.append((route, token))
        if "/api/" in route and "token-auth" not in route and token != f"Token {TOKEN}":
            return self.reply(403, {"detail": "Invalid token."})
        fault = site.faults.pop(route, None)
        if fault == "refuse":
            return self.reply(503, {})
        answer = self.answer(route, json.loads(body) if self.command == "POST" else body)
        if fault == "hang":
            return time.sleep(1)
        return self.reply(502 if fault == "lose" else 200, answer)

    do_POST = do_PUT = do_GET


@pytest.fixture
def site(monkeypatch, worked):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.rows = [{"id": 1, "owner": "me", "filename": "older.zip", "status": "Finished"}]
    server.calls, server.faults, server.quota, server.sheet = [], {}, 2, None
    server.statuses = ["Running", "Finished", "Finished!"]

    def submit(*options, token=TOKEN, **more):
        command = [
            "submit",
            worked / "predictions.csv",
            "--server",
            server.url,
            "--competition",
            7,
            "--json",
        ]
        result = run_cli(*command, *options, env={"CODABENCH_TOKEN": token}, **more)
        assert TOKEN not in result.output
        return json.loads(result.stdout)

    server.submit = submit
    monkeypatch.setattr(codabench, "PAUSE", 0.001)
    monkeypatch.setattr(codabench, "TIMEOUT", 0.8)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_submission_is_scored_once(site):
    upload = site.submit()
    assert upload.items() >= (WORKED | {"position": 2, "resumed": False}).items()
    assert set(upload) >= {"id", "phase", "status", "held"}
    routes = [route for route, _ in site.calls]
    assert routes.index("GET /api/can_make_submission/2/") < routes.index("POST /api/datasets/")
    assert ("PUT /storage", None) in site.calls
    assert site.submit()["resumed"]  # although the quota is now used up
    assert "Reached maximum" in site.submit("--again", status=2)["error"]
    assert len(site.rows) == 2


@pytest.mark.parametrize("fault", ["lose", "hang", "refuse"])
@pytest.mark.parametrize(
    "route", ["POST /api/submissions/", "PUT /storage", "GET /api/submissions/2/"]
)
def test_faults_never_spend_two_submissions(route, fault, site):
    site.faults[route], site.quota = fault, 9
    if (route, fault) == ("POST /api/submissions/", "refuse"):
        assert "did not confirm" in site.submit(status=2)["error"]
    assert site.submit()["accuracy"] == WORKED["accuracy"]
    assert len(site.rows) == 2 and not site.faults


def test_the_scorers_message_is_shown(site):
    site.statuses = ["Finished!", "Failed"]
    assert "1 missing pair & more" in site.submit(status=1)["error"]
    assert ("GET /stderr", None) in site.calls


def test_waiting_ends(site):
    site.statuses = ["Running"]
    assert "still Running" in site.submit("--wait", 0.01, status=2)["error"]


def test_logins(site):
    assert "Check your token" in site.submit(token="wrong", status=2)["error"]
    assert site.submit(token="", input=TOKEN + "\n")["id"] == 2
    assert site.submit("--username", "me", token="", input="password\n")["id"] == 2


def test_nothing_is_sent_for_a_bad_file_or_a_closed_phase(site, worked):
    assert "No such phase is open" in site.submit("--phase", "old", status=2)["error"]
    site.calls.clear()
    edit(worked / "predictions.csv", "ann1,ann2,0.9\n", "")
    assert (
        "1 missing pair"
        in site.submit("--template", worked / "reference/pairs.csv", status=1)["error"]
    )
    edit(worked / "predictions.csv", "0.65", "nan")
    assert "finite" in site.submit(status=1)["error"]
    assert site.calls == []


def test_the_text_shows_the_scores_and_warns_before_it_sends(site, worked):
    words = [worked / "predictions.csv", "--server", site.url, "--competition", 7]
    shown = run_cli("submit", *words, env={"CODABENCH_TOKEN": TOKEN})
    assert "0.2812500000" in shown.stdout and shown.stdout.endswith("Row 2 of the leaderboard.\n")
    assert shown.stderr.index("without --template") < shown.stderr.index("Uploading")


def test_the_upload_is_the_same_with_a_template_and_without(worked):
    Embeddings(["b", "a", "c"], np.eye(3)).write(vectors := worked / "vectors.npz")
    images, scores = put(worked / "t.csv", "TEMPLATE_ID\na\nb\nc\n"), worked / "predictions.csv"
    for entry, template in ((vectors, images), (scores, scores)):
        with pytest.warns(FairverifyWarning) as caught:
            assert upload_for(entry, None) == upload_for(entry, template)
        assert caught[0].message.code == "pairs-unchecked"


def test_plain_http_is_for_this_machine_only():
    with pytest.raises(codabench.FairverifyError, match="https"):
        codabench.Codabench("http://example.invalid")  # refused before any connection


def test_the_other_phases_template_spends_nothing(site, worked):
    template = put(worked / "template_dev.csv", (worked / "predictions.csv").read_text())
    assert "template_test.csv" in site.submit("--template", template, status=1)["error"]
    assert len(site.rows) == 1


def test_a_blind_phase_says_received(site):
    site.statuses = ["Running", "Finished"]
    assert site.submit().items() >= {"blind": True, "accuracy": None, "position": None}.items()


def test_a_cancelled_submission_has_used_quota(site):
    site.quota, site.statuses = 9, ["Cancelled"]
    site.submit(status=1)
    assert "--again" in site.submit(status=2)["error"] and len(site.rows) == 2


def test_the_fact_sheet_is_checked_before_anything_is_sent(site, worked):
    def refusal(answers):
        return site.submit("--answers", put(worked / "a.json", json.dumps(answers)), status=2)[
            "error"
        ]

    assert "no fact sheet" in refusal({"method": "CNN"})
    site.sheet = {
        "method": {"type": "text", "title": "Method", "selection": "", "is_required": "true"},
        "data": {"type": "select", "selection": ["ours", "more"], "is_required": "false"},
    }
    assert "'method' ('Method') needs an answer" in site.submit(status=2)["error"]
    assert "Did you mean 'method'" in refusal({"methods": "CNN"})
    assert 'one of ["ours", "more"]' in refusal({"method": "CNN", "data": "all"})
    assert not [route for route, _ in site.calls if not route.startswith("GET")]


def test_new_answers_are_sent(site, worked):
    site.quota, site.sheet = 9, {"method": {"type": "text", "is_required": "false"}}
    site.submit()
    assert not site.submit("--answers", put(worked / "a.json", '{"method": "CNN"}'))["resumed"]
