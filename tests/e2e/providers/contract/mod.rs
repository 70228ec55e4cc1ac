//! What every provider must do. The tests take the providers from their one list and go by their
//! capabilities, so a new provider is tested without being named here.

mod cancels;
mod lagging;
mod lists;
mod payments;
mod refunds;
mod signatures;

use makegood_money::Gateway;

use super::*;

/// Every provider that reports its own payments.
fn gateways() -> Vec<&'static str> {
    gateways_where(|_| true)
}

fn gateways_where(test: impl Fn(Gateway) -> bool) -> Vec<&'static str> {
    let all = Gateway::ALL.iter().filter(|it| it.capabilities().webhook.is_some() && test(**it));
    all.map(|gateway| gateway.as_str()).collect()
}

fn verifies_by_charge(gateway: &str) -> bool {
    gateway.parse::<Gateway>().is_ok_and(|it| it.capabilities().verifies_by_charge)
}
