//! Extracts the transaction ids from an older app's receipt. The receipt is not verified, because
//! each id is then looked up at Apple.

use asn1_rs::{Any, BerParser, FromBer, SequenceIterator};

const IN_APP: u32 = 17;
const TRANSACTION_ID: u32 = 1703;
const ORIGINAL_TRANSACTION_ID: u32 = 1705;
const SUBSCRIPTION_END: u32 = 1708;

/// The path to the payload in the PKCS #7 structure: the index of the child to take at each level.
const TO_PAYLOAD: [usize; 5] = [1, 0, 2, 1, 0];

/// Returns the receipt's transaction ids in order, without subscriptions. If it holds only
/// subscriptions, returns the last one's id. Returns `None` if the bytes are not a receipt.
pub fn transaction_ids(receipt: &[u8]) -> Option<Vec<String>> {
    let (_, frame) = Any::from_ber(receipt).ok()?;
    let payload = TO_PAYLOAD.iter().try_fold(frame, |node, &place| children(&node).nth(place))?;
    let purchases = attributes(&octets(&payload))?.into_iter().filter(|(kind, _)| *kind == IN_APP);
    let ids = purchases.filter_map(|(_, purchase)| {
        let fields = attributes(&purchase)?;
        let text = |wanted| {
            let (_, value) = fields.iter().find(|(kind, _)| *kind == wanted)?;
            let text = str::from_utf8(Any::from_ber(value).ok()?.1.data).ok()?;
            (!text.is_empty()).then(|| text.to_owned())
        };
        let id = text(TRANSACTION_ID).or_else(|| text(ORIGINAL_TRANSACTION_ID))?;
        Some((id, text(SUBSCRIPTION_END).is_some()))
    });
    let (mut subscriptions, others): (Vec<_>, Vec<_>) = ids.partition(|(_, renews)| *renews);
    let last = subscriptions.pop().filter(|_| others.is_empty());
    Some(others.into_iter().chain(last).map(|(id, _)| id).collect())
}

/// Parses an ASN.1 set of receipt attributes into `(type, value)` pairs.
fn attributes(encoded: &[u8]) -> Option<Vec<(u32, Vec<u8>)>> {
    let (_, set) = Any::from_ber(encoded).ok()?;
    let read = |attribute: Any| {
        let mut parts = children(&attribute);
        Some((parts.next()?.as_u32().ok()?, octets(&parts.nth(1)?)))
    };
    Some(children(&set).filter_map(read).collect())
}

/// The bytes of an ASN.1 string, joined if BER has split it into chunks.
fn octets(string: &Any) -> Vec<u8> {
    match string.header.is_constructed() {
        true => children(string).flat_map(|chunk| chunk.data).copied().collect(),
        false => string.data.into(),
    }
}

fn children<'a>(node: &Any<'a>) -> impl Iterator<Item = Any<'a>> + use<'a> {
    SequenceIterator::<Any, BerParser>::new(node.data).map_while(Result::ok)
}
