//! This crate's errors, in English and Korean. See [`makegood_core::errors!`] for the syntax.

use std::fmt::Display;

use makegood_core::{Field, Kind::*, MALFORMED};

use crate::{Currency, Gateway, wire::INVALID_SIGNATURE};

makegood_core::errors! {
    unpaid(why: &str) => (Refused, "payment_unpaid"), "{why}", ko "결제사에 따르면 결제되지 않은 건입니다.";
    wrong_app() => (Refused, "wrong_app"), "Apple signed this for another app", ko "다른 앱에서 한 구매입니다.";
    empty_receipt() => (Refused, "no_purchase"), "the receipt holds no purchase", ko "영수증에 구매 내역이 없습니다.";
    not_signed_by_apple(why: impl Display) => (Refused, INVALID_SIGNATURE), "this is not signed by Apple: {why}", ko "Apple의 서명을 확인할 수 없습니다.";
    signed_as_other() => (Refused, "no_purchase"), "Apple signed this, but as something else", ko "결제사의 응답만으로는 무엇을 구매했는지 알 수 없습니다.";
    wrong_environment() => (Refused, "wrong_environment"), "this is from neither Apple's production nor its sandbox", ko "다른 환경(샌드박스 또는 운영)에서 한 구매입니다.";
    not_consumable() => (Refused, "not_consumable"), "this is no purchase of a consumable", ko "캔 상품이 아닌 구매입니다.";
    signed_without_purchase() => (Refused, "no_purchase"), "Apple signed this, but it holds no purchase", ko "결제사의 응답만으로는 무엇을 구매했는지 알 수 없습니다.";
    bad_bank_code() => MALFORMED, "refundAccount.bankCode must be three digits, such as 004", en "A bank code has three digits, such as 004.", ko "은행 코드는 004처럼 숫자 세 자리입니다.";
    bad_account_number() => MALFORMED, "refundAccount.accountNumber must be 6 to 30 digits", en "An account number has 6 to 30 digits.", ko "계좌번호는 숫자 6~30자리입니다.";
    bad_provider_id(field: Field, max: usize) => MALFORMED, "{field} must be the provider's id: 1 to {max} ASCII characters with no space", en "{field}: copy it from the receipt, without spaces.", ko "{field}: 영수증에 적힌 대로 공백 없이 입력하세요.";
    not_a_sale(kind: impl Display) => (Refused, "not_a_sale"), "the transaction is of type {kind}, which is not known as a sale", ko "결제가 아닌 거래의 ID입니다.";
    no_payverse_payment() => (Refused, "unknown_payment"), "PAYVERSE knows no payment for this order", ko "결제사에 이 주문의 결제가 없습니다.";
    amount_out_of_range(field: Field, max: impl Display) => MALFORMED, "{field} must be above 0 and at most {max}", en "{field}: type a number above 0 and at most {max}.", ko "{field}: 0 초과 {max} 이하로 입력하세요.";
    too_many_places(field: Field, places: u32) => MALFORMED, "{field} can have at most {places} decimal places", en "{field}: use at most {places} decimal places.", ko "{field}: 소수 {places}자리까지만 쓸 수 있습니다.";
    currency_count(field: Field, fewest: usize, max: usize) => MALFORMED, "{field} needs {fewest} to {max} currencies", en "{field}: give {fewest} to {max} currencies.", ko "{field}: {fewest}개 이상 {max}개 이하의 통화로 입력하세요.";
    unknown_currency(field: Field, currency: &Currency) => MALFORMED, "{field}: {currency} is not an ISO 4217 currency, such as KRW", en "{field}: {currency} is not a currency code. Use one such as KRW or USD.", ko "{field}: {currency}은(는) 통화 코드가 아닙니다. KRW, USD처럼 입력하세요.";
    no_payment_known(gateway: Gateway) => (Conflict, "no_payment_known"), "no payment is known for this charge, and {gateway} finds one only by its id; complete the payment from that id", ko "이 충전으로 접수된 결제가 없습니다. 회원에게 영수증 ID를 받아 결제사에 조회하세요.";
    currency_not_taken(gateway: Gateway, currency: &Currency) => (Refused, "currency_not_taken"), "{gateway} cannot charge this price in {currency}; choose another currency or gateway", ko "이 결제사에서는 {currency} 가격으로 결제할 수 없습니다.";
    reported_only() => (Refused, "reported_only"), "an EXTERNAL payment is not started or looked up here; your server reports it with POST /payments", en "Your server reports these payments, so there is no provider to ask.", ko "자체 서버가 보고하는 결제이므로 조회할 결제사가 없습니다.";
    orders_not_allowed() => (Unavailable, "bad_setting"), "Google does not let the service account find orders; allow it to view financial data in Play Console", ko "서비스 계정에 주문 조회 권한이 없습니다. Play Console에서 재무 데이터 보기 권한을 주세요.";
    gateway_off(gateway: Gateway) => (Refused, "gateway_off"), "{gateway} is not set up", ko "이 결제사는 연동되어 있지 않습니다.";
    provider_unavailable(gateway: Gateway, why: &str) => (Unavailable, "provider_unavailable"), "{gateway} {why}; try again", ko "결제사가 응답하지 않습니다. 잠시 뒤 다시 시도하세요.";
    price_count(field: Field, fewest: usize, max: usize) => MALFORMED, "{field} needs {fewest} to {max} currencies", en "Give a price in {fewest} to {max} currencies.", ko "{fewest}개 이상 {max}개 이하의 통화로 가격을 입력하세요.";
}
