//! Compares what each operation cost on the two databases, and lists the worst first.

use super::script::Step;
use crate::{
    report::{Line, Target},
    timing::median,
};

const MAX_TIME_RATIO: f64 = 1.5;
/// MySQL may plan a query differently for a larger table, so a few more rows are not growth.
const MAX_ROWS_RATIO: f64 = 1.1;
const SPARE_ROWS: f64 = 10.0;
/// A reply that is this many times as long holds more results, and not just longer numbers.
const LONGER_REPLY: f64 = 1.5;

/// What one call cost.
pub struct Sample {
    pub rows: f64,
    pub ms: f64,
    pub reply_bytes: f64,
    /// The statement that examined the most rows. It is recorded only in the first round.
    pub heaviest: Option<String>,
}

pub struct Comparison<'a> {
    pub step: &'a Step,
    /// On the large database, and on the small one.
    pub samples: [Vec<Sample>; 2],
}

impl<'a> Comparison<'a> {
    pub fn new(step: &'a Step) -> Self {
        Self { step, samples: Default::default() }
    }

    fn medians(&self, figure: fn(&Sample) -> f64) -> [f64; 2] {
        self.samples.each_ref().map(|samples| median(samples.iter().map(figure)))
    }

    fn rows(&self) -> [f64; 2] {
        self.medians(|sample| sample.rows.max(1.0))
    }

    fn ms(&self) -> [f64; 2] {
        self.medians(|sample| sample.ms)
    }

    fn reads_more(&self) -> bool {
        let [large, small] = self.rows();
        large > (small * MAX_ROWS_RATIO).max(small + SPARE_ROWS)
    }

    fn takes_longer(&self) -> bool {
        ratio(self.ms()) > MAX_TIME_RATIO
    }

    fn result_grows(&self) -> bool {
        self.step.covers_history || ratio(self.medians(|it| it.reply_bytes)) > LONGER_REPLY
    }

    fn worst_ratio(&self) -> f64 {
        ratio(self.rows()).max(ratio(self.ms()))
    }

    fn lines(&self) -> Vec<Line> {
        let line = |name: &str, [large, small]: [f64; 2], unit| {
            Line::new(name, large, unit).beside("a tenth", small)
        };
        let name = format!("`{:.110}`", self.step.text);
        let time = line("  its time", self.ms(), "ms");
        if self.result_grows() {
            return vec![line(&format!("{name}, whose result grows"), self.rows(), "rows"), time];
        }
        let rows = line(&name, self.rows(), "rows");
        if !self.reads_more() {
            return vec![rows, time.target(Target::AtMost(MAX_TIME_RATIO))];
        }
        let statement = self.samples[0][0].heaviest.as_deref().unwrap_or_default();
        let time =
            line(&format!("  its time, with `{:.300}`", abridge(statement)), self.ms(), "ms");
        vec![
            rows.target(Target::AtMost(MAX_ROWS_RATIO)),
            time.target(Target::AtMost(MAX_TIME_RATIO)),
        ]
    }
}

/// A statement on one line, without the columns that it selects.
fn abridge(statement: &str) -> String {
    let statement = Vec::from_iter(statement.split_whitespace()).join(" ").replace('`', "");
    statement[statement.find("FROM ").unwrap_or(0)..].to_owned()
}

fn ratio([large, small]: [f64; 2]) -> f64 {
    large / small
}

/// The totals, and then each operation that costs more. Those whose result grows too come last.
pub fn lines(mut all: Vec<Comparison>) -> Vec<Line> {
    all.retain(|it| !it.samples[0].is_empty());
    all.sort_by(|a, b| b.worst_ratio().total_cmp(&a.worst_ratio()));
    let (growing, fixed): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.result_grows());
    let reading_more = fixed.iter().filter(|it| it.reads_more()).count();
    let taking_longer = fixed.iter().filter(|it| it.takes_longer()).count();
    let mut lines = vec![
        Line::new("calls compared", all.len() as f64, ""),
        Line::new("calls whose result grows", growing.len() as f64, ""),
        Line::new("other calls that read more rows", reading_more as f64, "")
            .target(Target::AtMost(0.0)),
        Line::new(
            format!("other calls that take over {MAX_TIME_RATIO} times as long"),
            taking_longer as f64,
            "",
        )
        .target(Target::AtMost(0.0)),
    ];
    let costlier = fixed.iter().chain(&growing).filter(|it| it.reads_more() || it.takes_longer());
    lines.extend(costlier.flat_map(|it| it.lines()));
    lines
}
