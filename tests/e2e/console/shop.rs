//! The example shop, in front of the real `verify`.

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{Method, Uri},
    response::Html,
    routing::{any, get},
};
use makegood_sandbox::payments::Fault;

use super::{gateway::Gateway, operator::Operator, *};

const BUY: &str = "#products button";
const PAID: &str = "You have paid; your cans will follow.";

async fn to_sandbox(State(origin): State<String>, method: Method, uri: Uri, body: Bytes) -> Bytes {
    let request = makegood_core::http::client().request(method, format!("{origin}{uri}"));
    let reply = request.header("content-type", "application/json").body(body).send().await.unwrap();
    reply.bytes().await.unwrap()
}

async fn shopper(world: &World) -> Operator {
    let own = Router::new()
        .route("/shop", get(async || Html(include_str!("../../../examples/shop.html"))))
        .route("/sandbox/{*rest}", any(to_sandbox))
        .with_state(world.sandbox.origin.clone());
    let mut shopper =
        Operator::behind(Gateway::start(world.function("verify", &[]), own).await, "en").await;
    shopper.open("/shop").await;
    shopper
}

#[tokio::test]
async fn the_shop_charges_once_at_the_price_shown_and_never_loses_sight_of_a_payment() {
    let world = World::shop().await;
    world.event(json!({ "bonusExpiresInDays": 30 })).await;
    let bootpay = &world.sandbox.payments.bootpay;
    let mut shopper = shopper(&world).await;
    shopper.sees("+10 bonus: Ten more (expires after 30 days)").await;

    let dearer = json!({ "cans": 100, "prices": { "KRW": "12000" } });
    world.operator(Request::new("PUT", "/admin/products/cans_100").json(dearer)).await.expect(200);
    shopper.click(BUY).await;
    shopper.sees("This is now 100 cans for ₩12,000. You have not been charged.").await;
    shopper.until("!document.body.inert").await;
    assert_eq!((shopper.texts(BUY).await, bootpay.sales().len()), (vec!["₩12,000".into()], 0));

    // The second tap comes after the first purchase has ended, but within the time of a double tap.
    let middle = format!(
        "(box => [box.x + 9, box.y + 9])(document.querySelector('{BUY}').getBoundingClientRect())"
    );
    shopper.stop_time().await;
    shopper.click(BUY).await;
    shopper.sees("10 bonus cans expire on").await;
    let at = shopper.browser.evaluate(&middle).await;
    shopper.click_at(&at).await;
    assert_eq!(shopper.browser.evaluate("held.length").await, 1, "a second purchase has begun");
    assert_eq!(bootpay.sales().len(), 1);

    shopper.open("/shop").await;
    bootpay.faults.set(Some(Fault::Down));
    shopper.click(BUY).await;
    shopper.sees(&format!("100 cans\t{PAID}")).await;
    shopper
        .browser
        .evaluate("window.confirm = (question) => (window.asked = question, false)")
        .await;
    shopper.click(BUY).await;
    assert_says(&shopper.until("window.asked").await, "still on its way");
    assert_eq!(bootpay.sales().len(), 2);

    bootpay.faults.set(Some(Fault::Silent));
    shopper.open("/shop").await;
    shopper.sees("You have 100 paid cans").await;
    let state = "[document.body.inert, document.querySelector('#pending').innerText.trim()]";
    assert_eq!(shopper.browser.evaluate(state).await, json!([false, format!("100 cans\t{PAID}")]));
    bootpay.faults.set(None);
    shopper.open("/shop").await;
    shopper.sees("You have 200 paid cans").await;

    // The page is reloaded while the payment window is open, so it never sees the receipt.
    let never_returns = "const real = fetch; window.fetch = (url, options) =>
        real(url, options).then((reply) => url.endsWith('/pay') ? new Promise(() => (window.hasPaid = true)) : reply)";
    shopper.browser.evaluate(never_returns).await;
    shopper.click(BUY).await;
    shopper.until("window.hasPaid").await;
    shopper.open("/shop").await;
    shopper.sees("Started. If you have paid, your cans will follow.").await;
    for sale in bootpay.sales() {
        send(&world.verify, Request::post("/webhooks/bootpay", bootpay.webhook(&sale.id)))
            .await
            .expect(200);
    }
    shopper.open("/shop").await;
    shopper.sees("You got 100 cans and 10 bonus cans.").await;
    assert_eq!(world.wallet("shopper").await, [300, 30, 0]);
}
