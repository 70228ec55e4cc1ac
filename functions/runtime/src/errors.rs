//! This crate's errors, in English and Korean. See [`makegood_core::errors!`] for the syntax.

use std::fmt::Display;

use makegood_core::{Kind::*, MALFORMED, TOO_LARGE};

makegood_core::errors! {
    bad_path(rest: &str) => MALFORMED, "the path is not valid{rest}", en "This address is not right.", ko "주소가 올바르지 않습니다.";
    bad_query(why: impl Display) => MALFORMED, "the query is not valid: {why}", ko "주소의 조회 조건이 올바르지 않습니다.";
    body_too_large(kilobytes: usize) => TOO_LARGE, "the body is over the limit of {kilobytes} KB", ko "한 번에 처리할 수 있는 한도를 넘습니다. 범위를 좁혀 다시 시도하세요.";
    not_an_object() => MALFORMED, "the body is not a JSON object", ko "요청 본문이 JSON 객체가 아닙니다.";
    bad_body(why: impl Display) => MALFORMED, "the body is not valid: {why}", ko "요청 본문이 올바르지 않습니다.";
    bad_payload(why: impl Display) => MALFORMED, "the payload is not valid: {why}", ko "호출 내용이 올바르지 않습니다.";
    no_route() => (NotFound, "no_route"), "there is no such route", ko "그런 화면은 없습니다.";
    bad_parameter(name: &str, fault: &str) => MALFORMED, "the query parameter `{name}` {fault}", ko "조회 조건 `{name}`이(가) 올바르지 않습니다.";
}
