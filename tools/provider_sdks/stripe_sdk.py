"""Calls the sandbox, or signs a webhook, with Stripe's own SDK. The settings name the sandbox."""

import inspect
import json
import os
import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any

import stripe

stripe.enable_telemetry = False

BASE_URL = os.environ["STRIPE_BASE_URL"]
WEBHOOK_SECRET = os.environ["STRIPE_WEBHOOK_SECRET"]
assert BASE_URL.startswith("http://127.0.0.1:")


def client(key: str) -> stripe.StripeClient:
    return stripe.StripeClient(key, base_addresses={"api": BASE_URL}, max_network_retries=0)


def post(path: str, body: object = None) -> bytes:
    """Calls one of the sandbox's own routes, which play the buyer and the bank."""
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(BASE_URL + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return bytes(reply.read())


def check(found: Any, kind: type) -> None:
    """The SDK knows the object, each of its fields, and its status."""
    assert type(found).__qualname__ == kind.__qualname__, found
    declared = inspect.get_annotations(kind)
    assert set(found.to_dict()) <= set(declared), set(found.to_dict()) - set(declared)
    statuses = str(declared.get("status"))
    assert "Literal" not in statuses or repr(found.status) in statuses, found.status


def refused(kind: type[stripe.StripeError], call: Callable[[], object]) -> str | None:
    try:
        call()
    except kind as error:
        code: str | None = error.code
        return code
    raise AssertionError(f"no {kind.__name__}")


def drive() -> None:
    api = client(os.environ["STRIPE_SECRET_KEY"]).v1
    refused(stripe.AuthenticationError, client("sk_test_wrong").v1.events.list)
    unknown = refused(stripe.InvalidRequestError, lambda: api.payment_intents.retrieve("pi_0"))
    assert unknown == "resource_missing"

    price: Any = {"currency": "usd", "unit_amount": 999, "product_data": {"name": "캔 & more"}}
    session = api.checkout.sessions.create(
        {
            "mode": "payment",
            "line_items": [{"quantity": 1, "price_data": price}],
            "client_reference_id": "order-1",
            "metadata": {"on": "session"},
            "payment_intent_data": {"metadata": {"on": "intent"}},
            "expires_at": int(time.time()) + 3600,
            "success_url": "https://example.com/paid",
            "cancel_url": "https://example.com/",
        }
    )
    check(session, stripe.checkout.Session)
    assert (session.status, session.amount_total) == ("open", 999)

    post("/pay", {"url": session.url})
    expand = ["payment_intent.latest_charge.refunds"]
    paid: Any = api.checkout.sessions.retrieve(session.id, {"expand": expand})
    intent = paid.payment_intent
    check(paid, stripe.checkout.Session)
    check(intent, stripe.PaymentIntent)
    check(intent.latest_charge, stripe.Charge)
    assert (intent.status, intent.amount_received) == ("succeeded", 999)
    assert intent.metadata["on"] == "intent"

    def refund(key: str, amount: int) -> stripe.Refund:
        asked: Any = {"payment_intent": intent.id, "amount": amount, "metadata": {"key": key}}
        return api.refunds.create(asked, {"idempotency_key": key})

    check(refund("a", 100), stripe.Refund)
    assert refund("a", 100).id == refund("a", 100).id != refund("b", 200).id
    refused(stripe.IdempotencyError, lambda: refund("a", 101))
    refused(stripe.InvalidRequestError, lambda: refund("c", 700))
    post("/sales/last/bank/fail-refund")
    refunds = api.refunds.list({"payment_intent": intent.id, "limit": 1}).auto_paging_iter()
    assert [(it.amount, it.status) for it in refunds] == [(200, "failed"), (100, "succeeded")]

    post("/sales/last/bank/dispute")
    assert refused(stripe.InvalidRequestError, lambda: refund("d", 1)) == "charge_disputed"
    won = json.loads(post("/sales/last/bank/win-dispute"))
    [dispute] = api.disputes.list({"payment_intent": intent.id}).data
    check(dispute, stripe.Dispute)
    check(dispute.balance_transactions[0], stripe.BalanceTransaction)
    assert [it.amount for it in dispute.balance_transactions] == [-899, 899]

    body = json.dumps(won, separators=(",", ":"), ensure_ascii=False)
    signature = post("/sign", won).decode().strip().removeprefix("stripe-signature: ")
    event = stripe.Webhook.construct_event(body, signature, WEBHOOK_SECRET)
    check(event, stripe.Event)
    assert event.api_version == stripe.api_version

    types = ["payment_intent.succeeded", "charge.refunded"]
    events = api.events.list({"types": types, "created": {"gte": session.created}, "limit": 2})
    assert [it.type for it in events.auto_paging_iter()] == [types[1], types[1], types[0]]
    print(intent.id)


def sign(body: str) -> None:
    """Prints a good signature, an old one, and one with another secret."""
    now = int(time.time())
    for secret, at in [(WEBHOOK_SECRET, now), (WEBHOOK_SECRET, now - 301), ("whsec_other", now)]:
        print(stripe.WebhookSignature.generate_signature_header(body, secret, at))


if sys.argv[1] == "drive":
    drive()
else:
    sign(sys.argv[2])
