//! Fails the measure if the script leaves out a documented operation or a command.

use anyhow::{Context, Result, ensure};
use makegood_host::built_binary;
use serde_json::Value;
use tokio::process::Command;

use super::script::Step;

const DOCUMENTS: [&str; 2] = ["docs/openapi/verify.json", "docs/openapi/admin.json"];
/// These commands do not call a deployment's API.
const LOCAL_COMMANDS: [&str; 7] = ["dev", "demo", "migrate", "doctor", "source", "login", "help"];

pub async fn check(steps: &[Step]) -> Result<()> {
    let (operations, commands) = (operations()?, commands().await?);
    let called = Vec::from_iter(steps.iter().filter_map(|step| operation_of(step, &operations)));
    let is_run = |command: &str| {
        steps.iter().any(|step| format!("{} ", step.text).starts_with(&format!("{command} ")))
    };
    let operations = operations.iter().filter(|operation| !called.contains(operation));
    let missing = Vec::from_iter(operations.chain(commands.iter().filter(|it| !is_run(it))));
    ensure!(missing.is_empty(), "operations.txt has no line for {missing:?}");
    Ok(())
}

/// Each documented operation, such as `GET /charges/{chargeId}`.
fn operations() -> Result<Vec<String>> {
    let mut operations = Vec::new();
    for file in DOCUMENTS {
        let document: Value = std::fs::read_to_string(file).context(file)?.parse()?;
        for (path, methods) in document["paths"].as_object().context("no paths are documented")? {
            let methods = methods.as_object().into_iter().flat_map(|methods| methods.keys());
            operations.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
        }
    }
    Ok(operations)
}

/// The operation that a step calls. As in the router, a fixed segment wins over a parameter.
fn operation_of<'a>(step: &Step, operations: &'a [String]) -> Option<&'a String> {
    let mut words = step.text.split([' ', '?']).skip(1);
    let request = format!("{} {}", words.next()?, words.next()?);
    let fits = |operation: &&String| {
        let mut segments = operation.split('/').zip(request.split('/'));
        operation.split('/').count() == request.split('/').count()
            && segments.all(|(documented, sent)| documented == sent || documented.starts_with('{'))
    };
    operations.iter().filter(fits).min_by_key(|operation| operation.matches('{').count())
}

/// Each command that `--help` lists, such as `makegood jobs list`.
async fn commands() -> Result<Vec<String>> {
    let (mut commands, mut unread) = (Vec::new(), vec!["makegood".to_owned()]);
    while let Some(command) = unread.pop() {
        let mut help = Command::new(built_binary("makegood")?);
        let help = help.args(command.split(' ').skip(1)).arg("--help").output().await?;
        ensure!(help.status.success(), "`{command} --help` failed");
        let help = String::from_utf8(help.stdout)?;
        let Some((_, listed)) = help.split_once("Commands:\n") else {
            commands.push(command);
            continue;
        };
        let rows = listed.lines().take_while(|row| !row.is_empty());
        let names = rows.filter_map(|row| row.split_whitespace().next());
        let names = names.filter(|name| !LOCAL_COMMANDS.contains(name));
        unread.extend(names.map(|name| format!("{command} {name}")));
    }
    Ok(commands)
}
