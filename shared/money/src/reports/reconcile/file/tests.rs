//! Tests how statements are read, on small files.

use super::*;

fn sums(text: &str, currency_column: Option<&str>) -> Result<Theirs> {
    let (id_column, amount_column) = ("거래 번호".into(), "Amount (KRW)".into());
    let currency_column = currency_column.map(String::from);
    let columns = FileColumns { id_column, amount_column, currency_column, ..Default::default() };
    read(text.as_bytes(), &columns, 3)
}

#[test]
fn rows_of_one_id_are_added_up_and_survive_being_sent_in_pieces() {
    let text = "March;2026\n\nnote;거래번호;amount_krw;unit\n\"a;\nb\";b2;10.000,00;krw\n\
                ;a1;4,9950;USD\n;b2;-2500;KRW\n;c,3;0;RMB\n";
    let theirs = sums(text, Some("Unit")).unwrap();
    let shown = theirs.iter().map(|(id, it)| format!("{id} {}", it.amount));
    assert_eq!(Vec::from_iter(shown), ["a1 4.995", "b2 7500", "c,3 0"]);

    let pieces = pieces(&theirs, 1);
    let bounds = Vec::from_iter(pieces.iter().map(|piece| (piece.after, piece.through)));
    assert_eq!(bounds, [(None, Some("a1")), (Some("a1"), Some("b2")), (Some("b2"), None)]);
    let again = pieces.iter().flat_map(|it| read(it.csv.as_bytes(), &it.columns, 1).unwrap());
    assert_eq!(Theirs::from_iter(again), theirs);
}

#[test]
fn a_shared_symbol_survives_being_sent_in_pieces() {
    let theirs = sums("거래번호,amount_krw\na,$9.99\nb,-¥300", None).unwrap();
    let [piece] = &pieces(&theirs, MAX_BYTES)[..] else { panic!("one piece is enough") };
    assert_eq!(piece.csv, "id,amount,currency\na,$9.99,\nb,¥-300,\n");
    assert_eq!(read(piece.csv.as_bytes(), &piece.columns, 2).unwrap(), theirs);
}

#[test]
fn a_refund_is_read_from_the_column_that_is_named_and_is_never_left_unread() {
    let own_column = "id,amount,status,취소금액\na,100,부분취소,30\nb,100,완료,-\nc,,취소,-40";
    let own_rows = "id,amount,구분\na,100,승인\na,30,부분 취소\nb,100,승인\nc,-40,취소";
    let signed = "id,amount,type,cancelled_at\na,100,sale,\na,-30,Refund,20260301\nb,100,sale,N\nc,-40,void,";
    let clean = "a 70, b 100, c -40";
    for (text, named, expected) in [
        (own_column, "refundColumn=취소금액", clean),
        (own_rows, "typeColumn=구분&refundTypes=취소, 부분취소", clean),
        (signed, "", clean),
        ("id,amount,refunded\na,100,30", "", "line 2: `30` under `refunded` may be a refund"),
        ("id,amount,status\na,100,CANCELLED", "", "`CANCELLED` under `status`"),
        (own_rows, "", "line 3: `부분 취소` under `구분`"),
        (own_rows, "typeColumn=구분&refundTypes=취소", "line 3: `부분 취소` under `구분`"),
        (own_rows, "typeColumn=구분", "must be given together"),
        ("id,amount,refund,disputed\na,100,50,50", "refundColumn=refund", "under `disputed`"),
        (
            "id,amount,t\na,100,승인\na,30,취소\na,20,부분취소",
            "typeColumn=t&refundTypes=취소",
            "line 4",
        ),
        (",,취소,\nid,amount,건수,금액\na,100,1,30", "", "`1` under `건수`"),
        (",,취소,\nid,amount,건수,금액\na,100,1,30", "skipColumns=건수", "`30` under `금액`"),
        ("기간,3월,가맹점,ABC\nid,amount,코드\na,9,A\nb,9,C\nc,9,A", "", "`C` under `코드`"),
        ("기간,3월 ~ 4월\nid,amount,비고\na,9,\nb,9,문의", "skipColumns=비고", "a 9, b 9"),
        ("id,amount,돌려준 돈\na,100,30", "", "`30` under `돌려준 돈`"),
        ("id,amount,paid back\na,100,100", "", "`100` under `paid back`"),
        ("#,id,amount,PG 수수료,Net (KRW)\n1,a,100,3,97", "", "a 100"),
        ("id,amount,status\na,100,부분취소(30)", "", "under `status`"),
        ("id,amount,status\na,100,취소됨\na,-30,취소", "", "a 70"),
        (
            "id,amount,승인/취소\na,100,승인\na,30,취소",
            "typeColumn=승인/취소&refundTypes=취소",
            "a 70",
        ),
        (
            "id,amount,s\na,100,취소완료\nb,9,완료",
            "statusColumn=s&refundTypes=취소완료",
            "a 0, b 9",
        ),
        ("id,amount,취소 가능 금액\na,100,100", "skipColumns=memo,취소가능금액", "a 100"),
        ("id,amount,email\na,100,cancel@example.com", "", "a 100"),
        ("id,amount,unit\na,1.250,KWD", "currencyColumn=unit", "a 1.25 KWD"),
        (
            "id,amount,s\na,9,Failed\nb,9,Refunded",
            "statusColumn=s&refundTypes=Refunded",
            "`Failed`",
        ),
        ("id,amount,s\na,100,부분취소", "statusColumn=s&refundTypes=부분취소", "how much"),
        (
            "id,amount,s,r\na,100,PARTIAL_CANCELED,",
            "statusColumn=s&refundTypes=PARTIAL_CANCELED&refundColumn=r",
            "how much",
        ),
        ("id,amount,s\na,100,PART_CANCEL", "statusColumn=s&refundTypes=PART_CANCEL", "how much"),
        ("id,amount,r,disputed\na,100,30,true", "refundColumn=r", "`true` under `disputed`"),
        ("id,amount,r,status\na,100,30,Chargeback", "refundColumn=r", "under `status`"),
        ("id,amount,disputed\na,100,true\na,-100,true", "", "a 0"),
        (
            "id,amount,t,취소금액\na,100,승인,0\na,100,취소,30",
            "typeColumn=t&refundTypes=취소",
            "`30` under `취소금액`",
        ),
        (own_column, "statusColumn=status&refundTypes=부분취소&refundColumn=취소금액", clean),
    ] {
        assert_read(text, named, expected);
    }
}

