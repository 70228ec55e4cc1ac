//! The display name and description of each kind of task.

use crate::console::Visit;

/// Each row is (kind, [English name, English description], [Korean name, Korean description]).
#[rustfmt::skip]
const KINDS: &[(&str, [&str; 2], [&str; 2])] = &[
    ("RECHECK", ["Ask again", "Looks a payment up until the provider's answer is final."], ["결제 재확인", "결제사의 답이 확정될 때까지 결제를 다시 조회합니다."]),
    ("CONSUME", ["Consume", "Tells Google that a purchase was delivered, so that Google does not refund it."], ["구매 소비 처리", "Google이 자동 환불하지 않도록 구매가 지급되었음을 알립니다."]),
    ("REFUND", ["Refund", "Has the provider send a refund's money back."], ["환불 요청", "결제사에 환불금 지급을 요청합니다."]),
    ("SILENT_REFUND_CHECK", ["Look for a refund", "Looks for a refund that sent no webhook."], ["누락 환불 확인", "알림 없이 이루어진 환불이 있는지 확인합니다."]),
    ("STORE_AMOUNT", ["Read the amount", "Asks the store what was really paid."], ["실결제 금액 조회", "스토어에 실제 결제 금액을 조회합니다."]),
    ("PAYMENT_LIST", ["Read a provider's list", "Reads a provider's recent payments, for webhooks that never came."], ["결제사 내역 조회", "오지 않은 알림을 찾으려고 결제사의 최근 내역을 읽습니다."]),
    ("RECORD_EXPORT", ["Export of collected records", "Writes a source's changed records to its export."], ["수집 레코드 내보내기", "수집 대상의 변경된 레코드를 내보냅니다."]),
    ("GRANT_BATCH", ["Grant batch", "Gives a batch's cans to its members, or takes them back."], ["일괄 지급", "명단의 회원에게 캔을 지급하거나 회수합니다."]),
    ("PAYMENT_BACKFILL", ["Upgrade", "Queues the look-ups for payments from before the upgrade."], ["업그레이드 후속 작업", "업그레이드 이전 결제의 조회 작업을 등록합니다."]),
];

/// Returns a task kind's display name, or `kind` itself if it is not in `KINDS`.
pub fn name<'a>(v: &Visit, kind: &'a str) -> &'a str {
    words(v, kind).map_or(kind, |[name, _]| name)
}

pub fn purpose(v: &Visit, kind: &str) -> &'static str {
    words(v, kind).map_or("", |[_, purpose]| purpose)
}

fn words(v: &Visit, kind: &str) -> Option<[&'static str; 2]> {
    KINDS.iter().find(|row| row.0 == kind).map(|(_, english, korean)| v.t(*english, *korean))
}
