"""Hooks for schemathesis, which put real ids and proofs into half of its requests.

The rest of a request stays as generated. The operations that never succeeded are named at the end.
"""

import atexit
import json
import os
import random
from typing import Any
from urllib.request import Request, urlopen

import schemathesis

CHANCE = random.Random(os.environ["SEED"])
API, MEMBER, OPERATOR, SERVER = (os.environ[it] for it in ("API", "MEMBER", "OPERATOR", "SERVER"))
PRODUCT = "cans_100"
SHIPS = "ShipDetailUpdateJob"
EVENTS = "/admin/charge/events"
BALANCES = "memberId,paidCans,bonusCans\nmember-2,40,0\n"

# Generated values almost never get past these routes' first check.
SOUND_FIELDS: dict[str, dict[str, object]] = {
    EVENTS: {"kind": "PERIOD", "title": "Sale", "startsAt": "2020-01-01T00:00:00Z", "bonusCans": 5},
    EVENTS + "/{id}/audience/uploads/{audienceId}/commit": {"members": 1},
    "/admin/products/{productId}": {"prices": {"KRW": "1000"}},
}
FIRST_ROWS = {
    EVENTS + "/{id}/audience": "memberId\nmember-2\n",
    EVENTS + "/{id}/audience/uploads/{audienceId}": "memberId\nmember-2\n",
    "/admin/wallet/import": BALANCES,
    "/admin/wallet/import/preview": BALANCES,
    "/admin/reports/reconciliation": "id,amount\nreceipt,1000\n",
}

has_succeeded: dict[str, bool] = {}


def call(token: str, path: str, body: object = None, key: str = "") -> Any:
    """A GET, or with a body a POST. Text is sent as CSV."""
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "text/csv" if isinstance(body, str) else "application/json",
        "Idempotency-Key": key or new_name(),
    }
    text = body if isinstance(body, str) else json.dumps(body)
    with urlopen(Request(API + path, None if body is None else text.encode(), headers)) as reply:
        return json.load(reply)


def new_name() -> str:
    return f"{os.getpid()}-{CHANCE.getrandbits(64)}"


def any_of(path: str, field: str) -> Any:
    items = call(OPERATOR, path)["items"]
    return CHANCE.choice(items)[field] if items else None


def pay(member: str, provider: str) -> dict[str, Any]:
    """Returns the body of the payment's verify."""
    charge = call(member, "/charges", {"productId": PRODUCT, "gateway": provider.upper()})
    return dict(call(member, f"/sandbox/{provider}/pay", charge))


def payer(path: str) -> str:
    """A token. An operator's generated requests may have blocked any member that they have seen."""
    if not path.startswith("/admin"):
        return MEMBER
    with urlopen(f"{API}/sandbox/tokens/member/{new_name()}") as reply:
        return str(reply.read().decode())


def new_spend(key: str, **more: str) -> Any:
    cans = {"memberId": key, "cans": 5, "reason": "A gift"}
    call(SERVER, "/grants", cans)
    return call(SERVER, "/spends", cans | more, key)["id"]


def real_id(path: str) -> Any:
    owner = path.split("/{id}")[0]
    if owner == "/spends":
        return new_spend(new_name(), holdUntil="2037-01-01T00:00:00Z")
    if owner == "/grants":
        return call(SERVER, "/grants", {"memberId": new_name(), "cans": 5, "reason": "A gift"})[
            "id"
        ]
    if owner == "/admin/refunds":
        charge = real_value("chargeId", path)
        order = {"reason": "Unused", "amount": "1000", "allowDebt": True}
        return call(OPERATOR, f"/admin/charges/{charge}/refunds", order)["id"]
    return any_of(owner, "executionId" if owner.startswith("/api/batch") else "id")


def real_value(name: str, path: str) -> Any:
    """None for a field that names nothing."""
    match name:
        case "id":
            return real_id(path)
        case "chargeId":
            member = payer(path)
            return call(member, "/charges/verify", pay(member, "bootpay"))["chargeId"]
        case "memberId" | "q":
            return f"member-{CHANCE.randint(2, 10)}"
        case "from" | "to" if path == "/admin/members/merge":
            new_spend(member := new_name())
            return member
        case "productId" if not path.startswith("/admin/products"):
            return PRODUCT
        case "providerId":
            return pay(payer(path), "bootpay")["receiptId"]
        case "idColumn" | "amountColumn":
            return name.removesuffix("Column")
        case "jobName":
            return SHIPS
        case "apiKey":
            return "SHIP_DETAIL_UPDATE_API"
        case "key" if path == "/spends":
            new_spend(key := new_name())
            return key
        case "recordKey" | "key":
            return any_of(f"/api/batch/jobs/{SHIPS}/records", "recordKey")
    return None


def real_body(case: Any) -> dict[str, Any] | None:
    """The proof or the webhook of a new payment, where the route takes one."""
    if case.path.startswith("/charges/verify"):
        return pay(MEMBER, case.path.removeprefix("/charges/verify").strip("/") or "bootpay")
    if case.path.startswith("/webhooks/"):
        provider = case.path.removeprefix("/webhooks/")
        pay(MEMBER, provider)
        change = CHANCE.choice(["webhook", "refund?percent=50"])
        return dict(call(MEMBER, f"/sandbox/{provider}/sales/last/{change}", {}))
    return None


@schemathesis.hook
def before_call(_context: object, case: Any, _kwargs: object) -> None:
    if CHANCE.random() < 0.5:
        return
    parts = [case.path_parameters, case.query]
    if (body := real_body(case)) is None:
        parts.append(case.body)
    elif isinstance(case.body, dict):
        case.body = case.body | body
    for part in parts:
        for name in part if isinstance(part, dict) else []:
            part[name] = real_value(name, case.path) or part[name]
    if isinstance(case.body, dict):
        case.body = case.body | SOUND_FIELDS.get(case.path, {})
    elif isinstance(case.body, str):
        case.body = FIRST_ROWS.get(case.path, "") + case.body
    if "audienceId" in case.path_parameters:
        uploads = f"{EVENTS}/{case.path_parameters['id']}/audience/uploads"
        case.path_parameters["audienceId"] = upload = call(OPERATOR, uploads, {})["audienceId"]
        call(OPERATOR, f"{uploads}/{upload}", "memberId\nmember-3\n")


@schemathesis.hook
def after_call(_context: object, case: Any, response: Any) -> None:
    label = case.operation.label
    has_succeeded[label] = has_succeeded.get(label, False) or response.status_code < 300


@atexit.register
def report() -> None:
    refused = sorted(label for label, succeeded in has_succeeded.items() if not succeeded)
    print(f"{len(has_succeeded) - len(refused)} of {len(has_succeeded)} operations succeeded")
    for label in refused:
        print(f"  always refused: {label}")
