//! Whether the database has a connection for every copy of every function.

use makegood_core::check::Check;

use super::{
    config::{Ceilings, Config},
    stack::Stack,
};

/// About ten scheduled invocations at once, with two each.
const SCHEDULED: i64 = 20;
const ADVICE: &str = "Lower VerifyConcurrency or AdminConcurrency, or choose a larger database: \
    see docs/deploying.md#database-connections.";

/// Checks the planned concurrency against the connections that RDS allows for the instance class.
pub fn planned(config: &Config, live: Option<&Stack>) -> Check {
    let name = "connection budget";
    let ceilings = config.ceilings();
    let limit = config.foundation.as_ref().and_then(|it| allowed_by(&it.database_class));
    let Some(limit) = limit else {
        let advice = "After the deployment, `makegood doctor` asks the server.";
        return Check::warning(name, "this database's limit is not known beforehand", advice);
    };
    // Limits that are already deployed must not block an urgent release.
    let is_in_use = live.is_some_and(|stack| stack.ceilings() == ceilings);
    judge(name, ceilings, limit, is_in_use)
}

/// Checks the deployed concurrency against the server's `max_connections`.
pub fn deployed(stack: &Stack, limit: i64) -> Check {
    judge("connections", stack.ceilings(), limit, false)
}

fn judge(name: &str, ceilings: Ceilings, limit: i64, is_in_use: bool) -> Check {
    // `verify` holds one connection, and `admin` two. An old copy keeps its own for a minute.
    let apis = ceilings.verify + 2 * ceilings.admin;
    let (steady, peak) = (apis + SCHEDULED, 2 * apis + SCHEDULED);
    let detail = format!("up to {steady} are used, and {peak} with old copies, of {limit}");
    if peak > limit && is_in_use && steady <= limit {
        Check::warning(name, detail, &format!("Deploy at a quiet hour. {ADVICE}"))
    } else if peak > limit {
        Check::failed(name, detail, ADVICE)
    } else if ceilings.is_unbounded() {
        let advice = "Set VerifyConcurrency and AdminConcurrency before real traffic.";
        Check::warning(name, format!("not configured: nothing keeps them under {limit}"), advice)
    } else {
        Check::ok(name, detail)
    }
}

/// Estimates `max_connections`. RDS allows one connection for each 12 MB of free memory. The
/// estimate matches the two figures in its guide: about 60 for 1 GB, and 630 for 8 GB.
fn allowed_by(class: &str) -> Option<i64> {
    let (family, size) = class.strip_prefix("db.")?.split_once('.')?;
    let large_gigabytes = match family.chars().next()? {
        't' | 'm' => 8,
        'r' => 16,
        _ => return None,
    };
    let eighths = match size {
        "micro" => 1,
        "small" => 2,
        "medium" => 4,
        "large" => 8,
        "xlarge" => 16,
        _ => 16 * i64::from(size.strip_suffix("xlarge")?.parse::<u8>().ok()?),
    };
    let megabytes = large_gigabytes * 128 * eighths;
    Some((megabytes * 95 / 100 - 250) / 12)
}
