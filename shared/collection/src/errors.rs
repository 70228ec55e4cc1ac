//! This crate's errors, in English and Korean. See [`makegood_core::errors!`] for the syntax.

use std::fmt::Display;

use chrono::NaiveDate;
use makegood_core::{Kind::*, MALFORMED, Message, TOO_LARGE};

makegood_core::errors! {
    not_resumable(id: i64, status: impl Display) => (Conflict, "not_resumable"), "execution {id} is {status}; only a stopped or failed run can be resumed", ko "이 실행은 재개할 수 없습니다. 새로고침해 상태를 확인하거나 새로 실행하세요.";
    resume_must_wait(id: i64, other: i64) => (Conflict, "not_resumable"), "execution {id} must wait until normal run {other} has ended", ko "정기 실행 {other}이(가) 끝난 뒤에 재개할 수 있습니다.";
    too_old_to_resume(id: i64, days: impl Display) => (Conflict, "not_resumable"), "execution {id} ended over {days} days ago; start a new run", ko "끝난 지 {days}일이 지나 재개할 수 없습니다. 새로 실행하세요.";
    unknown_job(name: &str, known: &str) => (NotFound, "unknown_job"), "there is no job `{name:.64}`; known: {known}", ko "그런 작업은 없습니다.";
    unknown_api_key(name: &str, known: &str) => (NotFound, "unknown_api_key"), "there is no apiKey `{name:.64}`; known: {known}", ko "그런 수집 대상은 없습니다.";
    broken_source(mistake: &str) => (Conflict, "bad_source"), "{mistake}", ko "수집 대상 정의에 오류가 있습니다.";
    sources_unreadable(name: &str, why: &str) => (Unavailable, "sources_unreadable"), "`{name:.64}` is not among the sources that could be read: {why}", ko "수집 대상 정의를 읽지 못했습니다.";
    bad_launch(why: &str) => MALFORMED, "{why}", ko "함께 쓸 수 없는 실행 조건입니다.";
    bad_keys(key: &str, problem: Message, others: &str, all: Message) => (Malformed, "bad_record_key"), "`{key}` {problem}{others}", en "{all}", ko "{all}";
    no_single_scope() => MALFORMED, "give exactly one of ids, stepExecutionId and jobName", ko "실패 건, 실행, 수집 대상 중 하나만 고르세요.";
    unknown_cause(known: &str) => MALFORMED, "cause is HTTP_ and a status, or one of {known}", en "That is not one of the causes.", ko "선택할 수 없는 원인입니다.";
    too_many_ids(max: usize) => TOO_LARGE, "ids is over the limit of {max}", ko "한 번에 {max}건까지 고를 수 있습니다.";
    failure_of_other_job(id: i64, job: impl Display) => MALFORMED, "failed record {id} belongs to {job}", ko "실패 건 {id}은(는) {job}의 것입니다.";
    not_a_recollection(id: i64) => (NotFound, "unknown_execution"), "execution {id} is a normal run, not a recollection", ko "실행 {id}은(는) 재수집이 아닙니다.";
    wrong_api_key(job: impl Display, key: &str) => MALFORMED, "the apiKey of {job} is {key}", ko "{job}의 apiKey는 {key}입니다.";
    run_of_other_job(step: i64) => MALFORMED, "step {step} belongs to another job", ko "실행 {step}은(는) 다른 수집 대상의 것입니다.";
    last_day_in_future(to: NaiveDate, today: NaiveDate, zone: impl Display) => MALFORMED, "to ({to}) is in the future; today is {today} in {zone}", en "The last day, {to}, is in the future. Today is {today}.", ko "종료일({to})이 미래입니다. 오늘은 {today}입니다.";
    first_day_too_early(from: NaiveDate) => MALFORMED, "from ({from}) is before 1970", en "The first day, {from}, is before 1970.", ko "시작일({from})이 1970년 이전입니다.";
    one_day_missing() => MALFORMED, "give both from and to, or neither", en "Choose the first day and the last.", ko "시작일과 종료일을 모두 고르세요.";
    no_period(api_key: &str) => MALFORMED, "give from and to, as {api_key} has no collection period", ko "{api_key}에는 수집 기간이 없습니다. 시작일과 종료일을 고르세요.";
    run_ended(id: i64, status: impl Display) => (Conflict, "run_ended"), "execution {id} is already {status}", ko "이미 끝난 실행입니다. 새로고침하세요.";
    unknown_record() => (NotFound, "unknown_record"), "no record with this key is stored", ko "이 키로 저장된 레코드가 없습니다.";
    unknown_run(id: i64) => (NotFound, "unknown_execution"), "there is no execution {id}", ko "그런 실행은 없습니다.";
    too_many_keys(max: usize) => TOO_LARGE, "recordKeys is over {max} keys", en "Paste at most {max} keys at a time.", ko "키는 한 번에 {max}개까지 붙여 넣을 수 있습니다.";
    watermark_in_future() => MALFORMED, "lastSuccessDate is in the future", ko "마지막 성공 시각은 미래일 수 없습니다.";
    source_failed(why: &str) => (Unavailable, "source_failed"), "{why}", ko "수집 대상을 호출하지 못했습니다.";
    source_too_slow() => (Unavailable, "source_failed"), "the source did not finish in the time allowed", ko "수집 대상이 제한 시간 안에 응답을 마치지 못했습니다.";
}

makegood_core::messages! {
    key_too_long() => "is over 191 characters", ko "191자를 넘습니다";
    key_rounded() => "was rounded by a spreadsheet; format its column as text", ko "스프레드시트가 반올림한 값입니다. 열 서식을 텍스트로 바꾸세요";
    not_imo() => "is not an IMO number", ko "IMO 번호가 아닙니다";
    unknown_ship() => "stands for an unknown ship", ko "미상 선박을 뜻하는 번호입니다";
    nine_digits() => "has nine digits like an MMSI; an IMO number has seven", ko "MMSI처럼 9자리입니다. IMO 번호는 7자리입니다";
    six_digits() => "has six digits; an IMO number has seven", ko "6자리입니다. IMO 번호는 7자리입니다";
    wrong_check_digit() => "has a wrong check digit", ko "검증 숫자가 맞지 않습니다";
    not_seven_digits() => "does not have the seven digits of an IMO number", ko "7자리 IMO 번호가 아닙니다";
    bad_key(key: &str, problem: Message) => "`{key}` {problem}", ko "`{key}` {problem}";
}
