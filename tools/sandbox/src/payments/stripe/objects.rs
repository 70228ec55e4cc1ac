//! Stripe's objects as its API shows them, with no field expanded.

use chrono::Utc;
use serde_json::{Value, json};

use super::{Event, Record, Sale, SaleState, Session, amount, currency};

pub const API_VERSION: &str = "2026-12-16.endive";

pub fn list(url: &str, data: Vec<Value>, has_more: bool) -> Value {
    json!({ "object": "list", "url": url, "data": data, "has_more": has_more })
}

pub fn session(origin: &str, session: &Session, sale: Option<&Sale>) -> Value {
    let status = match sale {
        Some(_) => "complete",
        None if session.expires_at <= Utc::now().timestamp() => "expired",
        None => "open",
    };
    let is_paid = sale.is_some_and(|sale| sale.state == SaleState::Paid);
    json!({
        "object": "checkout.session",
        "id": session.id,
        "mode": "payment",
        "status": status,
        "payment_status": if is_paid { "paid" } else { "unpaid" },
        "payment_intent": sale.map(|sale| &sale.id),
        "url": (status == "open").then(|| format!("{origin}/sandbox/stripe/checkout/{}", session.id)),
        "amount_total": session.amount,
        "currency": session.currency,
        "client_reference_id": session.client_reference_id,
        "metadata": session.metadata,
        "success_url": session.success_url,
        "cancel_url": session.cancel_url,
        "created": session.created,
        "expires_at": session.expires_at,
        "livemode": sale.is_none_or(|sale| !sale.test),
    })
}

pub fn intent(sale: &Sale, record: &Record) -> Value {
    let (status, received) = match sale.state {
        SaleState::Paid => ("succeeded", amount(sale)),
        SaleState::Pending => ("processing", 0),
        SaleState::Failed => ("requires_payment_method", 0),
    };
    json!({
        "object": "payment_intent",
        "id": sale.id,
        "status": status,
        "amount": amount(sale),
        "amount_received": received,
        "currency": currency(sale),
        "latest_charge": charge_id(sale),
        "metadata": record.metadata,
        "created": sale.paid_at.timestamp(),
        "livemode": !sale.test,
    })
}

pub fn charge(sale: &Sale, record: &Record) -> Value {
    json!({
        "object": "charge",
        "id": charge_id(sale),
        "payment_intent": sale.id,
        "status": match sale.state {
            SaleState::Paid => "succeeded",
            SaleState::Pending => "pending",
            SaleState::Failed => "failed",
        },
        "paid": sale.state == SaleState::Paid,
        "amount": amount(sale),
        "amount_refunded": record.refunded(),
        "refunded": record.refunded() == amount(sale),
        "disputed": record.dispute.is_some(),
        "currency": currency(sale),
        "metadata": record.metadata,
        "created": sale.paid_at.timestamp(),
        "livemode": !sale.test,
    })
}

/// Newest first.
pub fn refunds(sale: &Sale, record: &Record) -> Vec<Value> {
    Vec::from_iter(record.refunds.iter().rev().map(|refund| {
        json!({
            "object": "refund",
            "id": refund.id,
            "payment_intent": sale.id,
            "charge": charge_id(sale),
            "status": refund.status,
            "failure_reason": (refund.status == "failed").then_some("expired_or_canceled_card"),
            "amount": refund.amount,
            "currency": currency(sale),
            "metadata": refund.metadata,
            "created": refund.created,
        })
    }))
}

pub fn disputes(sale: &Sale, record: &Record) -> Vec<Value> {
    Vec::from_iter(record.dispute.iter().map(|dispute| {
        let moves = dispute.moves.iter().enumerate().map(|(index, amount)| {
            json!({
                "object": "balance_transaction",
                "id": format!("txn_{}{index}", &dispute.id[3..]),
                "amount": amount,
                "currency": currency(sale),
                "source": dispute.id,
            })
        });
        json!({
            "object": "dispute",
            "id": dispute.id,
            "payment_intent": sale.id,
            "charge": charge_id(sale),
            "status": dispute.status,
            "amount": dispute.amount,
            "currency": currency(sale),
            "balance_transactions": Vec::from_iter(moves),
            "is_charge_refundable": record.withdrawn() == 0,
            "created": dispute.created,
            "livemode": !sale.test,
        })
    }))
}

pub fn event(sale: &Sale, event: &Event) -> Value {
    json!({
        "object": "event",
        "id": event.id,
        "type": event.kind,
        "api_version": API_VERSION,
        "created": event.at.timestamp(),
        "livemode": !sale.test,
        "data": { "object": event.object },
    })
}

fn charge_id(sale: &Sale) -> String {
    sale.id.replacen("pi_", "ch_", 1)
}
