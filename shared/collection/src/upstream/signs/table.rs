//! The JSON fields and headers with which well-known APIs report an error or another page.

use self::{Meaning::*, Scope::*, Test::*};

/// What a well-known field says about a reply. The variants from `More` to `Entries` all suggest
/// that another page follows, and are ordered from the most reliable to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::upstream) enum Meaning {
    /// The source admits that the result is incomplete.
    Partial,
    /// A list of errors, as in GraphQL. If the reply also has entries, some may be incomplete.
    ErrorList,
    Error,
    /// An error code or message, such as `errmsg`. It is ignored if the reply also has a
    /// `SuccessCode`, because some sources fill in such a field even on success.
    ErrorDetail,
    Success,
    SuccessCode,
    /// The reply's total is only a minimum, as with Elasticsearch's `"relation": "gte"`.
    LowerBound,
    LastPage,
    /// A flag says that another page follows.
    More,
    /// A link or a token for the next page. Some sources send one even after their last page.
    Next,
    /// The source has more pages than were read.
    Pages,
    /// A cursor that may lead to the next page, or may only mark the present one.
    Cursor,
    /// The total number of entries, which may be an estimate.
    Entries,
    /// A field named just `total`. It could be a sum of money, so it is taken for the number of
    /// entries only if the reply also has a `Paging` field, such as `limit`.
    BareTotal,
    Paging,
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Any,
    True,
    False,
    /// The value seems to report a problem: it is not null, false, 0, empty, or a word such as
    /// "none" or "ok".
    Trouble,
    /// A message such as "No results found".
    NoData,
    OneOf(&'static [&'static str]),
    Number,
    AbovePagesRead,
    Link,
    Token,
    /// The value is a page token, or a number greater than the count of pages read.
    Position,
    /// On the first page only: the value is text that looks like a page token, or text that holds
    /// the number of entries read so far.
    NextOffset,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Scope {
    /// The field is in an object that contains the entries, at any depth. Or it is in a child of
    /// such an object whose name is in `ENVELOPES`, such as `meta`.
    Envelope,
    EnvelopeOrHeader,
    Anywhere,
}

/// The names of objects that describe the reply itself, such as `meta`. Most well-known fields are
/// recognized only inside these objects, or in an object that contains the entries. Elsewhere, a
/// field such as `total` may count something else, such as the items in one category.
pub(super) const ENVELOPES: &str = "header info links meta metadata page pagecontext pageinfo \
    pagination paging properties responseheader responsemetadata shards status total";

/// The well-known fields. Each row has a meaning, a test that the field's value must pass, where
/// the field may be, and the field's possible names. Names are in lower case, with letters only.
/// `a.b` matches `b` inside `a`, and `a*` matches any name that starts with `a`.
#[rustfmt::skip]
pub(super) const SIGNS: &[(Meaning, Test, Scope, &str)] = &[
    (Partial, True, Envelope, "timedout terminatedearly partialresults ispartial incompleteresults incompletesearch"),
    (Partial, Trouble, Envelope, "shards.failed"),
    (ErrorList, Trouble, Envelope, "errors"),
    (Error, Trouble, Envelope, "error"),
    (Error, False, Envelope, "ok success"),
    (Error, OneOf(&["error", "fail"]), Envelope, "status"),
    (ErrorDetail, Trouble, Envelope, "error* err errcode errmsg"),
    (Success, True, Envelope, "ok success"),
    (Success, NoData, Envelope, "message error* err errmsg"),
    (SuccessCode, OneOf(&["0", "00", "000", "0000", "200"]), Envelope, "errorcode errcode"),
    (LowerBound, OneOf(&["gte"]), Envelope, "total.relation"),
    (LowerBound, False, Envelope, "numfoundexact"),
    (LastPage, False, Anywhere, "hasmore hasnext hasnextpage"),
    (LastPage, False, EnvelopeOrHeader, "more morerecords moreresults istruncated"),
    (LastPage, True, EnvelopeOrHeader, "last islast lastpage islastpage"),
    (More, True, Anywhere, "hasmore hasnext hasnextpage"),
    (More, True, EnvelopeOrHeader, "more morerecords moreresults istruncated truncated exceededtransferlimit"),
    (More, False, EnvelopeOrHeader, "done"),
    (Next, Link, Anywhere, "next nextlink nexturl nexturi nexthref nextpage nextpagelink nextpageurl nextpageuri nextrecordsurl odatanextlink"),
    (Next, Token, Anywhere, "nexttoken nextcursor nextmarker nextcontinuationtoken nextpagetoken nextpagecursor"),
    (Next, False, EnvelopeOrHeader, "last islast lastpage islastpage"),
    (Next, AbovePagesRead, EnvelopeOrHeader, "nextpage"),
    (Next, NextOffset, EnvelopeOrHeader, "offset"),
    (Pages, AbovePagesRead, EnvelopeOrHeader, "totalpages lastpage"),
    (Cursor, Position, Envelope, "next cursor endcursor continuation continuationtoken paging.after pagination.after data.after"),
    (Entries, Number, EnvelopeOrHeader, "totalcount totalelements totalentries totalitems totalrecords totalresults odatacount numbermatched numfound total.value header.total"),
    (BareTotal, Number, Envelope, "total"),
    (Paging, Any, Envelope, "currentpage limit meta offset page pagesize pagination paging perpage startat"),
];
