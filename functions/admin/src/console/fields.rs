//! The type and the English and Korean labels of every form field, listed under the field's name in
//! the API. Forms, error messages and the action log all use this table.

use makegood_core::{Error, Field, errors::required};
use makegood_runtime::extract::FormError;
use serde::de::{Error as _, value};

use self::Kind::{Amount, Day, Text, Time, Whole};
use super::Visit;
use crate::errors;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Whole,
    Amount,
    Day,
    Time,
}

const FIELDS: &[(&str, Kind, &str, &str)] = &[
    ("account", Text, "Kind of cans", "캔 종류"),
    ("action", Text, "Action", "작업"),
    ("actor", Text, "Who", "담당자"),
    ("allowDebt", Text, "Debt allowed", "미회수 허용"),
    ("amount", Amount, "Amount", "금액"),
    ("cans", Whole, "Cans", "캔"),
    ("cause", Text, "Cause", "원인"),
    ("channel", Text, "Channel", "채널"),
    ("chargeId", Text, "Charge id", "충전 ID"),
    ("currency", Text, "Currency", "통화"),
    ("error", Text, "Error contains", "오류 내용"),
    ("eventId", Whole, "Promotion", "프로모션"),
    ("executor", Text, "Kind", "유형"),
    ("failedFrom", Day, "Last failed from", "최근 실패일 (부터)"),
    ("failedTo", Day, "Last failed to", "최근 실패일 (까지)"),
    ("from", Day, "First day", "시작일"),
    ("gateway", Text, "Provider", "결제사"),
    ("jobName", Text, "Source", "수집 대상"),
    ("keys", Text, "Keys", "레코드 키"),
    ("memberId", Text, "Member id", "회원 ID"),
    ("price", Amount, "Price", "가격"),
    ("prices", Amount, "Price", "가격"),
    ("productId", Text, "Product id", "상품 ID"),
    (
        "providerId",
        Text,
        "Receipt id, transaction id, purchase token or Google order number",
        "영수증 ID, 거래 ID, 구매 토큰 또는 Google 주문번호",
    ),
    (
        "q",
        Text,
        "Member id, account token, charge id, receipt id or Google order number",
        "회원 ID, 계정 토큰, 충전 ID, 영수증 ID 또는 Google 주문번호",
    ),
    ("reason", Text, "Reason", "사유"),
    ("recordKey", Text, "Key", "레코드 키"),
    ("refundedTotal", Amount, "Total refunded so far", "누적 환불 금액"),
    ("total", Amount, "Total refunded so far", "누적 환불 금액"),
    ("rows", Text, "Which rows", "대상"),
    ("search", Text, "Reason, source or operator", "사유, 대상, 요청자"),
    ("show", Text, "Status", "상태"),
    ("status", Text, "Status", "상태"),
    ("stepExecutionId", Whole, "Run", "실행"),
    ("takes", Text, "Add or take", "지급 · 회수"),
    ("to", Day, "Last day", "종료일"),
    ("dailyLimit", Amount, "Daily top-up limit", "일 충전 한도"),
    ("monthlyLimit", Amount, "Monthly top-up limit", "월 충전 한도"),
    ("blocked", Text, "Blocked", "차단"),
    ("bankCode", Text, "Bank code", "은행 코드"),
    ("accountNumber", Text, "Account number", "계좌번호"),
    ("holder", Text, "Account holder", "예금주"),
    ("refundAccount", Text, "Bank account", "환불 계좌"),
    ("paid", Text, "The money went back", "환불금 지급 여부"),
    ("payeeId", Text, "Payee id", "수취인 ID"),
    ("category", Text, "Category", "분류"),
    ("idColumn", Text, "Column of the receipt or order id", "영수증 또는 주문 ID 열"),
    ("amountColumn", Text, "Column of the amount", "금액 열"),
    ("currencyColumn", Text, "Column of the currency", "통화 열"),
    ("refundColumn", Text, "Column of the refunded amount", "환불 금액 열"),
    (
        "typeColumn",
        Text,
        "Column of the type, if refunds have their own rows",
        "거래 구분 열 (환불이 별도 행일 때)",
    ),
    (
        "statusColumn",
        Text,
        "Column of the status, if each payment has one row",
        "결제 상태 열 (결제마다 한 행일 때)",
    ),
    ("refundTypes", Text, "Values that mean a refund", "환불 구분 값"),
    ("skipColumns", Text, "Columns to skip", "건너뛸 열"),
    ("active", Text, "On", "켜짐"),
    ("since", Time, "Top-ups since", "소급 시작 시각"),
    ("title", Text, "Title, as members see it", "제목 (회원에게 표시)"),
    ("kind", Text, "Which top-ups", "적용 대상"),
    ("bonusPercent", Amount, "Bonus in percent", "보너스 비율(%)"),
    ("bonusCans", Whole, "Bonus in cans", "고정 보너스 캔"),
    ("startsAt", Time, "Starts", "시작 시각"),
    ("endsAt", Time, "Ends", "종료 시각"),
    ("expiresAt", Time, "Expires", "만료 시각"),
    ("totalLimit", Whole, "Most bonuses in all", "총 지급 건수 한도"),
    ("budgetCans", Whole, "Budget in cans", "예산 (캔)"),
    ("perMemberLimit", Whole, "Most for one member", "회원당 지급 횟수"),
    ("minCans", Whole, "Smallest top-up, in cans", "최소 충전 캔"),
    ("bonusExpiresInDays", Whole, "Days until a bonus expires", "보너스 유효 기간 (일)"),
    ("name", Text, "Name in the shop", "상점에 보이는 이름"),
    ("sortOrder", Whole, "Place in the list", "표시 순서"),
    ("priority", Whole, "Priority", "우선순위"),
    ("productIds", Text, "Products", "상품"),
    ("gateways", Text, "Providers", "결제사"),
    // These fields appear only in the action log.
    ("force", Text, "Even an older version", "이전 버전도 저장"),
    ("keyCount", Whole, "Keys", "대상 건수"),
    ("members", Whole, "Members", "회원 수"),
    ("changed", Whole, "Rows changed", "변경 건수"),
    ("outcome", Text, "Outcome", "결과"),
    ("refunded", Text, "Refunded", "환불 비율"),
    ("unappliedId", Whole, "Unapplied payment", "미반영 결제"),
    ("refundId", Whole, "Refund", "환불 번호"),
    ("quote", Amount, "The unused part", "미사용분"),
    ("audienceId", Whole, "Audience", "대상 명단"),
    ("awaitsAudience", Text, "Waiting for its list", "명단 대기"),
    ("was", Text, "Was", "이전 값"),
    ("before", Text, "Before", "변경 전"),
    ("after", Text, "After", "변경 후"),
    ("id", Whole, "Number", "번호"),
    ("ids", Text, "Rows", "대상 번호"),
    ("jobIds", Text, "Jobs", "작업 번호"),
    ("entryId", Whole, "Ledger entry", "원장 번호"),
    ("filter", Text, "Filters", "조회 조건"),
    ("bonuses", Whole, "Bonuses", "지급 건수"),
    ("nextRetryAt", Time, "Was due", "원래 예정 시각"),
    ("closedAt", Time, "Closed", "탈퇴 시각"),
    ("paidCans", Whole, "Paid cans", "유료 캔"),
    ("debtCans", Whole, "Debt", "미회수 캔"),
    ("forfeitedPaidCans", Whole, "Paid cans forfeited", "소멸된 유료 캔"),
    ("forfeitedBonusCans", Whole, "Bonus cans forfeited", "소멸된 보너스 캔"),
    ("asOf", Time, "Exported", "내보낸 시각"),
    ("lastMemberId", Text, "Last member", "마지막 회원"),
];