#[test]
fn a_currency_column_is_read_even_if_it_is_not_named() {
    let two = "id,amount,Buyer Currency,Merchant Currency\na,9,USD,KRW";
    for (text, named, expected) in [
        ("id,amount,Currency\na,9,usd", "", "a 9 USD"),
        ("id,amount,결제 통화\na,9,USD\nb,9,", "", "a 9 USD, b 9"),
        ("id,amount,Fee (Currency),currency\na,9,1,KRW", "", "a 9 KRW"),
        ("id,amount,Settlement Currency\na,9,KRW", "", "a 9"),
        ("id,amount,Currency\na,100,KRW\na,-30,", "", "a 70 KRW"),
        ("id,amount,unit\na,-30,\na,100,KRW", "currencyColumn=unit", "a 70 KRW"),
        ("id,amount\na,9 USD\nb,€9\nc,$9\nd,-₩9", "", "a 9 USD, b 9 EUR, c 9 $, d -9 KRW"),
        ("id,amount\na,9원\nb,9円\nc,¥9", "", "a 9 KRW, b 9 JPY, c 9 ¥"),
        ("id,amount\na,$9\na,-2 CAD\nb,9 CAD\nb,-$2", "", "a 7 CAD, b 7 CAD"),
        ("id,amount\na,$9\na,-€2", "", "line 3: an earlier row has this id in another"),
        ("id,회원 금액\na,9", "amountColumn=회원 금액", "a 9"),
        ("id,Total ($)\na,9", "amountColumn=total", "a 9 $"),
        ("id,amount,Ccy\na,9,USD\nb,9,KRW\nc,9,", "", "a 9 USD, b 9 KRW, c 9"),
        ("id,결제금액(원)\na,9", "amountColumn=결제금액(원)", "a 9 KRW"),
        ("id,Total (USD)\na,$9", "amountColumn=total usd", "a 9 USD"),
        ("id,amount,Ccy\na,€9,USD", "", "line 2: the row has two currencies"),
        ("id,amount,Net Ccy\na,€9,USD", "", "a 9 EUR"),
        ("id,amount,Currency,Network\na,9,USD,CUP", "", "a 9 USD"),
        ("id,amount,Refund\na,9,ALL", "", "`ALL` under `Refund` may be a refund"),
        ("id,amount,Refund currency\na,9,USD\nb,9,", "", "may be a refund"),
        ("id,amount,Refunded\na,$9,€4", "refundColumn=refunded", "the row has two currencies"),
        ("id,amount,Currency\na,9,€\nb,9,원\nc,9,RMB", "", "a 9 EUR, b 9 KRW, c 9 RMB"),
        ("id,amount,Currency\na,9,Euro", "", "line 2: Currency is not valid"),
        ("id,amount,Currency\na,9,978", "", "line 2: Currency is not valid"),
        ("id,amount,Currency,Currency Conversion Rate\na,9,EUR,1400", "", "a 9 EUR"),
        ("id,amount,Card\na,9,CUP\nb,9,VISA", "", "a 9, b 9"),
        ("id,amount,Payout Ccy\na,9,USD\nb,9,EUR", "", "a 9, b 9"),
        ("id,amount,Amount (USD)\na,,9", "amountColumn=amount usd", "a 9 USD"),
        ("id,amount,Currency,Converted Currency\na,9,EUR,USD", "", "a 9 EUR"),
        (two, "", "line 2: the row has two currencies"),
        (two, "currencyColumn=Buyer Currency", "a 9 USD"),
        (two, "skipColumns=Buyer Currency", "a 9 KRW"),
    ] {
        assert_read(text, named, expected);
    }
}

