//! Checks the database connection, the schema, and the application user's rights.

use super::Exam;
use crate::{
    Db, Error, Result,
    check::Check,
    db::{
        applied::AppliedMigrations,
        grants, schema,
        server::{self, Server},
        users,
    },
};

const MIGRATE_AGAIN: &str = "Run `make deploy`, or invoke the migrate function with {}.";

impl Exam {
    pub(super) async fn database(&mut self) {
        let reached = async {
            let db = Db::on_any_schema(&self.settings)?;
            let server = server::describe(&db).await?;
            Ok::<_, Error>((db, server))
        };
        match reached.await {
            Ok((db, server)) => {
                self.report.checks.extend([judge_server(&server), judge_tls(&server)]);
                self.report.max_connections = Some(server.max_connections);
                self.db = Some(db);
            }
            Err(error) => self.note(Check::failed("database", &error, advice_on(&error))),
        }
    }

    /// Checks the schema and the application user's rights. Only the `migrate` function runs this
    /// check, because it signs in as the database's master user, who can see every table.
    pub async fn schema_and_grants(&mut self) {
        let Some(db) = self.db.clone() else { return };
        let check = match db.read(async |conn| AppliedMigrations::read(conn).await).await {
            Ok(applied) => {
                self.report.is_cutover_unfinished = applied.is_cutover_unfinished();
                judge_schema(&applied)
            }
            Err(error) => Check::failed("schema", &error, advice_on(&error)),
        };
        self.note(check);
        let check = self.grants(&db).await;
        self.note(check.unwrap_or_else(|error| Check::failed("grants", &error, advice_on(&error))));
    }

    async fn grants(&self, master: &Db) -> Result<Check> {
        let Some(settings) = users::application_settings(&self.settings) else {
            let advice =
                format!("Set {}, so that the functions get a restricted user.", users::SECRET);
            return Ok(Check::warning("grants", "not configured", &advice));
        };
        let tables = master.read(async |conn| schema::tables(conn).await).await?;
        let user = Db::on_any_schema(&settings)?;
        let grants::Difference { lacking, extra } =
            user.read(async |conn| grants::compare(conn, &tables).await).await?;
        Ok(if !lacking.is_empty() {
            let detail = format!("the application's user lacks {}", first_few(&lacking));
            Check::failed("grants", detail, MIGRATE_AGAIN)
        } else if !extra.is_empty() {
            let detail = format!("the application's user also has {}", first_few(&extra));
            Check::failed(
                "grants",
                detail,
                "REVOKE them: see docs/runbook.md#a-way-into-the-database.",
            )
        } else {
            Check::ok("grants", "the application's user has its rights, and no others")
        })
    }
}

fn judge_schema(applied: &AppliedMigrations) -> Check {
    let pending = Vec::from_iter(applied.pending().iter().map(|it| it.version));
    if applied.is_newer() {
        let advice =
            "Deploy that release, or see docs/runbook.md#going-back-to-an-earlier-release.";
        Check::failed("schema", "a newer release has upgraded the database", advice)
    } else if pending.is_empty() {
        Check::ok("schema", "every migration is applied")
    } else {
        let fix = match applied.is_cutover_unfinished() {
            true => MIGRATE_AGAIN,
            false => "Run `make deploy`, or wait for the deployment that is running.",
        };
        Check::failed(
            "schema",
            format!("migrations not applied: {}", first_few(&pending)),
            &format!("{fix} If that fails, see docs/runbook.md#a-failed-deployment."),
        )
    }
}

fn judge_server(server: &Server) -> Check {
    let version = format!("MySQL {}", server.version);
    if server.is_read_only {
        let advice = "Wait two minutes if it is failing over. Otherwise DatabaseHost names a \
            replica, or the storage is full.";
        Check::failed("database", format!("{version} is read-only"), advice)
    } else if server.version.starts_with("8.4.") {
        Check::ok("database", version)
    } else {
        Check::warning("database", version, "Use MySQL 8.4, the only version that is tested.")
    }
}

/// Checks that TLS is in use and required. The certificate was already verified when connecting.
fn judge_tls(server: &Server) -> Check {
    let advice = "Set require_secure_transport = 1 in the database's parameter group.";
    match (server.cipher.as_str(), server.requires_tls) {
        ("", _) => Check::warning("database TLS", "this connection is not encrypted", advice),
        (_, false) => {
            Check::warning("database TLS", "other clients may connect without it", advice)
        }
        (cipher, true) => Check::ok("database TLS", format!("required, and in use with {cipher}")),
    }
}

fn advice_on(error: &Error) -> &'static str {
    match error.mysql_number() {
        _ if error.code == "bad_setting" => {
            "Fix that setting. A secret must exist, and be reached through the NAT gateway."
        }
        Some(1044 | 1049) => {
            "Check DatabaseName. If it is right, invoke the migrate function with {}."
        }
        Some(1045) => {
            "The secret's password is not the server's: see \
             docs/runbook.md#changing-the-database-password."
        }
        Some(1040) => "See docs/deploying.md#database-connections.",
        _ if error.to_string().contains("certificate") => {
            "DatabaseHost must be the name in the server's certificate, and its authority must be \
             RDS's, a public one, or in database_ca_file."
        }
        _ => {
            "Check DatabaseHost and DatabasePort, and that its security group admits the functions'."
        }
    }
}

fn first_few(items: &[impl ToString]) -> String {
    const SHOWN: usize = 5;
    let shown = Vec::from_iter(items.iter().take(SHOWN).map(ToString::to_string)).join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
