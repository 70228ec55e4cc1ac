//! Source definitions, and the sandbox's ship files: a mistake is named by its line.

use makegood_collection::source::Source;
use makegood_sandbox::ships::read_csv;

use super::paging::example;

#[test]
fn a_mistake_in_a_definition_is_reported_with_its_line_and_field() {
    for (old, new, cause) in [
        ("batch_size = 25", "batch_size = 0", "detail.batch_size: must be between 1 and 1000"),
        ("batch_size = 25", "batch_size = 'many'", "detail.batch_size: invalid type"),
        ("batch_size = 25", "batchsize = 25", "detail.batchsize: unknown field"),
        ("batch_size = 25", "batch_size 25", "expected `=`"),
        ("first_days_back = 7", "time_zone = 'Seoul'", "window.time_zone: "),
        ("\"{from}\"", "'{since}'", "list.query.since: {since} is not one of"),
        ("\"{from}\"", "'{from:%Q}'", "list.query.since: `%Q` is not a strftime format"),
        ("\"{from}\"", "'{from:yyyy-MM-dd}'", "is not a strftime format"),
        ("\"{from}\"", "'{from'", "list.query.since: a `{` is not closed"),
        ("\"{from}\"", "'{keys}'", "list.query.since: {keys} belongs in [detail]"),
        ("path = \"changes\"", "path = 'changes?a=1'", "list.path: is a path below base_url"),
        ("limit =", "cursor =", "list.query.cursor: is set by [list.paging]"),
        ("[list.paging.cursor]", "[list.paging]", "one table, written [list.paging.KIND]"),
        ("[auth.bearer]", "[auth.oauth]", "unknown variant `oauth`"),
        ("base_url_setting =", "base_url = 'http://example.invalid' #", "base_url: must use https"),
        ("\"0 * * * *\"", "'hourly'", "schedule: needs the five fields"),
        ("\"0 * * * *\"", "'61 * * * *'", "schedule: "),
        ("key = \"id\"", "key = []", "list.key: must be a path, or a list of paths"),
        ("records = \"data\"", "records = '/a~b'", "list.records: is not a JSON Pointer"),
        ("schedule =", "replies.gone = [{ path = 'a' }] #", "replies.gone: each needs"),
        ("schedule =", "replies.charset = 'klingon' #", "replies.charset: is not a known charset"),
        ("\"VesselRegistryJob\"", "'a b'", "job_name: must be 1 to 64 letters"),
    ] {
        let line = example(&[]).lines().position(|line| line.contains(old)).unwrap() + 1;
        let detail = Source::parse("a.toml", &example(&[(old, new)])).unwrap_err().detail;
        assert!(
            detail.starts_with(&format!("a.toml:{line}: ")) && detail.contains(cause),
            "{detail}"
        );
    }
    let detail = Source::parse("a.toml", &example(&[("{keys}", "all")])).unwrap_err().detail;
    assert!(detail.ends_with("detail: needs {keys} in its path or query"), "{detail}");
}

#[test]
fn plain_http_is_taken_only_where_the_definition_insists() {
    let parse = |new| Source::parse("a.toml", &example(&[("base_url_setting =", new)]));
    parse("base_url = 'http://example.invalid' #").unwrap_err();
    parse("allow_http = true\nbase_url = 'http://example.invalid' #").unwrap();
    parse("allow_http = true\nbase_url = 'ftp://example.invalid' #").unwrap_err();
}

#[test]
fn a_definition_saved_on_windows_is_the_same_definition() {
    let read = |text: &str| format!("{:?}", Source::parse("a.toml", text).unwrap());
    assert_eq!(
        read(&format!("\u{feff}{}", example(&[]).replace('\n', "\r\n"))),
        read(&example(&[]))
    );
}

#[test]
fn a_definition_is_read_by_its_byte_order_mark_or_else_must_be_utf_8() {
    let marked = format!("\u{feff}{}", example(&[]));
    let utf_16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(Source::read("a.toml", &utf_16).unwrap().name, "Vessel registry");
    assert_eq!(
        Source::read("a.toml", b"job_name = 'a'\nname = '\xbc\xb1'").unwrap_err().detail,
        "a.toml:2: this line is not UTF-8; save the file as UTF-8"
    );
}

#[test]
fn a_ship_file_reads_the_same_however_it_was_saved() {
    let read = |file: &str| {
        let ships = read_csv(file.as_bytes()).map_err(|why| why.to_string())?;
        let undated = |record: &str| record.split("LastUpdateDate").next().unwrap().to_owned();
        Ok::<_, String>(Vec::from_iter(ships.iter().map(|ship| undated(&ship.record))))
    };
    let clean = read("imo,name,flag\n9074729,=SAARGAS=,NA\n0123456,\"A, B\",\n").unwrap();
    assert!(
        clean[0].contains(r#""ShipName":"=SAARGAS=""#) && clean[0].contains(r#""FlagCode":"NA""#)
    );
    for file in [
        "\u{feff}IMO;Name;FLAG\r\n9.074729E+06;=SAARGAS=;NA\r\n;;\r\n123456;A, B;\r\n",
        "Our fleet\n\nflag\t imo \tname\nNA\t9,074,729\t=SAARGAS=\n\t123456.0\tA, B\n",
    ] {
        assert_eq!(read(file).unwrap(), clean, "{file}");
    }
    assert!(
        read("imo,name\r\n9074729,A\r\n\r\n9.07E+06,B\r\n").unwrap_err().starts_with("line 4: ")
    );
    assert!(read("imo,name\n9074729,A, B\n").unwrap_err().starts_with("line 2 "));
    assert_eq!(
        read("imo,name\n9074729,\"A\n9319466,B\n").unwrap_err(),
        "line 2 opens a quote that is never closed"
    );
    assert_eq!(read("imo,name\n9074729,5\" GUN\n9319466,\"A\nB\"\n").unwrap().len(), 2);
}