#[test]
fn a_code_that_may_mean_a_refund_is_named_or_skipped_whatever_it_is() {
    for (header, sale, refund) in [
        ("상태", "A", "C"),
        ("txStatus", "01", "02"),
        ("승인여부", "Y", "N"),
        ("거래코드", "0200", "0420"),
        ("x", "", "무효"),
        ("Art", "Zahlung", "Erstattung"),
        ("CNCL_DT", "", "2026-03-01"),
        ("CNCL_DT", "-", "2026-03-01"),
    ] {
        let text = &format!("id,amount,{header}\na,9,{sale}\nb,9,{refund}\nc,9,{sale}");
        assert_read(text, "", &format!("line 3: `{refund}` under `{header}`"));
        let named = format!("statusColumn={header}&refundTypes={refund}&skipColumns={header}");
        assert_read(text, &named, "a 9, b 0, c 9");
        assert_read(text, &format!("skipColumns={header}"), "a 9, b 9, c 9");
    }
    let three_types = "id,amount,t\na,9,A\na,1,C\na,2,P\nb,9,A";
    let clean = "No,id,amount,결제수단,카드사,상태,거래일시,상품명,payMethod,PG\n\
                 1,a,9,카드,신한,결제 완료,2026-03-01 10:30,100캔,card,KCP\n\
                 2,b,9,계좌이체,,입금완료,2026-03-02 11:00,500캔,trans,KCP";
    let names = String::from_iter((0..40).map(|n| format!("a,1,kim{n}\n")));
    for (text, named, expected) in [
        (clean, "", "a 9, b 9"),
        ("id,amount,거래일\na,55000,46082\nb,55000,46095", "", "a 55000, b 55000"),
        (&format!("id,amount,who\n{names}"), "", "a 40"),
        ("id,amount,State of Buyer,Description\na,9,CA,10 cans\nb,9,NY,50 cans", "", "a 9, b 9"),
        ("id,amount,CNCL_DT\na,9,00000000\nb,9,20260301", "", "under `CNCL_DT`"),
        ("id,amount,Card status\na,9,C", "", "`C` under `Card status`"),
        ("id,amount,status\na,9,paid\nb,9,", "", "line 3: `` under `status`"),
        ("id,amount,status,x\na,9,C,3", "", "`status` may be a refund. line 2: `3` under `x`"),
        (three_types, "typeColumn=t&refundTypes=C", "line 4: `P` under `t`"),
        (three_types, "typeColumn=t&refundTypes=C&skipColumns=t", "a 10, b 9"),
        ("id,amount,t\na,9,V\na,1,P\na,2,P", "typeColumn=t&refundTypes=C", "`P` under `t`"),
        ("id,amount,s\na,9,Y\nb,9,Y", "statusColumn=s&refundTypes=취소", "`Y` under `s`"),
        ("id,amount,s\na,9,승인", "statusColumn=s&refundTypes=취소", "a 9"),
        (three_types, "typeColumn=t&refundTypes=C,P", "`A` under `t`"),
    ] {
        assert_read(text, named, expected);
    }
}

