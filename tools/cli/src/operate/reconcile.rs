//! `makegood report reconcile`. The whole file is checked and added up here, then sent in pieces.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use makegood_money::{
    Gateway,
    reports::{
        reconcile::{
            IdKind, Total, Totals,
            file::{self, FileColumns, Piece},
        },
        table::Report,
    },
};
use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{Client, Found, output, report};

/// For each piece, the server reads all our payments of the period, so the pieces are large.
const PIECE_BYTES: usize = 2 * 1024 * 1024;

const TOTALS: &str = "outcome currency ids theirs ours";

#[derive(Args)]
pub struct Options {
    /// The provider's list of payments and refunds, as CSV or .xlsx
    file: PathBuf,
    #[command(flatten)]
    report: report::Options,
    /// A charge's `gateway`, such as BOOTPAY
    #[arg(long, value_parser = |text: &str| text.to_uppercase().parse::<Gateway>())]
    gateway: Gateway,
    /// For EXTERNAL: the channel whose file it is
    #[arg(long)]
    channel: Option<String>,
    /// The header over the provider's id for the payment, or over the order's id
    #[arg(long, value_name = "HEADER")]
    id_column: String,
    /// The header over what the buyer paid. A row below zero is a refund
    #[arg(long, value_name = "HEADER")]
    amount_column: String,
    /// The header over the currency [default: any column of currency codes]
    #[arg(long, value_name = "HEADER")]
    currency_column: Option<String>,
    /// The header over what was refunded of each row's amount
    #[arg(long, value_name = "HEADER")]
    refund_column: Option<String>,
    /// The header over a row's type, if refunds are rows above zero
    #[arg(long, value_name = "HEADER", requires = "refund_types")]
    type_column: Option<String>,
    /// The header over a payment's status, if each payment has one row
    #[arg(long, value_name = "HEADER", requires = "refund_types")]
    status_column: Option<String>,
    /// The types or statuses that mean a refund, separated by commas
    #[arg(long, value_name = "TYPES")]
    refund_types: Option<String>,
    /// Columns that seem to hold refunds and do not, separated by commas
    #[arg(long, value_name = "HEADERS")]
    skip_columns: Option<String>,
    /// PROVIDER_ID or ORDER_ID [default: the kind under which more ids are known]
    #[arg(long, value_name = "KIND")]
    id_kind: Option<IdKind>,
}

pub async fn run(client: &Client, options: Options) -> Result<Found> {
    report::check_format(client, options.report.csv)?;
    let name = options.file.display();
    let bytes = std::fs::read(&options.file).with_context(|| format!("cannot read {name}"))?;
    let columns = FileColumns {
        id_column: options.id_column.clone(),
        amount_column: options.amount_column.clone(),
        currency_column: options.currency_column.clone(),
        refund_column: options.refund_column.clone(),
        type_column: options.type_column.clone(),
        status_column: options.status_column.clone(),
        refund_types: options.refund_types.clone(),
        skip_columns: options.skip_columns.clone(),
    };
    let pieces = file::read(&bytes, &columns, usize::MAX)?;
    let pieces = file::pieces(&pieces, PIECE_BYTES);

    let bar = output::progress(pieces.len() as u64)?.with_message("Comparing");
    let (mut whole, mut id_kind) = (Value::Null, options.id_kind);
    let (mut totals, mut differences) = (Totals::default(), Vec::new());
    for piece in &pieces {
        whole = compare(client, &options, piece, id_kind).await?;
        // Every piece must be matched by the same kind of id, or their results cannot be combined.
        let found: Option<IdKind> = serde_json::from_value(whole["idKind"].take())?;
        id_kind = found.or(Some(IdKind::ProviderId));
        let more: Vec<Total> = serde_json::from_value(whole["totals"].take())?;
        more.into_iter().for_each(|total| totals.add(total));
        differences.append(report::items(&mut whole)?);
        bar.inc(1);
    }
    drop(bar);

    let found = if differences.is_empty() { Found::NoFault } else { Found::Fault };
    let totals = json!(totals.into_list());
    (whole["idKind"], whole["totals"]) = (json!(id_kind), totals.clone());
    whole["items"] = Value::Array(differences);
    report::print(client, Report::Reconciliation, whole, options.report.csv)?;
    if !options.report.csv {
        client.output.details(&totals, TOTALS)?;
    }
    Ok(found)
}

async fn compare(
    client: &Client,
    options: &Options,
    piece: &Piece<'_>,
    id_kind: Option<IdKind>,
) -> Result<Value> {
    let against = [
        ("gateway", Some(options.gateway.as_str())),
        ("channel", options.channel.as_deref()),
        ("idKind", id_kind.map(IdKind::as_str)),
        ("through", piece.through),
        ("limit", Some(report::WIDE_ROWS)),
    ];
    let request = || {
        let request = client.request(Method::POST, &["admin", "reports", "reconciliation"]);
        let request = request.query(&options.report.days()).query(&against).query(&piece.columns);
        request.header(CONTENT_TYPE, "text/csv").body(piece.csv.clone())
    };
    report::all_parts(piece.after, request).await
}
