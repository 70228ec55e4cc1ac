//! Makes one detail call, which fetches records by key. The result has an entry for every requested
//! key, and a key that the reply leaves out gets a failure.

use std::collections::HashMap;

use reqwest::header::HeaderMap;

use super::{
    CallResult, Children, Halt, SourceEntry, Upstream,
    reply::{Node, SourceReply},
    signs::Signs,
};
use crate::{
    cause::Cause,
    source::{Detail, Values},
};

const MAX_REPLY_BYTES: usize = 8 * 1024 * 1024;
const LEFT_OUT: &str = "the reply left this key out";

#[derive(Default)]
pub(crate) struct Details {
    /// The result for each requested key. It is empty if the source lists child records under each
    /// key, such as the lines of an order. Those records are in `children`.
    pub entries: Vec<SourceEntry>,
    pub children: Option<Children>,
    /// If the reply has no record for any requested key, this says why. The caller then checks
    /// whether the source is down before it records the keys as failed.
    pub problem: Option<String>,
}

impl Upstream<'_> {
    /// Fetches the records of `keys`. For a source with child lists, `keys` is one parent's key,
    /// and `checkpoint` saves the progress through its children if the run pauses.
    pub async fn details(
        &self,
        keys: &[String],
        attempts: u32,
        checkpoint: &mut Option<Vec<u8>>,
    ) -> Result<CallResult<Details>, Halt> {
        if let Some(list) = &self.source.children {
            return Box::pin(self.children(list, keys, checkpoint)).await;
        }
        let no_call = || Halt::Fail("the definition has neither [detail] nor [children]".into());
        let detail = self.source.detail.as_ref().ok_or_else(no_call)?;
        let request = self.request(detail.request(), Values::Keys(keys));
        let read = |reply: &mut SourceReply| self.read_reply(detail, reply, keys);
        self.call(&request, attempts, MAX_REPLY_BYTES, read).await
    }

    /// Fetches one key to test whether the source is up. For a source with child lists, it reads
    /// only the first page of that key's children.
    pub async fn probe(&self, key: &str, attempts: u32) -> Result<CallResult<Details>, Halt> {
        let keys = [key.to_owned()];
        match &self.source.children {
            Some(list) => Box::pin(self.first_children(list, &keys)).await,
            None => self.details(&keys, attempts, &mut None).await,
        }
    }

    fn read_reply(
        &self,
        detail: &Detail,
        reply: &mut SourceReply,
        keys: &[String],
    ) -> CallResult<Details> {
        let signs = &self.source.replies;
        let read = reply.unless(&signs.gone, |reply| {
            reply.unless(&signs.empty, |it| it.whole(|node| self.read_entries(detail, node, keys)))
        })?;
        match (read, keys) {
            (Some(Some(details)), _) => Ok(details),
            (Some(None), _) => Ok(Details {
                entries: keys
                    .iter()
                    .map(|key| SourceEntry::failed(key, Cause::LeftOut.with(LEFT_OUT)))
                    .collect(),
                problem: Some("the reply is empty".into()),
                children: None,
            }),
            (None, [key]) => Ok(Details {
                entries: vec![SourceEntry::gone(key)],
                problem: Some("the reply says that the record is gone".into()),
                children: None,
            }),
            (None, _) => Err(Cause::BadReply
                .with("the reply says that one of these keys is gone, but not which")),
        }
    }

    fn read_entries(&self, detail: &Detail, reply: &Node, keys: &[String]) -> CallResult<Details> {
        let success = self.source.success.as_ref();
        success.map_or(Ok(()), |test| reply.check(test, test.required))?;
        let mut found = HashMap::<String, Vec<SourceEntry>>::with_capacity(keys.len());
        let (mut keyless, mut refusal, mut is_answered) = (None, None, false);
        let entries = reply.entries(&detail.records, detail.count.as_ref())?;
        if !entries.is_empty() {
            self.check_signs(detail, reply)?;
        }
        for text in entries {
            let unreadable = |why| Cause::BadReply.with(format!("the entry cannot be read: {why}"));
            let entry = Node::new(text).map_err(unreadable).and_then(|node| {
                let test = success.filter(|_| !detail.record.is_empty());
                let status = test.map_or(Ok(()), |test| node.check(test, false));
                refusal = status.clone().err().or(refusal.take());
                let entry = self.read_entry(detail, &node, status.clone())?;
                is_answered = is_answered || status.is_ok() && keys.contains(&entry.key);
                Ok(entry)
            });
            match entry {
                Ok(entry) => found.entry(entry.key.clone()).or_default().push(entry),
                Err(why) => keyless = Some(why),
            }
        }
        let left_out = Cause::LeftOut.with(match keyless {
            // The definition has no `records` path, so the whole reply should be the record. A
            // reply without a record key is most likely an error message, so fail the call.
            Some(why) if detail.records.is_empty() && found.is_empty() => {
                return Err(why.cause.with(format!("{why}: {:.8192}", reply.whole)));
            }
            Some(why) => format!("{LEFT_OUT}, and of an entry without a key: {why}"),
            None => LEFT_OUT.into(),
        });
        let entries = keys.iter().map(|key| {
            let entry = found.remove(key).and_then(SourceEntry::best);
            self.without_secrets(
                entry.unwrap_or_else(|| SourceEntry::failed(key, left_out.clone())),
            )
        });
        let problem = || {
            self.storable(
                refusal.as_ref().map_or("the reply has none of its keys", |it| &it.message),
            )
        };
        Ok(Details {
            entries: entries.collect(),
            problem: (!is_answered).then(problem),
            children: None,
        })
    }

    /// Fails if a field outside the reply's records, such as `errors`, reports an error or a
    /// partial result.
    fn check_signs(&self, detail: &Detail, reply: &Node) -> CallResult<()> {
        let source = self.source;
        let path = if detail.records.is_empty() { &detail.record } else { &detail.records };
        let rest = reply.without(path.names());
        let signs = Signs::new(&rest, &HeaderMap::new(), path.names(), &source.list.ignore, (1, 0));
        let passes_success = source.success.iter().any(|test| reply.text(&test.path).is_some());
        let error = signs.error(true, passes_success);
        error.map_or(Ok(()), |sign| Err(sign.failure(true, &rest.to_string())))
    }

    /// Parses one entry of the reply into its key and record. Fails if it has no key.
    fn read_entry(
        &self,
        detail: &Detail,
        entry: &Node,
        status: CallResult<()>,
    ) -> CallResult<SourceEntry> {
        let lack = |what: String| status.clone().err().unwrap_or(what.into());
        let payload = entry.text(&detail.record);
        let payload =
            payload.ok_or_else(|| lack(format!("there is no record at {}", detail.record)))?;
        let record = Node::new(payload)
            .map_err(|why| Cause::BadRecord.with(format!("the record cannot be stored: {why}")))?;
        let key = record.key(&detail.key);
        let key = key.ok_or_else(|| lack(format!("there is no key at {}", detail.key)))?;
        Ok(match status {
            Ok(()) => {
                SourceEntry::of(key, &record, detail.version.as_ref(), &self.source.replies.gone)
            }
            Err(why) => SourceEntry::failed(key, why),
        })
    }
}
