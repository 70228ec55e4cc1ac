//! Checks that alarms have a confirmed subscriber. It does not trigger any alarm.

use makegood_core::check::Check;
use serde::Deserialize;

use super::{
    aws::{Aws, Members},
    stack::Stack,
};

#[derive(Deserialize)]
struct Response {
    #[serde(rename = "ListSubscriptionsByTopicResult")]
    result: Listed,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    #[serde(default)]
    subscriptions: Members<Subscription>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Subscription {
    /// `PendingConfirmation` or `Deleted`, for one that receives nothing.
    subscription_arn: String,
    protocol: String,
}

pub async fn subscribers(aws: &Aws, stack: &Stack) -> Check {
    let (name, topic) = ("alarms", stack.output("AlarmTopicArn"));
    let action =
        [("Action", "ListSubscriptionsByTopic"), ("Version", "2010-03-31"), ("TopicArn", topic)];
    let all = match aws.query("sns", &action).await {
        Ok(Response { result }) => result.subscriptions.member,
        Err(error) => {
            let advice = "The topic must exist, and you need sns:ListSubscriptionsByTopic.";
            return super::aws::failed(name, &error, advice);
        }
    };
    // Do not print the endpoints, because a pager's URL contains its key.
    let confirmed = all.iter().filter(|it| it.subscription_arn.starts_with("arn:"));
    let ways = Vec::from_iter(confirmed.map(|it| it.protocol.as_str()));
    if !ways.is_empty() {
        Check::ok(name, format!("they go out by {}", ways.join(", ")))
    } else if all.is_empty() && stack.parameter("AlarmEmail").is_empty() {
        let advice = "Set AlarmEmail, or subscribe a pager to AlarmTopicArn.";
        Check::warning(name, "not configured: nobody receives them", advice)
    } else {
        let advice = format!(
            "Follow the link in the email from SNS. For a new one: aws sns subscribe --region {} \
             --topic-arn {topic} --protocol email --notification-endpoint ADDRESS",
            aws.region
        );
        Check::failed(name, "nobody has confirmed a subscription", &advice)
    }
}
