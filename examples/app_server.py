"""An app's server that sells episodes and paid calls, and follows Makegood's event feed.

docs/app-server.md walks through it. It trusts the header X-Member, where yours checks a session.
"""

import json
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

Json = dict[str, Any]

EPISODE_CANS = 30
CANS_A_MINUTE = 5
LONGEST_CALL_MINUTES = 10
# The hold outlasts the call, so that there is time to capture it after an outage.
HOLD_TIME = timedelta(hours=1)
NOTICES = {
    "ChargeCompleted": "Your {cans} cans have arrived.",
    "BonusPaid": "You got {bonusCans} bonus cans.",
    "CansExpiring": "{cans} of your cans expire soon.",
}
TOKENS = {"/events": "READ_TOKEN", "/admin/members/merge": "MEMBERS_TOKEN"}
SCHEMA = """
    CREATE TABLE IF NOT EXISTS unlock (member TEXT, episode TEXT, PRIMARY KEY (member, episode));
    CREATE TABLE IF NOT EXISTS call (
        member TEXT, id TEXT, key TEXT NOT NULL, hold_until TEXT NOT NULL, PRIMARY KEY (member, id)
    );
    CREATE TABLE IF NOT EXISTS notice (event_id TEXT PRIMARY KEY, member TEXT, text TEXT);
    CREATE TABLE IF NOT EXISTS feed (id INTEGER PRIMARY KEY, cursor TEXT NOT NULL);
    INSERT OR IGNORE INTO feed VALUES (1, '');
"""


class Refused(Exception):
    """Makegood said no, or did not answer."""

    def __init__(self, status: int, code: str) -> None:
        super().__init__(status, code)
        self.status, self.code = status, code


def makegood(path: str, body: Json | None = None, key: str | None = None) -> Json:
    """Calls Makegood. Every request here is safe to repeat, so it retries when unsure."""
    token = os.environ[TOKENS.get(path.partition("?")[0], "SPEND_TOKEN")]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    if key is not None:
        headers["Idempotency-Key"] = key
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["MAKEGOOD_URL"] + path, data, headers)
    for pause in (0, 0.5, 2):
        time.sleep(pause)
        try:
            with urlopen(request, timeout=35) as reply:
                return dict(json.load(reply))
        except HTTPError as error:
            if error.code < 500 and error.code != 429:
                raise Refused(error.code, json.load(error).get("code", "refused")) from error
        except OSError:
            continue
    raise Refused(503, "try_again")


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ.get("APP_DATABASE", "app.sqlite"))) as db, db:
        yield db


def key_of(*parts: str) -> str:
    """An idempotency key that names one purchase by one member."""
    return "/".join(quote(part, safe="") for part in parts)


def unlock(member: str, episode: str) -> Json:
    with transaction() as db:
        query = "SELECT 1 FROM unlock WHERE member = ? AND episode = ?"
        is_unlocked = db.execute(query, (member, episode)).fetchone()
    if not is_unlocked:
        spend = {"memberId": member, "cans": EPISODE_CANS, "reason": f"Episode {episode}"}
        makegood("/spends", spend, key_of("episode", episode, member))
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO unlock VALUES (?, ?)", (member, episode))
    return {"unlocked": episode}


def find_call(member: str, call: str) -> tuple[str, str]:
    """The key and the holdUntil of a call that has been started."""
    with transaction() as db:
        query = "SELECT key, hold_until FROM call WHERE member = ? AND id = ?"
        row = db.execute(query, (member, call)).fetchone()
    if row is None:
        raise Refused(404, "unknown_call")
    return row[0], row[1]


