//! The words that providers use in a statement's headers and cells.
//!
//! The lists need not be complete. The `unread` module searches a file for missed refunds, and uses
//! the lists to skip ordinary columns, such as fees, and to catch obvious refunds. A column that
//! matches no list is still checked, by looking for amounts and status codes in its cells.

/// These words mark a refund anywhere in a header or in a cell.
const REFUND: &str = "refund cancel chargeback 차지백 환불 취소 캔슬 환급 철회 返金 退款";
/// These words mark a refund only in a header or as a whole cell, because they can also be part of
/// ordinary text, such as a product's name.
const MAYBE_REFUND: &str = "dispute disputed return returned reversal reversed void voided \
    creditnote adjustment 반품 차감 조정";
/// Values that mean "not refunded" in a column about refunds, such as `No` under `Refunded`.
const NO_REFUND: &str = "n no false none null n/a 없음 아니오 아니요 정상";
/// Values in a type or status column that mean an ordinary sale, each written without spaces.
/// Payment methods such as `card` are included, because some providers give the method as the type.
const SALE: &str = "sale charge charged payment purchase paid approved captured complete completed \
    done processed settled success succeeded card inapp 승인 결제 매입 매출 판매 정상 완료 성공 \
    승인완료 결제완료 입금완료 매입완료 정산완료 정산예정 카드 신용 체크 신용카드 체크카드 계좌이체 \
    가상계좌 간편결제 휴대폰 개인 법인 과세 면세";

const STATUS_HEADERS: &str = "type status state kind result flag 구분 상태 여부 유형 결과";
const BALANCE_HEADERS: &str = "balance remaining 잔액";
const NET_HEADERS: &str = "net payout settlement 정산금 정산액 지급액 입금액";
const TIME_HEADERS: &str = "date time dt 일자 일시 날짜 시각 시간 거래일 결제일 승인일 매입일";
const UNRELATED_HEADERS: &str = "fee fees commission tax taxes vat discount price quantity qty \
    count rate no number id cans installments sku mid 수수료 부가세 세금 세액 과세 면세 공급가 정산 \
    할인 단가 수량 건수 할부 번호 순번 캔";
const DESCRIPTION_HEADERS: &str = "method card bank issuer brand currency country city product item \
    name description buyer customer member email merchant device 수단 결제방법 카드사 카드명 발급사 \
    매입사 은행 통화 국가 상품 주문명 이름 구매자 주문자 고객 회원 가맹점 상점";

/// What a column holds, as far as its header tells.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Refunds,
    /// A row's type or a payment's status.
    Status,
    /// What is left of a payment after its refunds.
    Balance,
    /// What the provider pays out for the row, after its fees.
    Net,
    /// Another figure, such as a fee or a row number.
    Unrelated,
    /// Text such as the payment method. An amount in such a column may still be a refund, for
    /// example under the header `Credited to card`.
    Description,
    /// A date or a time. If only some rows have one, it may be the time of a refund.
    Time,
    Unknown,
}

impl Contents {
    /// Classifies the column at `position`. A header with several known words gets the class that
    /// is checked most strictly, so `Card status` is a status.
    pub fn of(header: &str, position: usize) -> Self {
        let lower = header.to_lowercase().replace(' ', "");
        // Match only whole English words. Otherwise the header `paid back` would match `id`.
        let words = english_words(header);
        let has = |list: &str| {
            list.split(' ').any(|word| match word.is_ascii() {
                true => words.split(' ').any(|it| it == word),
                false => lower.contains(word),
            })
        };
        let is_row_number = header == "#" || (header.is_empty() && position == 0);
        if has_any(REFUND, &lower) || has_any(MAYBE_REFUND, &lower) {
            Self::Refunds
        } else if has("state") && has("buyer billing shipping address") {
            Self::Description
        } else if has(STATUS_HEADERS) {
            Self::Status
        } else if has(BALANCE_HEADERS) {
            Self::Balance
        } else if has(NET_HEADERS) && !has(TIME_HEADERS) {
            Self::Net
        } else if is_row_number || has(UNRELATED_HEADERS) {
            Self::Unrelated
        } else if has(DESCRIPTION_HEADERS) {
            Self::Description
        } else if has(TIME_HEADERS) {
            Self::Time
        } else {
            Self::Unknown
        }
    }
}

/// True for a value such as `CANCELLED` or `부분취소(3,000)`, but not for an id or an email address.
pub fn means_refund(cell: &str) -> bool {
    let text = cell.to_lowercase();
    let is_id = text.contains(|it: char| it.is_ascii_digit() || it == '@')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-.@".contains(it));
    (!is_id && has_any(REFUND, &text)) || is_in(MAYBE_REFUND, &text)
}

/// True for a status such as `PARTIAL_CANCELED` or `부분취소`.
pub fn means_partial(cell: &str) -> bool {
    has_any("part 부분 일부", cell)
}

/// True for a title such as `Refunds in March`, but not for `Sales and refunds`.
pub fn lists_only_refunds(title: &str) -> bool {
    means_refund(title) && !has_any("sale payment transaction 승인 결제 매출 거래", title)
}

pub fn is_dispute(text: &str) -> bool {
    has_any("dispute chargeback 차지백", text)
}

/// True for a header such as `Buyer Currency`, but not for `Amount (Buyer Currency)`.
pub fn names_currency(header: &str) -> bool {
    has_any("currency 통화", header) && !has_any("amount price total tax rate 금액 환율", header)
}

/// True for a header about what the provider keeps or pays out, rather than what the buyer paid.
pub fn is_about_payout(header: &str) -> bool {
    has_any("settle payout convert fee 정산 수수료", header)
}

pub fn means_no_refund(cell: &str) -> bool {
    cell.is_empty() || is_in(NO_REFUND, &cell.to_lowercase())
}

pub fn means_sale(cell: &str) -> bool {
    is_in(SALE, &cell.to_lowercase().replace(' ', ""))
}

fn has_any(list: &str, text: &str) -> bool {
    let text = text.to_lowercase();
    list.split(' ').any(|word| text.contains(word))
}

fn is_in(list: &str, text: &str) -> bool {
    list.split(' ').any(|word| word == text)
}

/// Separates a header's English words with spaces: `payMethod` and `PAY_METHOD` give `pay method`.
fn english_words(header: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for letter in header.chars() {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    words
}
