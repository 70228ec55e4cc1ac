"""Runs PortOne's SDK and the Standard Webhooks library for the end-to-end tests.

Usage: portone.py COMMAND JSON. It reads the PORTONE_ settings, and prints its result as JSON.
"""

import json
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import portone_server_sdk as sdk
from portone_server_sdk.payment import PaymentFilterInput
from standardwebhooks import Webhook


def describe(call: Callable[[], Any]) -> str:
    """Names the SDK's type for the reply or the error. A reply that it cannot parse is a dict."""
    try:
        reply = call()
    except sdk.errors.PortOneError as error:
        return type(error).__name__
    if cancellation := getattr(reply, "cancellation", None):
        return f"{type(cancellation).__name__} {cancellation.total_amount}"
    return f"{type(reply).__name__} {reply.amount.total} {reply.amount.cancelled}"


def client(secret: str) -> Any:
    base_url, store_id = os.environ["PORTONE_BASE_URL"], os.environ["PORTONE_STORE_ID"]
    return sdk.PaymentClient(secret=secret, base_url=base_url, store_id=store_id)


def drive(ids: list[str]) -> list[str]:
    """Looks three payments up, cancels the first in two steps, and lists it."""
    paid, pending, failed = ids
    api = client(os.environ["PORTONE_API_SECRET"])

    def look_up(payment_id: str) -> str:
        return describe(lambda: api.get_payment(payment_id=payment_id))

    def cancel(payment_id: str, **terms: int) -> str:
        return describe(lambda: api.cancel_payment(payment_id=payment_id, reason="test", **terms))

    def only_cancelled() -> Any:
        [payment] = api.get_payments(filter=PaymentFilterInput(status=["CANCELLED"])).items
        return payment

    return [
        *map(look_up, [paid, pending, failed, "unknown"]),
        describe(lambda: client("wrong").get_payment(payment_id=paid)),
        cancel(paid, amount=3000, current_cancellable_amount=10000),
        look_up(paid),
        cancel(paid, amount=3000, current_cancellable_amount=10000),
        cancel(paid, amount=7001),
        cancel(pending),
        cancel(paid),
        cancel(paid),
        describe(only_cancelled),
    ]


def verify(webhooks: list[Any]) -> list[str]:
    """Checks each webhook's signature, and names the SDK's type for it."""
    secret = os.environ["PORTONE_WEBHOOK_SECRET"]
    events = (sdk.webhook.verify(secret, body, dict(headers)) for body, headers in webhooks)
    return [type(event).__name__ for event in events]


def sign(request: dict[str, Any]) -> list[dict[str, str]]:
    """Returns the headers for each case, signed with each of its secrets `age` seconds ago."""

    def headers(case: dict[str, Any]) -> dict[str, str]:
        time = datetime.now(UTC) - timedelta(seconds=case["age"])
        signatures = (Webhook(it).sign("msg_1", time, request["body"]) for it in case["secrets"])
        return {
            "webhook-id": "msg_1",
            "webhook-timestamp": str(int(time.timestamp())),
            "webhook-signature": " ".join(signatures),
        }

    return [headers(case) for case in request["cases"]]


if __name__ == "__main__":
    commands: dict[str, Callable[[Any], Any]] = {"drive": drive, "verify": verify, "sign": sign}
    print(json.dumps(commands[sys.argv[1]](json.loads(sys.argv[2]))))
