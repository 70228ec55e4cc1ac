//! The keys seen so far while listing one slice of a run's window. To save memory, each key is kept
//! only as a 14-byte slot that holds hashes.
//!
//! A "pass" is one reading of all the slice's pages. If the source truncates its list, the slice is
//! halved into shorter "parts". An "entry" is one item in the list.

use aws_lc_rs::digest::{SHA256, digest};

/// How many sorted vectors (buckets) the keys are spread over. A bucket grows a little at a time,
/// whereas a hash table doubles, and briefly needs three times its memory while it does.
const BUCKETS: usize = 4096;
const FAILED: u8 = 0x80;
/// The bits of a slot's last byte that hold the pass number. If the slice was halved, the number is
/// 0 for a key that has not yet been seen in the current part.
const PASS: u8 = 7;
/// A marker among the saved slots that records a call of [`SeenKeys::start_part`], so that
/// [`SeenKeys::restore`] resets the pass numbers at the same point.
const NEW_PART: Slot = [0; 14];
/// Page numbers are stored modulo this, which is enough to compare neighboring pages.
pub(super) const PAGE_CYCLE: u8 = 16;

/// What is kept about one seen key. Bytes 0 to 7 are the key's hash, 8 to 10 are its entry's hash,
/// and 11 and 12 are derived from its version. Byte 13 holds the `FAILED` flag, and the pass and
/// page where the key was last seen.
type Slot = [u8; 14];
/// A short hash of an entry's text.
pub(super) type Fingerprint = [u8; 3];

#[derive(Default)]
pub(crate) struct SeenKeys {
    buckets: Vec<Vec<Slot>>,
    keys: u64,
    unsaved: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SeenAt {
    /// The pass number, which must be under 8.
    pub pass: u8,
    /// The page number modulo [`PAGE_CYCLE`].
    pub page: u8,
}

/// How an entry compares with the previous entry that had the same key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Comparison {
    pub last: Option<SeenAt>,
    pub is_same_entry: bool,
    pub is_same_version: bool,
    pub occurrence: Occurrence,
}

/// Whether a list entry is new, unchanged or changed since its key was last seen. If the source's
/// list holds whole records rather than only keys, this decides whether the entry is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Occurrence {
    First,
    /// The entry has not changed, or its key has already failed.
    Same,
    Changed,
    /// One pass over the list's pages returned two different records with this key. Their versions
    /// are equal or missing, so we cannot tell which is newer.
    Conflict,
}

impl SeenKeys {
    /// How many distinct keys have been seen in the slice or, if it was halved, in its current
    /// part.
    pub fn keys(&self) -> u64 {
        self.keys
    }

    pub(super) fn record(
        &mut self,
        place: SeenAt,
        key: &str,
        fingerprint: Fingerprint,
        version: Option<i64>,
        is_failed: bool,
    ) -> Comparison {
        let mut new = Slot::default();
        new[..8].copy_from_slice(&hash(key));
        new[8..11].copy_from_slice(&fingerprint);
        let folded = version.map_or(0, |version| version.rem_euclid(65_521) as u16 + 1);
        new[11..13].copy_from_slice(&folded.to_le_bytes());
        let old = self.find(&new[..8]);
        let last = old.map(|old| SeenAt { pass: old[13] & PASS, page: (old[13] & !FAILED) >> 3 });
        let last = last.filter(|last| last.pass != 0);
        let had_failed = old.is_some_and(|old| old[13] & FAILED != 0);
        let is_same_version = old.is_some_and(|old| old[11..13] == new[11..13]);
        let is_same_entry = old.is_some_and(|old| old[8..13] == new[8..13]);
        let occurrence = match last {
            _ if old.is_none() => Occurrence::First,
            _ if had_failed || is_same_entry => Occurrence::Same,
            Some(last) if last.pass == place.pass && is_same_version => Occurrence::Conflict,
            _ => Occurrence::Changed,
        };
        let has_failed = had_failed || is_failed || occurrence == Occurrence::Conflict;
        new[13] = place.pass | place.page << 3 | if has_failed { FAILED } else { 0 };
        self.put(new);
        self.unsaved.extend(new);
        Comparison { last, is_same_entry, is_same_version, occurrence }
    }

