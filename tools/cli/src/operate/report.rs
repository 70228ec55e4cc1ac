//! `makegood report`. It fetches every part of a report, and then prints them as one.

mod spool;

use anyhow::{Context, Result, ensure};
use chrono::{Months, NaiveDate};
use clap::{Args, Subcommand};
use makegood_money::reports::table::Report;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use self::spool::Spool;
use super::{Client, Found, client::send_until_answered, reconcile};

/// This many rows fit in a reply, even with the longest ids or details.
pub const WIDE_ROWS: &str = "2500";
/// A member can have many lots, so fewer are asked for, to keep a part small in memory.
const MEMBERS_AT_ONCE: &str = "1000";
const ACTIONS_AT_ONCE: &str = "500";

type Filter = Vec<(&'static str, Option<String>)>;

#[derive(Subcommand)]
pub enum Command {
    /// Sales and refunds by day, provider and currency
    Sales {
        #[command(flatten)]
        options: Options,
        /// List each sale and refund, with the provider's date and ids
        #[arg(long)]
        rows: bool,
    },
    /// Opening, movements and closing of paid cans, bonus cans and debt
    Cans(Options),
    /// The cans given to each payee, and the money kept for them after refunds
    Payees {
        #[command(flatten)]
        options: Options,
        #[arg(long, value_name = "ID")]
        payee: Option<String>,
        #[arg(long)]
        category: Option<String>,
        /// Count only the cans from this gateway's top-ups, such as APPLE
        #[arg(long)]
        gateway: Option<String>,
        /// Count only the cans from this channel's reported payments
        #[arg(long)]
        channel: Option<String>,
        /// List each booking, with its spend and the charge that paid for it
        #[arg(long)]
        rows: bool,
    },
    /// Every member's balance, in the import's format
    Balances {
        /// As this day ended [default: now]
        #[arg(long, value_name = "DAY")]
        to: Option<NaiveDate>,
        /// Print CSV for a spreadsheet
        #[arg(long)]
        csv: bool,
    },
    /// Who changed what, newest first
    Actions {
        #[command(flatten)]
        options: Options,
        #[arg(long, value_name = "NAME")]
        operator: Option<String>,
        #[arg(long, value_name = "ID")]
        member: Option<String>,
    },
    /// Compare a provider's CSV file of any size with our payments
    Reconcile(reconcile::Options),
}

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Such as 2026-03
    #[arg(long, value_parser = month, required_unless_present = "from", conflicts_with_all = ["from", "to"])]
    month: Option<(NaiveDate, NaiveDate)>,
    /// The first day, such as 2026-03-01
    #[arg(long, value_name = "DAY", requires = "to")]
    from: Option<NaiveDate>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    to: Option<NaiveDate>,
    /// Print CSV for a spreadsheet
    #[arg(long)]
    pub csv: bool,
}

impl Options {
    pub fn days(&self) -> Filter {
        let (from, to) = self.month.or(self.from.zip(self.to)).unzip();
        vec![("from", from.map(|day| day.to_string())), ("to", to.map(|day| day.to_string()))]
    }
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    let with = |options: Options, more: Filter| ([options.days(), more].concat(), options.csv);
    let (report, path, (filter, csv)) = match command {
        Command::Reconcile(options) => return reconcile::run(client, options).await,
        Command::Sales { options, rows: false } => (Report::Sales, "sales", with(options, vec![])),
        Command::Sales { options, .. } => {
            let limit = ("limit", Some(WIDE_ROWS.into()));
            (Report::SalesRows, "sales/rows", with(options, vec![limit]))
        }
        Command::Cans(options) => (Report::Cans, "cans", with(options, vec![])),
        Command::Payees { options, payee, category, gateway, channel, rows } => {
            let gateway = ("gateway", gateway.map(|name| name.to_uppercase()));
            let mut more =
                vec![("payeeId", payee), ("category", category), gateway, ("channel", channel)];
            more.push(("limit", Some(WIDE_ROWS.into())));
            let (report, path) =
                if rows { (Report::PayeeRows, "payees/rows") } else { (Report::Payees, "payees") };
            (report, path, with(options, more))
        }
        Command::Balances { to, csv } => {
            let limit = ("limit", Some(MEMBERS_AT_ONCE.into()));
            let filter = vec![("to", to.map(|day| day.to_string())), limit];
            (Report::Balances, "balances", (filter, csv))
        }
        Command::Actions { options, operator, member } => {
            let limit = ("limit", Some(ACTIONS_AT_ONCE.into()));
            let more = vec![("actor", operator), ("memberId", member), limit];
            (Report::Actions, "actions", with(options, more))
        }
    };
    check_format(client, csv)?;
    let path = Vec::from_iter(["admin", "reports"].into_iter().chain(path.split('/')));
    let mut spool = Spool::new(report)?;
    let request = || client.request(Method::GET, &path).query(&filter);
    for_each_part(None, request, |part| spool.push(&part)).await?;
    spool.print(&client.output, csv).map(|()| Found::NoFault)
}

pub fn check_format(client: &Client, csv: bool) -> Result<()> {
    ensure!(!(csv && client.output.json), "give --csv or --json, not both");
    Ok(())
}

/// Fetches the parts after `cursor`, one at a time. Each is passed on with `nextCursor` set to null.
async fn for_each_part(
    cursor: Option<&str>,
    request: impl Fn() -> RequestBuilder,
    mut take: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let mut cursor = cursor.map(String::from);
    loop {
        let mut part = send_until_answered(|| request().query(&[("cursor", &cursor)])).await?;
        let next = part.get_mut("nextCursor").map(Value::take);
        take(part)?;
        let Some(Value::String(next)) = next else { return Ok(()) };
        cursor = Some(next);
    }
}

/// Fetches every part after `cursor`, and returns the first part with the items of all of them.
pub async fn all_parts(
    cursor: Option<&str>,
    request: impl Fn() -> RequestBuilder,
) -> Result<Value> {
    let mut whole = Value::Null;
    let append = |mut part| {
        match whole.is_null() {
            true => whole = part,
            false => items(&mut whole)?.append(items(&mut part)?),
        }
        Ok(())
    };
    for_each_part(cursor, request, append).await?;
    Ok(whole)
}

pub fn items(report: &mut Value) -> Result<&mut Vec<Value>> {
    report["items"].as_array_mut().context("the reply is not a report; check --url")
}

pub fn print(client: &Client, report: Report, whole: Value, csv: bool) -> Result<()> {
    let mut spool = Spool::new(report)?;
    spool.push(&whole)?;
    spool.print(&client.output, csv)
}

/// Parses a month such as `2026-03` into its first and last day.
fn month(text: &str) -> Result<(NaiveDate, NaiveDate), &'static str> {
    let first = format!("{text}-01").parse::<NaiveDate>().ok().filter(|_| text.len() >= 6);
    let last = first.and_then(|first| first.checked_add_months(Months::new(1))?.pred_opt());
    first.zip(last).ok_or("write a month as 2026-03")
}
