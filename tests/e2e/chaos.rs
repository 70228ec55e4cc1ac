//! A short campaign of faults. `make chaos` runs the long one.

use std::{fs, time::Duration};

use makegood_host::built_binary;
use tokio::{process::Command, time::timeout};

use crate::support::project;

const GIVE_UP: Duration = Duration::from_secs(900);

#[tokio::test]
async fn nothing_is_lost_or_doubled_under_faults() {
    let mut campaign = Command::new(built_binary("makegood-chaos").unwrap());
    campaign
        .args(["--plan", "checkout", "--operations", "2000", "--faults", "40"])
        .kill_on_drop(true);

    let output = timeout(GIVE_UP, campaign.output()).await.expect("the campaign hangs").unwrap();

    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{report}{errors}");
    assert!(report.contains("\n40 faults\n") && report.contains("Nothing lost"), "{report}");
    for work in [
        "edits and ends",
        "caps filled",
        "expiries",
        "entries replayed",
        "bonuses backfilled",
        "withdrawals done",
        "won paid out for them",
        "of them changed by a refund",
        "adjustments",
        "forfeits",
        "grant batches",
        "kills part way through one",
        "holds captured",
        "holds released or run out",
        "of them merged",
        "listings cut short by a cap",
    ] {
        let count = report.lines().find_map(|line| line.strip_suffix(work)).unwrap();
        assert!(count.trim().parse::<u32>().unwrap() > 0, "{report}");
    }
}

#[tokio::test]
async fn the_patches_that_take_defences_out_still_fit_the_code() {
    let files = fs::read_dir(project("tools/chaos/mutants")).unwrap().map(|it| it.unwrap().path());
    let patches = Vec::from_iter(files.filter(|it| it.extension().is_some_and(|it| it == "patch")));
    assert_eq!(patches.len(), 14);
    for patch in patches {
        let mut check = Command::new("git");
        check.args(["apply", "--check"]).arg(&patch).current_dir(project(""));
        assert!(check.status().await.unwrap().success(), "{patch:?}");
    }
}