    /// How many keys have been recorded since [`Self::take_unsaved`].
    pub fn unsaved_keys(&self) -> usize {
        self.unsaved.len() / size_of::<Slot>()
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(&hash(key)).is_some()
    }

    /// True if the key was seen with a record that could be stored.
    pub fn has_good(&self, key: &str) -> bool {
        self.find(&hash(key)).is_some_and(|slot| slot[13] & FAILED == 0)
    }

    /// Returns the slots recorded since the last call, as bytes to save. A later invocation passes
    /// them to [`Self::restore`] to rebuild the set.
    pub fn take_unsaved(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unsaved)
    }

    pub fn restore(&mut self, saved: &[u8]) {
        for slot in saved.as_chunks().0 {
            if *slot == NEW_PART { self.forget_passes() } else { self.put(*slot) }
        }
    }

    /// Resets the pass numbers and the key count, for the next part of a halved slice. The keys
    /// themselves are remembered, so that a key which is in two parts is not stored twice.
    pub(super) fn start_part(&mut self) {
        self.forget_passes();
        self.unsaved.extend(NEW_PART);
    }

    fn forget_passes(&mut self) {
        self.buckets.iter_mut().flatten().for_each(|slot| slot[13] &= !PASS);
        self.keys = 0;
    }

    fn find(&self, key: &[u8]) -> Option<Slot> {
        let bucket = self.buckets.get(bucket_of(key))?;
        Some(bucket[bucket.binary_search_by(|slot| slot[..8].cmp(key)).ok()?])
    }

    fn put(&mut self, new: Slot) {
        self.buckets.resize_with(BUCKETS, Vec::new);
        let bucket = &mut self.buckets[bucket_of(&new)];
        match bucket.binary_search_by(|slot| slot[..8].cmp(&new[..8])) {
            Ok(index) => {
                self.keys += u64::from(bucket[index][13] & PASS == 0);
                bucket[index] = new;
            }
            Err(index) => {
                if bucket.len() == bucket.capacity() {
                    bucket.reserve_exact(bucket.len() / 8 + 4);
                }
                bucket.insert(index, new);
                self.keys += 1;
            }
        }
    }
}

pub(super) fn fingerprint(entry: &str) -> Fingerprint {
    let [a, b, c, ..] = hash(entry);
    [a, b, c]
}

fn bucket_of(key: &[u8]) -> usize {
    usize::from(u16::from_le_bytes([key[0], key[1]])) % BUCKETS
}

/// The first 8 bytes of the text's SHA-256. The hash must be the same in every process, because
/// another invocation may continue the listing from the saved hashes.
pub(super) fn hash(text: &str) -> [u8; 8] {
    *digest(&SHA256, text.as_bytes()).as_ref().first_chunk().expect("SHA-256 has 32 bytes")
}

#[cfg(test)]
mod tests {
    use super::{Occurrence::*, *};

    #[test]
    fn an_entry_is_compared_with_the_last_under_its_key_even_by_another_invocation() {
        let (mut seen, mut saved) = (SeenKeys::default(), Vec::new());
        for (pass, key, record, version, expected) in [
            (1, "a", "1", None, (First, None)),
            (1, "a", "1", None, (Same, Some(1))),
            (2, "a", "2", None, (Changed, Some(1))),
            (2, "a", "3", None, (Conflict, Some(2))),
            (3, "a", "4", None, (Same, Some(2))),
            (3, "b", "1", Some(1), (First, None)),
            (3, "b", "2", Some(2), (Changed, Some(3))),
        ] {
            let met =
                seen.record(SeenAt { pass, page: 15 }, key, fingerprint(record), version, false);
            assert_eq!((met.occurrence, met.last.map(|it| it.pass)), expected, "{key} {record}");
            assert!(met.last.is_none_or(|last| last.page == 15));
            saved.extend(seen.take_unsaved());
            seen = SeenKeys::default();
            seen.restore(&saved);
        }
        assert_eq!(["a", "b", "c"].map(|key| seen.has_good(key)), [false, true, false]);
        assert_eq!(seen.keys(), 2);
    }
}
