//! Every call to a function goes through here, to be counted, and every violation ends up here.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Deref,
    process::ExitCode,
    time::Duration,
};

use chrono::{DateTime, Utc};
use makegood_host::{
    Failure, Function,
    gateway::{Reply, Request},
};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    deployment::{Deployment, Node},
    rollout::Rollout,
};

/// A client's pause after a call that had no answer.
const PAUSE: Duration = Duration::from_millis(50);
/// The longest that a shopper rests, since a fault may be waiting for its work.
const REST: Duration = Duration::from_secs(2);
const SHOWN_VIOLATIONS: usize = 5;

/// The errors that an invocation may end with while things are broken.
const OUTAGES: [&str; 2] = ["database_unavailable", "bus_unavailable"];

pub struct Campaign {
    deployment: Deployment,
    pub rollout: Rollout,
    pub is_over: Cell<bool>,
    /// Set by a fault that waits for one. Every shopper then starts its turn with a withdrawal.
    pub wants_withdrawal: Cell<bool>,
    /// The count of operations from which shoppers slow down, to let the faults keep up.
    pub rest_from: Cell<Option<u64>>,
    /// Goes up as a provider starts to lag, and again as it stops.
    pub lag_turns: Cell<u64>,
    /// The orders whose second payment an operator has applied.
    pub credited_twice: RefCell<HashSet<String>>,
    /// The ends that lots had before the clock brought them forward, by their entries.
    pub given_ends: RefCell<HashMap<i64, DateTime<Utc>>>,
    answered: Cell<u64>,
    /// Those answered and those not, by kind.
    operations: RefCell<BTreeMap<&'static str, [u64; 2]>>,
    violations: RefCell<BTreeMap<&'static str, BTreeSet<String>>>,
}

impl Deref for Campaign {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Campaign {
    pub fn new(deployment: Deployment, rollout: Rollout) -> Self {
        let (is_over, wants_withdrawal, lag_turns, credited_twice) = Default::default();
        let (rest_from, given_ends, answered, operations, violations) = Default::default();
        Self {
            deployment,
            rollout,
            is_over,
            wants_withdrawal,
            rest_from,
            lag_turns,
            credited_twice,
            given_ends,
            answered,
            operations,
            violations,
        }
    }

    /// Also says whether a provider lagged meanwhile.
    pub async fn watching_lag<T>(&self, work: impl Future<Output = T>) -> (T, bool) {
        let before = self.lag_turns.get();
        (work.await, before % 2 == 1 || self.lag_turns.get() != before)
    }

    /// The campaign's measure of time, so that a slower machine runs the same mix.
    pub fn answered(&self) -> u64 {
        self.answered.get()
    }

    /// Waits until so many operations have been answered, or the faults are over.
    pub async fn until(&self, answered: u64) {
        while self.answered() < answered && !self.is_over.get() {
            sleep(Duration::from_millis(5)).await;
        }
    }

    pub async fn after(&self, operations: u64) {
        self.until(self.answered() + operations).await;
    }

    pub async fn rest_if_ahead(&self) {
        let is_ahead = || self.rest_from.get().is_some_and(|from| self.answered() >= from);
        let rest = async {
            while is_ahead() && !self.wants_withdrawal.get() {
                sleep(Duration::from_millis(5)).await;
            }
        };
        timeout(REST, rest).await.ok();
    }

    /// `None` when the client cannot tell what happened: a 503, or a function that was killed.
    pub async fn send(&self, kind: &'static str, node: &Node, request: &Request) -> Option<Reply> {
        let reply = self.outcome(kind, node, &request.event()).await;
        let reply = reply.map(Reply::from);
        if let Some(reply) = reply.as_ref().filter(|it| it.status >= 500 && it.status != 503) {
            self.surprise(kind, reply);
        }
        self.count(kind, reply.filter(|reply| reply.status < 500)).await
    }

    pub async fn operate(&self, kind: &'static str, request: Request) -> Option<Reply> {
        self.send(kind, &self.admin, &request.bearer(&self.sandbox.issuer.operator())).await
    }

    pub async fn invoke(&self, node: &Node, payload: Value) -> Option<Value> {
        self.count(node.name, self.outcome(node.name, node, &payload).await).await
    }

    pub fn violation(&self, kind: &'static str, detail: String) {
        self.violations.borrow_mut().entry(kind).or_default().insert(detail);
    }

    pub fn surprise(&self, kind: &str, reply: &Reply) {
        self.violation("wrong answer", format!("{kind}: {} {}", reply.status, reply.text));
    }

    pub fn print_operations(&self) {
        let operations = self.operations.borrow();
        let unanswered: u64 = operations.values().map(|[_, unanswered]| unanswered).sum();
        let answered = self.answered();
        println!("\n{answered} operations answered; {unanswered} met a 503 or a killed function");
        println!("answered    not");
        for (kind, [answered, unanswered]) in operations.iter() {
            println!("{answered:>8} {unanswered:>6}  {kind}");
        }
    }

    pub fn verdict(&self) -> ExitCode {
        let violations = self.violations.borrow();
        if violations.is_empty() {
            println!("\nNothing lost, nothing doubled.");
            return ExitCode::SUCCESS;
        }
        for (kind, details) in violations.iter() {
            println!("\nVIOLATION, {} times: {kind}", details.len());
            details.iter().take(SHOWN_VIOLATIONS).for_each(|detail| println!("  {detail}"));
        }
        for node in self.nodes() {
            let log = node.functions.iter().flat_map(Function::log);
            let internal = log.filter(|line| line.contains(r#""code":"internal"#));
            internal.take(SHOWN_VIOLATIONS).for_each(|line| println!("{}: {line}", node.name));
        }
        ExitCode::FAILURE
    }

    async fn outcome(&self, kind: &str, node: &Node, payload: &Value) -> Option<Value> {
        let outcome = node.functions[self.rollout.pick() as usize].invoke(payload).await;
        // The proxy keeps every statement until it is asked for them.
        node.proxy.take_statements();
        match &outcome {
            Err(Failure::Error(error)) if !OUTAGES.iter().any(|it| error["errorType"] == *it) => {
                self.violation("wrong answer", format!("{kind}: {error}"));
            }
            Err(Failure::TimedOut) => self.violation("wrong answer", format!("{kind} hung")),
            Err(Failure::Exited) => self.violation("wrong answer", format!("{kind} crashed")),
            _ => {}
        }
        outcome.ok()
    }

    async fn count<T>(&self, kind: &'static str, answer: Option<T>) -> Option<T> {
        self.operations.borrow_mut().entry(kind).or_default()[usize::from(answer.is_none())] += 1;
        match answer {
            Some(_) => self.answered.update(|answered| answered + 1),
            None => sleep(PAUSE).await,
        }
        answer
    }
}
