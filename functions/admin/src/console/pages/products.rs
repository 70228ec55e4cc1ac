//! The page that lists, adds and edits products.

use axum::extract::State;
use makegood_money::{
    Currency, Gateway, Price, ProductId,
    product::{self, Product, ProductTerms},
};
use makegood_runtime::Answer;
use maud::{Markup, Render, html};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::{CURSOR, ListPage, PAGE_ROWS};
use crate::{
    Shared,
    caller::{May, Operation, op},
    console::{
        Done, FormData, Routes, Section, Visit,
        language::say,
        view::{Screen, Table, Tone, badge, hidden, money, number, only_edits, panel, tick},
    },
    endpoint::{get, post},
    errors,
};

/// The product form. `currency` and `price` add a price. The product's existing prices are edited
/// in other fields, such as `prices.KRW`, which `save` reads separately.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    product_id: ProductId,
    cans: i64,
    name: Option<String>,
    #[serde(default)]
    sort_order: i32,
    #[serde(default)]
    active: bool,
    #[serde(default)]
    is_new: bool,
    currency: Option<Currency>,
    price: Option<Decimal>,
}

pub fn routes() -> Routes {
    Routes::new().route(Section::Products.path(), get(list).merge(post(save)))
}

async fn list(v: Visit, State(app): Shared) -> ListPage {
    let page = product::list(&app.db, &v.paging(CURSOR, PAGE_ROWS)).await;
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.t("There is no product yet.", "등록된 상품이 없습니다.");
        v.paged(CURSOR, &page, table(&v, &page.items), nothing)
    }));
    let body = panel(CURSOR, v.t("Every product", "전체 상품"), html! {}, rows);
    (status, v.page(Screen { tools: button(&v, None), ..Section::Products.screen() }, body))
}

async fn save(
    v: Visit,
    May { app, actor, .. }: May<op::SaveProduct>,
    form: FormData,
) -> Answer<Done> {
    let Fields { product_id: id, cans, name, sort_order, active, is_new, currency, price } =
        form.read()?;
    let stored = product::get(&app.db, &id).await?;
    if is_new && stored.is_some() {
        return Err(errors::product_exists(id).into());
    }
    let mut prices = form.amounts_over("prices", stored.as_ref().map(|it| &*it.prices))?;
    match (currency, price) {
        (Some(currency), Some(price)) => drop(prices.insert(currency, price)),
        (None, None) => {}
        _ => return Err(errors::price_incomplete().into()),
    }
    let kept = |field| stored.as_ref().filter(|_| !form.is_edited(field));
    let ticked = form.all("gateways").into_iter().map(|it| it.parse().map_err(errors::bad_form));
    let ticked = ticked.collect::<Result<Vec<Gateway>, _>>()?;
    let terms = ProductTerms {
        cans: kept("cans").map_or(cans, |it| it.cans),
        prices,
        active: form.is_edited("active").then_some(active),
        name: form.is_edited("name").then_some(name),
        sort_order: form.is_edited("sortOrder").then_some(sort_order),
        gateways: form.is_edited("gateways").then(|| Some(ticked).filter(|it| !it.is_empty())),
    };
    let id = product::put(&app.db, &actor, id, terms).await?.product_id;
    Ok(Done::here(say!(v, "{id} is saved.", "{id} 상품을 저장했습니다.")))
}

fn table(v: &Visit, products: &[Product]) -> Markup {
    Table::of(products)
        .column(v.t("Product", "상품"), |product| html! { code.key { (product.product_id) } })
        .prose(v.t("Name", "이름"), |product| product.name.clone().unwrap_or_default())
        .column(v.t("Status", "상태"), |product| match product.active {
            true => badge(Tone::Green, v.t("On sale", "판매 중")),
            false => badge(Tone::Plain, v.t("Off sale", "판매 중지")),
        })
        .figures(v.t("Cans", "캔"), |product| number(product.cans))
        .prose(v.t("Prices", "가격"), |product| {
            let prices =
                product.prices.iter().map(|(it, amount)| money(&Price::new(*amount, it.clone())));
            Vec::from_iter(prices).join(" · ")
        })
        .prose(v.t("Sold through", "판매 결제사"), |product| match &product.gateways {
            Some(gateways) => Vec::from_iter(gateways.iter().map(|it| v.name(*it))).join(", "),
            None => v.t("All", "전체").into(),
        })
        .controls("buttons", html! {}, |product| button(v, Some(product)))
        .finish()
}

fn button(v: &Visit, product: Option<&Product>) -> Markup {
    let body = html! {
        @match product {
            Some(product) => {
                p { (v.t(
                    "A payment that has been made keeps its cans and its price.",
                    "이미 이루어진 결제의 캔과 가격은 바뀌지 않습니다.",
                )) }
                (hidden("productId", &product.product_id))
                (only_edits())
            }
            None => {
                p { (v.t(
                    "Store purchases that wait for this product can then be credited without Apply, when the app or the store tells of them again.",
                    "이 상품을 기다리는 스토어 결제는 앱이나 스토어가 다시 알려 오면, 반영을 누르지 않아도 자동 충전됩니다.",
                )) }
                (hidden("isNew", "true"))
                (v.field("productId").blank(v.t("The same as in the app stores", "앱 스토어의 상품 ID와 같게")).required())
            }
        }
        div.pair {
            (v.field("name").value(product.and_then(|it| it.name.as_ref())))
            (v.field("sortOrder").value(product.map(|it| it.sort_order)).blank("0"))
        }
        div.pair {
            (v.field("cans").value(product.map(|it| it.cans)).required())
            @for (currency, amount) in product.iter().flat_map(|it| it.prices.iter()) {
                (v.field(&format!("prices.{currency}")).value(Some(amount)).blank(v.t("Not sold", "판매 안 함")))
            }
        }
        div.pair {
            @match product {
                Some(_) => (v.field("currency").labelled(v.t("Another currency", "통화 추가")).blank("USD")),
                None => (v.field("currency").value(Some(Currency::default())).required()),
            }
            (v.field("price"))
        }
        (v.gateway_ticks(product.and_then(|it| it.gateways.as_deref())))
        (tick("active", "true", v.t("On sale", "판매 중"), product.is_none_or(|it| it.active)))
    };
    let path = Section::Products.path();
    match product.map(|it| &it.product_id) {
        Some(id) => v
            .action(Operation::SaveProduct, v.t("Change", "변경"), path)
            .asking(say!(v, "Change {id}", "{id} 변경"), body),
        None => v
            .action(Operation::SaveProduct, v.t("Add a product", "상품 등록"), path)
            .primary()
            .asking(v.t("A new product", "새 상품"), body),
    }
    .render()
}
