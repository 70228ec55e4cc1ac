//! Creating a promotion, editing its terms, switching it on or off, and choosing its members.

use makegood_core::{Error, Result, admin_action::Actor};
use makegood_money::{
    csv_file::IdColumn,
    promotion::{
        self,
        audience::{self, MAX_BYTES, UnknownMembers},
    },
    wallet::IdempotencyKey,
};
use makegood_runtime::{
    Answer,
    extract::{Body, Path},
};
use maud::html;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{form, status::address};
use crate::{
    App,
    caller::{May, op},
    console::{
        Done, Form, FormData, Fragment, Query, Visit,
        language::say,
        view::{Tone, blocked, callout, number},
    },
};

#[derive(Deserialize)]
struct Keyed {
    key: IdempotencyKey,
}

#[derive(Deserialize)]
pub struct Switch {
    active: bool,
}

pub async fn create(
    v: Visit,
    May { app, actor, .. }: May<op::CreatePromotion>,
    form: FormData,
) -> Answer<Done> {
    let (terms, Keyed { key }) = (form::terms(&v, &form, None)?, form.read()?);
    let created = promotion::create(&app.db, &actor, &terms, Some(&key)).await?;
    Ok(Done::at(address(created.id), v.t("The promotion is created.", "프로모션을 만들었습니다.")))
}

pub async fn change(
    v: Visit,
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
    form: FormData,
) -> Answer<Done> {
    let terms = form::terms(&v, &form, Some(&promotion::get(&app.db, id).await?))?;
    promotion::change(&app.db, &actor, id, &terms).await?;
    Ok(Done::here(v.t("The terms are saved.", "조건을 저장했습니다.")))
}

pub async fn switch(
    v: Visit,
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
    Form(Switch { active }): Form<Switch>,
) -> Answer<Done> {
    set(&app, &actor, id, json!({ "active": active })).await?;
    Ok(Done::here(match active {
        true => v.t("It is switched on.", "프로모션을 켰습니다."),
        false => v.t("It is switched off.", "프로모션을 껐습니다."),
    }))
}

pub async fn count_audience(
    v: Visit,
    May { app, .. }: May<op::ChangePromotion>,
    Query(column): Query<IdColumn>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Fragment> {
    if file.is_empty() {
        return Ok(Fragment(blocked(
            v.t("Choose a file that has rows.", "내용이 있는 파일을 고르세요."),
        )));
    }
    let members = audience::read(&file, &column)?;
    let (all, known) = (members.len() as i64, audience::count_known(&app.db, &members).await?);
    let (n, k) = (number(all), number(known));
    Ok(Fragment(html! {
        p.keys {
            strong { (say!(v, "Members in this file: {n}. Known to Makegood: {k}.", "이 파일의 회원은 {n}명이고, 그중 등록된 회원은 {k}명입니다.")) } br;
            @for id in members.iter().take(5) { code { (id) } " " }
        }
        @if known * 2 < all {
            (callout(Tone::Amber, v.t("Is this the column of member ids?", "회원 ID 열이 맞나요?"), v.t(
                "An unknown id earns the bonus only if a member with exactly that id tops up later.",
                "등록되지 않은 ID는, 나중에 그 ID의 회원이 충전할 때에만 보너스를 받습니다.",
            )))
        }
        @if known == 0 {
            label.check {
                input type="checkbox" name="allowUnknown" value="true" required;
                span { (v.t("These are member ids, and every one of them is new", "회원 ID가 맞고, 모두 신규 회원입니다")) }
            }
        }
    }))
}

pub async fn replace_audience(
    v: Visit,
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
    Query(column): Query<IdColumn>,
    Query(unknown): Query<UnknownMembers>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Done> {
    let members = audience::read(&file, &column)?;
    let n = number(audience::replace(&app.db, &actor, id, &members, unknown).await?.members);
    Ok(Done::here(say!(v, "Members in the audience: {n}.", "대상 회원을 {n}명으로 지정했습니다.")))
}

pub async fn remove_audience(
    v: Visit,
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    set(&app, &actor, id, json!({ "audienceId": null, "awaitsAudience": false })).await?;
    Ok(Done::here(v.t("It is open to every member.", "모든 회원이 대상입니다.")))
}

async fn set(app: &App, actor: &Actor, id: i64, terms: Value) -> Result<()> {
    let terms = serde_json::from_value(terms).map_err(Error::internal)?;
    promotion::change(&app.db, actor, id, &terms).await.map(drop)
}