/// Looks a field up by name. A name such as `prices.KRW` finds `prices`.
fn find(name: &str) -> Option<&(&str, Kind, &'static str, &'static str)> {
    FIELDS.iter().find(|field| Some(field.0) == name.split('.').next())
}

pub fn kind_of(name: &str) -> Kind {
    find(name).map_or(Text, |field| field.1)
}

/// Turns a form's parse error into a message that tells the user what the field expects.
pub fn unreadable(error: FormError) -> Error {
    // For a missing field, `error.path()` does not give the field's name. To find the name, build
    // serde's "missing field" error for each known field, and see which equals this error.
    let is_missing = |name| *error.inner() == value::Error::missing_field(name);
    if let Some((name, ..)) = FIELDS.iter().find(|field| is_missing(field.0)) {
        return required(Field(name));
    }
    let name = error.path().to_string();
    let advice = match (kind_of(&name), name.as_str()) {
        (Whole, _) => errors::not_whole,
        (Amount, _) => errors::not_a_number,
        (Day, _) => errors::not_a_day,
        (Time, _) => errors::not_a_time,
        (Text, "memberId") => errors::not_a_member_id,
        (Text, "productId") => errors::not_a_product_id,
        (Text, "currency") => errors::not_a_currency,
        (Text, ".") => return errors::bad_form(error),
        (Text, _) => errors::not_a_choice,
    };
    advice(Field(&name))
}

impl Visit {
    /// A field's label in the user's language, or its name if it is not in `FIELDS`.
    pub fn label(&self, name: &str) -> String {
        let Some((_, _, english, korean)) = find(name) else { return name.into() };
        match (self.t(*english, *korean), name.split_once('.')) {
            (label, Some((_, part))) => format!("{label} ({part})"),
            (label, None) => label.into(),
        }
    }
}
