//! This crate's errors, in English and Korean. See [`makegood_core::errors!`] for the syntax.

use std::fmt::Display;

use makegood_core::{Field, Kind::*, MALFORMED, TOO_LARGE};

makegood_core::errors! {
    not_whole(field: Field) => MALFORMED, "{field}: type a whole number, such as 5,000.", ko "{field}: 5,000처럼 정수로 입력하세요.";
    not_a_number(field: Field) => MALFORMED, "{field}: type a number, such as 5,000 or 9.99.", ko "{field}: 5,000 또는 9.99처럼 숫자로 입력하세요.";
    ambiguous(field: Field) => MALFORMED, "{field}: that could be thousands or a fraction. Type 10,000 for thousands. For three decimals add a zero, as in 1.2500.", ko "{field}: 천 단위인지 소수인지 알 수 없습니다. 천 단위는 10,000처럼, 소수 세 자리는 1.2500처럼 0을 붙여 입력하세요.";
    not_a_day(field: Field) => MALFORMED, "{field}: choose a date, such as 2026-03-01.", ko "{field}: 2026-03-01처럼 날짜를 고르세요.";
    not_a_time(field: Field) => MALFORMED, "{field}: choose a date and a time.", ko "{field}: 날짜와 시각을 고르세요.";
    not_a_member_id(field: Field) => MALFORMED, "{field}: use up to 128 characters, on one line.", ko "{field}: 한 줄에 128자까지 입력하세요.";
    not_a_product_id(field: Field) => MALFORMED, "{field}: use letters, digits, dots, dashes and underscores.", ko "{field}: 영문, 숫자, 마침표, 하이픈, 밑줄만 쓸 수 있습니다.";
    not_a_currency(field: Field) => MALFORMED, "{field}: use three letters, such as KRW.", ko "{field}: KRW처럼 영문 세 글자로 입력하세요.";
    not_a_choice(field: Field) => MALFORMED, "{field}: that is not one of the choices.", ko "{field}: 선택할 수 없는 값입니다.";
    bad_form(why: impl Display) => MALFORMED, "the form is not valid: {why}", ko "입력한 값을 확인하세요.";
    product_exists(id: impl Display) => (Malformed, "invalid_input"), "There is a product {id} already.", ko "{id} 상품이 이미 있습니다.";
    price_incomplete() => (Malformed, "invalid_input"), "Give both the currency and its price.", ko "통화와 가격을 함께 입력하세요.";
    no_such_time(field: Field, zone: impl Display) => (Malformed, "invalid_input"), "{field}: there is no such time in {zone}.", ko "{field}: {zone}에 없는 시각입니다.";
    sign_in_failed(why: impl Display) => (Unauthenticated, "sign_in_failed"), "{why}", ko "로그인이 만료되었거나 완료되지 않았습니다. 다시 로그인하세요.";
    no_such_file() => (NotFound, "no_route"), "there is no such file", ko "그런 파일은 없습니다.";
    cross_site() => (Forbidden, "cross_site"), "the console takes changes only from its own pages", ko "콘솔 화면에서 보낸 요청만 처리합니다.";
    no_such_page() => (NotFound, "no_route"), "there is no such page", ko "그런 화면은 없습니다.";
    quote_changed() => (Conflict, "quote_changed"), "the member has spent cans since this quote, so nothing was refunded; read the new one", ko "그 사이 회원이 캔을 사용해 환불하지 않았습니다. 새 금액을 확인하세요.";
    count_changed() => (Conflict, "count_changed"), "there is more to pay than was counted, so nothing was paid; read the new figures", ko "확인하는 사이 대상이 늘어 지급하지 않았습니다. 새 수치를 확인하세요.";
    no_bonus() => MALFORMED, "bonusPercent or bonusCans is required", en "Type the bonus, in percent or in cans.", ko "보너스를 비율 또는 캔 수로 입력하세요.";
    hidden() => (NotFound, "hidden"), "CONSOLE_HIDE hides this page", ko "CONSOLE_HIDE 설정으로 숨긴 화면입니다.";
    left_out() => (NotFound, "left_out"), "this deployment leaves that half of Makegood out; see LEAVE_OUT", ko "이 배포에는 없는 기능입니다.";
    no_id_token() => (Unavailable, "issuer_unavailable"), "the issuer gave no ID token", ko "로그인 서버가 응답하지 않습니다. 잠시 뒤 다시 시도하세요.";
    report_too_large() => TOO_LARGE, "the report is over 4 MB, the most that one reply holds; ask for fewer rows or days", ko "한 번에 처리할 수 있는 한도를 넘습니다. 범위를 좁혀 다시 시도하세요.";
    no_audit() => (NotFound, "no_audit"), "no audit has finished yet", ko "아직 끝난 감사가 없습니다.";
    no_idempotency_key() => MALFORMED, "the header Idempotency-Key is required", ko "Idempotency-Key 헤더가 필요합니다.";
    bad_idempotency_key(why: impl Display) => MALFORMED, "Idempotency-Key is not valid: {why}", ko "Idempotency-Key 헤더가 올바르지 않습니다.";
}
