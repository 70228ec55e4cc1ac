//! `makegood import`. The whole file is checked, here and by the deployment, before any of it is
//! written. Running it again after an interruption credits nobody twice.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use makegood_core::{Error, Kind, time::DateTime};
use makegood_money::{
    csv_file::Others,
    wallet::import::{
        ImportSummary,
        file::{self, Piece},
    },
};
use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{Client, Found, client::send_until_answered, output};

/// Well under the route's limit, so that checking a piece leaves a request time to write it.
const PIECE_BYTES: usize = 256 * 1024;

const TOTALS: &str = "rows newMembers existingMembers alreadyImported paidCans bonusCans expiredCans \
    debtCans value unvaluedCans";

#[derive(Args)]
pub struct Options {
    /// With the columns memberId, paidCans, bonusCans, hasCharged and, optionally, accountToken,
    /// debtCans, value, currency, expiresAt and lot
    file: PathBuf,
    /// Say what would be imported, and change nothing
    #[arg(long)]
    preview: bool,
    /// Leave out any other column, instead of refusing the file
    #[arg(long)]
    ignore_columns: bool,
    /// When the balances were exported, such as 2026-03-01T00:00:00+09:00; now by default.
    /// Earlier store purchases are not credited again
    #[arg(long, value_name = "TIME")]
    as_of: Option<DateTime>,
}

pub async fn run(client: &Client, options: Options) -> Result<Found> {
    let name = options.file.display();
    let bytes = std::fs::read(&options.file).with_context(|| format!("cannot read {name}"))?;
    let rows = file::read(&bytes, Others::ignored_if(options.ignore_columns))?;
    let pieces = Vec::from_iter(file::pieces(&rows, PIECE_BYTES));

    let send = |doing, path| send_all(client, &pieces, options.as_of, doing, path);
    let checked = send("Checking", &["admin", "wallet", "import", "preview"]);
    let mut totals = checked.await.context("nothing was imported")?;
    if !options.preview {
        let written = send("Importing", &["admin", "wallet", "import"]);
        totals = written.await.context("the import stopped part way, and is safe to run again")?;
    }
    client.output.record(&totals, TOTALS).map(|()| Found::NoFault)
}

async fn send_all(
    client: &Client,
    pieces: &[Piece<'_>],
    as_of: Option<DateTime>,
    doing: &str,
    path: &[&str],
) -> Result<Value> {
    let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
    let bar = output::progress(rows as u64)?.with_message(doing.to_owned());
    let members: usize = pieces.iter().map(|piece| file::members(piece.rows).count()).sum();
    let mut totals = ImportSummary { rows: rows as u64, ..ImportSummary::default() };
    let mut conflicts = Vec::new();
    for piece in pieces {
        loop {
            let reply = match send(client, piece, as_of, path).await {
                Ok(reply) => reply,
                Err(error) if error.faults.is_empty() => return Err(error.into()),
                // The other pieces are still sent, so that one run lists every conflict.
                Err(error) => break conflicts.extend(error.faults),
            };
            let reply: ImportSummary = serde_json::from_value(reply)
                .context("the reply is not an import's; check --url")?;
            totals.add(&reply);
            if reply.remaining == 0 {
                break;
            }
        }
        bar.inc(piece.rows.len() as u64);
    }
    if !conflicts.is_empty() {
        let detail = "these lines conflict with what is stored";
        let mut error = Error::untranslated((Kind::Refused, "refused"), detail);
        error.faults = conflicts;
        return Err(error.into());
    }
    // A piece that was sent twice counted its first members again.
    totals.already_imported = members as u64 - totals.new_members - totals.existing_members;
    Ok(json!(totals))
}

/// Sends one piece. Line numbers in errors are converted from the piece's to the file's.
async fn send(
    client: &Client,
    piece: &Piece<'_>,
    as_of: Option<DateTime>,
    path: &[&str],
) -> Result<Value, Error> {
    let request = || {
        client
            .request(Method::POST, path)
            .query(&[("asOf", as_of)])
            .header(CONTENT_TYPE, "text/csv")
            .body(piece.csv.clone())
    };
    send_until_answered(request).await.map_err(|mut error| {
        for fault in &mut error.faults {
            let index = fault["line"].as_u64().and_then(|line| line.checked_sub(2));
            let row = index.and_then(|index| piece.rows.get(index as usize));
            fault["line"] = json!(row.map(|row| row.line));
        }
        error
    })
}
