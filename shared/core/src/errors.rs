//! This crate's errors, in English and Korean. See [`crate::errors!`] for the syntax.

use std::fmt::Display;

use chrono::NaiveDate;

use crate::{Field, Kind::*, MALFORMED, TOO_LARGE};

crate::errors! {
    internal() => (Internal, "internal_error"), "an internal error; the log has its cause", ko "내부 오류가 발생했습니다. 원인은 로그에 있습니다.";
    commit_unknown() => (Unavailable, "database_unavailable"), "the database did not confirm the commit, which may or may not have happened", en "The database did not answer.", ko "데이터베이스가 응답하지 않습니다.";
    statement_refused() => (Unavailable, "database_unavailable"), "the database refused a statement", ko "데이터베이스가 요청을 처리하지 못했습니다.";
    schema_newer() => (Unavailable, "database_unavailable"), "the database has been upgraded to a newer release", ko "데이터베이스가 더 새로운 버전으로 업그레이드되었습니다.";
    schema_older() => (Unavailable, "database_unavailable"), "the database's upgrade to this release has not finished", ko "데이터베이스 업그레이드가 아직 끝나지 않았습니다. 잠시 뒤 다시 시도하세요.";
    unset_setting(name: &str) => (Unavailable, "bad_setting"), "the setting {name} is not set", ko "{name} 설정이 없습니다.";
    required(field: Field) => MALFORMED, "{field} is required", en "{field}: this is needed.", ko "{field}: 필수 항목입니다.";
    database_unreachable() => (Unavailable, "database_unavailable"), "the database cannot be reached", en "The database did not answer.", ko "데이터베이스가 응답하지 않습니다.";
    database_late() => (Unavailable, "database_unavailable"), "the database did not answer in time", en "The database did not answer in time.", ko "데이터베이스가 응답하지 않습니다.";
    bad_limit(max: impl Display) => MALFORMED, "limit must be between 1 and {max}", ko "한 번에 1건부터 {max}건까지 조회할 수 있습니다.";
    bad_cursor() => MALFORMED, "cursor is not one that this list returned", en "This link to a later page is damaged. Start from the first.", ko "페이지 링크가 잘못되었습니다. 첫 페이지부터 다시 보세요.";
    cursor_expired(days: u32) => (Conflict, "cursor_expired"), "events after this cursor were deleted, {days} days after they were published; leave the cursor out to go on from the oldest that is kept", ko "이 위치 이후의 이벤트가 보관 기간({days}일)이 지나 삭제되었습니다.";
    bad_setting(name: &str, why: impl Display) => (Unavailable, "bad_setting"), "the setting {name} {why}", ko "{name} 설정이 잘못되었습니다.";
    export_too_large() => TOO_LARGE, "the export is over 4 MB, the most that one reply holds; ask for fewer days or add a filter", ko "한 번에 처리할 수 있는 한도를 넘습니다. 범위를 좁혀 다시 시도하세요.";
    blank(field: Field) => MALFORMED, "{field} must not be blank", en "{field}: this is needed.", ko "{field}: 필수 항목입니다.";
    too_long(field: Field, max: usize) => MALFORMED, "{field} is over {max} characters", en "{field}: use at most {max} characters.", ko "{field}: {max}자까지 입력할 수 있습니다.";
    leap_second(field: Field) => MALFORMED, "{field} must not be a leap second (:60)", en "{field}: the seconds must be from 00 to 59.", ko "{field}: 초는 00부터 59까지 입력하세요.";
    time_out_of_range(field: Field) => MALFORMED, "{field} must be between 1970-01-02 and 2038-01-18", en "{field}: choose a time from 1970 to 2037.", ko "{field}: 1970년부터 2037년 사이로 고르세요.";
    days_reversed(from: NaiveDate, to: NaiveDate) => MALFORMED, "from ({from}) is after to ({to})", en "The first day, {from}, is after the last, {to}.", ko "시작일({from})이 종료일({to})보다 늦습니다.";
    missing_token() => (Unauthenticated, "missing_token"), "send a token in the header `Authorization: Bearer <token>`", ko "로그인하지 않았습니다.";
    invalid_token(why: &str) => (Unauthenticated, "invalid_token"), "the token {why}", ko "로그인이 만료되었거나 유효하지 않습니다.";
    issuer_unavailable() => (Unavailable, "issuer_unavailable"), "the token issuer's keys cannot be read", ko "로그인 서버가 응답하지 않습니다. 잠시 뒤 다시 시도하세요.";
    forbidden(needed: &str) => (Forbidden, "forbidden"), "this route needs {needed}", ko "이 계정의 역할로는 할 수 없습니다. 운영자에게 요청하세요.";
    changed_since_shown() => (Conflict, "changed"), "this changed while it was being confirmed, so nothing was done", en "This changed while the dialog was open, so nothing was done. Read it again.", ko "창을 연 사이 내용이 바뀌어 처리하지 않았습니다. 바뀐 내용을 다시 확인하세요.";
    task_timed_out() => (Unavailable, "task_timed_out"), "the task took too long", ko "작업이 제한 시간을 넘겼습니다.";
    claim_lost() => (Conflict, "claim_lost"), "the task's claim has passed to another owner", ko "다른 곳에서 이 작업을 처리하고 있습니다. 새로고침하세요.";
    unknown_task_kind(known: &str) => MALFORMED, "kind must be one of {known}", ko "선택할 수 없는 작업 종류입니다.";
    task_required(name: &str) => (Conflict, "task_required"), "a {name} task cannot be given up", ko "이 종류의 작업은 포기할 수 없습니다.";
    task_finished() => (Conflict, "task_finished"), "this task is already done", ko "이미 끝난 작업입니다. 새로고침하세요.";
    task_in_progress() => (Conflict, "task_in_progress"), "this task is running; try again in two minutes", ko "지금 실행 중인 작업입니다. 2분 뒤 다시 시도하세요.";
    unknown_task(id: i64) => (NotFound, "unknown_task"), "there is no task {id}", ko "그런 작업은 없습니다.";
}