#[test]
fn an_amount_that_may_be_a_refund_is_never_left_unread() {
    for (text, named, expected) in [
        ("id,amount,\na,100,30", "", "`30` under ``"),
        (",id,amount\n1,a,100", "", "a 100"),
        ("id;amount;terug\na;10000;3.000", "", "`3.000` under `terug`"),
        ("id,amount,terug\na,100,0\na,0,30", "", "line 3: `30` under `terug`"),
        ("id,amount,고객반환금액\na,100,30", "", "`30` under `고객반환금액`"),
        ("id,amount,Credited to card\na,100,30", "", "`30` under `Credited to card`"),
        ("id,amount,정산 금액\na,100,-97\nb,100,97", "", "line 2: `-97` under `정산 금액`"),
        ("id,amount,net\na,100,97\nb,100,0", "", "line 3: `0` under `net`"),
        ("id,amount,net\na,100,97\na,-30,-29", "", "a 70"),
        ("id,amount,Credit note incl. VAT\na,100,30", "", "`30` under `Credit note"),
        ("id,amount,정산조정액\na,100,-30", "", "`-30` under `정산조정액`"),
        ("1월 취소내역\nid,amount\na,100", "", "`1월 취소내역` says that it lists refunds"),
        ("1월 승인/취소 내역\nid,amount\na,100", "", "a 100"),
        ("id,amount,Settlement Amount,차지백여부\na,100,97,N", "", "a 100"),
        ("id,amount,캔슬금액\na,100,30", "", "`30` under `캔슬금액`"),
        ("id,amount,잔액\na,100,100\nb,100,0", "", "line 3: `0` under `잔액`"),
        ("id,amount,잔액,r\na,100,100,0\nb,100,70,30", "refundColumn=r", "a 100, b 70"),
    ] {
        assert_read(text, named, expected);
    }
}

/// `named` has more [`FileColumns`] options, as a query string. `expected` is either each id
/// with its sum, or a part of the error message.
fn assert_read(text: &str, named: &str, expected: &str) {
    let pairs = named.split('&').filter_map(|pair| pair.split_once('='));
    let pairs = [("idColumn", "id"), ("amountColumn", "amount")].into_iter().chain(pairs);
    let columns = serde_json::from_value(serde_json::Value::from_iter(pairs)).unwrap();
    match read(text.as_bytes(), &columns, 9) {
        Ok(theirs) => {
            let shown = theirs.iter().map(|(id, it)| match &it.currency {
                Some(Stated::Code(code)) => format!("{id} {} {code}", it.amount),
                Some(Stated::Shared(symbol)) => format!("{id} {} {}", it.amount, symbol.sign),
                None => format!("{id} {}", it.amount),
            });
            assert_eq!(Vec::from_iter(shown).join(", "), expected, "{text}");
        }
        Err(error) => assert!(error.detail.contains(expected), "{text}: {error}"),
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
    let header = "거래번호,amount krw,unit";
    for (text, cause) in [
        (
            "거래번호,price\n1,2".into(),
            "Amount (KRW) is missing; the header has `거래번호`, `price`",
        ),
        (format!("a1,5,KRW\n{header}\nb2,5,KRW"), "line 1: a payment's row is above"),
        (format!("{header}\na1,10,000,KRW"), "line 2: the row has a cell under no header"),
        (format!("{header}\n2.00E+15,5,KRW"), "a spreadsheet has rounded"),
        (format!("{header}\na1,5,KRW\nTotal,5,KRW"), "line 3: `Total` is a row of totals"),
        (format!("{header}\na1,5,KRW\nb2,-2,KRW\nSumme,3,KRW"), "line 4: `Summe` has the sums"),
        (format!("{header}\n,5,KRW"), "remove any row of totals"),
        (format!("{header}\na1,5,won!"), "a currency is three letters"),
        (format!("{header}\na1,5,KRW\na1,5,USD"), "line 3: an earlier row has this id in another"),
        (format!("{header}\na,1,KRW\nb,1,KRW\nc,1,KRW\nd,1,KRW"), "over 3 ids"),
    ] {
        let detail = sums(&text, Some("unit")).unwrap_err().detail;
        assert!(detail.contains(cause), "{text}: {detail}");
    }
}
