//! The button that looks a missing payment up at its provider, and credits it if it was paid.

use makegood_money::{Gateway, MemberId};
use maud::{Markup, Render, html};

use crate::{caller::Operation, console::Visit};

pub const PATH: &str = "/console/members/complete";

/// The details of the payment that the page already has. They prefill the dialog's fields.
#[derive(Default)]
pub struct Known<'a> {
    pub gateway: Option<Gateway>,
    pub provider_id: Option<&'a str>,
    pub member_id: Option<&'a MemberId>,
}

pub fn button(v: &Visit, label: &str, known: Known) -> Markup {
    let unless_named = v.t("If the payment names none", "결제에 정보가 없을 때만");
    let body = html! {
        p { (v.t(
            "If the provider confirms that it is paid, whoever paid is credited, once. If the payment names no member, the member below gets it.",
            "결제사가 결제를 확인해 주면, 결제한 회원에게 한 번만 충전됩니다. 결제에 회원 정보가 없으면 아래에 입력한 회원에게 충전됩니다.",
        )) }
        (v.menu("gateway", &v.options(Gateway::ALL), known.gateway.map_or("", Gateway::as_str)))
        (v.field("providerId").value(known.provider_id).required())
        (v.field("memberId").value(known.member_id).blank(unless_named))
        (v.field("productId").blank(unless_named))
    };
    let question = v.t("Ask the provider about this payment?", "결제사에 이 결제를 조회할까요?");
    v.action(Operation::ApplyPayment, label, PATH).asking(question, body).render()
}