def start_call(member: str, call: str, creator: str) -> Json:
    # A repeat must send the same holdUntil, so the first one is stored before it is sent.
    with transaction() as db:
        until = (datetime.now(UTC) + HOLD_TIME).isoformat()
        row = (member, call, key_of("call", call, member), until)
        db.execute("INSERT OR IGNORE INTO call VALUES (?, ?, ?, ?)", row)
    key, until = find_call(member, call)
    cans = CANS_A_MINUTE * LONGEST_CALL_MINUTES
    hold = {"memberId": member, "cans": cans, "reason": "Call", "payeeId": creator}
    if makegood("/spends", hold | {"holdUntil": until}, key)["holdStatus"] != "HELD":
        raise Refused(409, "call_ended")
    return {"heldCans": cans}


def end_call(member: str, call: str, minutes: int) -> Json:
    key, _ = find_call(member, call)
    hold = makegood("/spends?key=" + quote(key, safe=""))
    cans = CANS_A_MINUTE * min(minutes, LONGEST_CALL_MINUTES)
    if cans > 0:
        makegood(f"/spends/{hold['id']}/capture", {"cans": cans})
    else:
        makegood(f"/spends/{hold['id']}/release", {})
    return {"chargedCans": cans}


def sign_up(member: str, guest: str) -> Json:
    """Gives the member the guest's cans, and what the guest has bought with them."""
    makegood("/admin/members/merge", {"from": guest, "to": member, "reason": "Signed up"})
    with transaction() as db:
        db.execute("UPDATE OR IGNORE unlock SET member = ? WHERE member = ?", (member, guest))
        db.execute("UPDATE OR IGNORE call SET member = ? WHERE member = ?", (member, guest))
        db.execute("UPDATE notice SET member = ? WHERE member = ?", (member, guest))
    return {"merged": guest}


def notices(member: str) -> Json:
    with transaction() as db:
        rows = db.execute("SELECT text FROM notice WHERE member = ? ORDER BY rowid", (member,))
        return {"notices": [text for (text,) in rows]}


def read_feed() -> bool:
    """Handles one page of events, and says whether more are waiting."""
    with transaction() as db:
        (cursor,) = db.execute("SELECT cursor FROM feed").fetchone()
    try:
        page = makegood(f"/events?cursor={quote(cursor)}")
    except Refused as refusal:
        if refusal.code != "cursor_expired":
            raise
        print("Some events were deleted before this server read them.", file=sys.stderr)
        page = makegood("/events")
    # The notices and the cursor commit together, so a crash loses none and doubles none.
    with transaction() as db:
        for event in page["items"]:
            if event["type"] in NOTICES:
                detail = event["detail"]
                row = (
                    detail["eventId"],
                    detail["memberId"],
                    NOTICES[event["type"]].format(**detail),
                )
                db.execute("INSERT OR IGNORE INTO notice VALUES (?, ?, ?)", row)
        db.execute("UPDATE feed SET cursor = ?", (page["nextCursor"],))
    return bool(page["hasMore"])


def follow_feed() -> None:
    while True:
        try:
            if read_feed():
                continue
        except Refused as refusal:
            print(f"The feed cannot be read: {refusal.code}", file=sys.stderr)
        time.sleep(2)


class Handler(BaseHTTPRequestHandler):
    def route(self, member: str) -> Json:
        match [self.command, *self.path.strip("/").split("/")]:
            case ["POST", "episodes", episode]:
                return unlock(member, episode)
            case ["POST", "calls", call, "start", creator]:
                return start_call(member, call, creator)
            case ["POST", "calls", call, "end", minutes] if minutes.isdecimal():
                return end_call(member, call, int(minutes))
            case ["POST", "guests", guest]:
                return sign_up(member, guest)
            case ["GET", "notices"]:
                return notices(member)
        raise Refused(404, "no_route")

    def answer(self) -> None:
        try:
            status, body = 200, self.route(self.headers.get("X-Member", ""))
        except Refused as refusal:
            status, body = refusal.status, {"error": refusal.code}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    do_GET = do_POST = answer


def main() -> None:
    with transaction() as db:
        db.executescript(SCHEMA)
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    threading.Thread(target=follow_feed, daemon=True).start()
    server.serve_forever()


if __name__ == "__main__":
    main()
