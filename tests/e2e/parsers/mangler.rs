//! Makes small, nasty changes to good inputs.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::{Value, json};

#[rustfmt::skip]
const PIECES: [&str; 40] = [
    "", " ", "\0", "\n", "\r", "\t", ",", ";", ".", "/", "\\", "\"", "'", "{", "}", "[", "%", "%00",
    "=", ":", "-", "0", "-1", "E+99", "1e-99", "9223372036854775807", "-9223372036854775808",
    "99999999999999999999999999999", "0.0000000000000000000000000001", "0000-00-00", "9999-12-31",
    "+262142-12-31T23:59:59Z", "\u{feff}", "\u{200b}", "９", "٣", "김", "😀", "İ", "null",
];

pub struct Mangler(StdRng);

impl Mangler {
    pub fn new() -> Self {
        let seed = std::env::var("PARSER_SEED").map_or(1, |seed| seed.parse().unwrap());
        println!("PARSER_SEED={seed}");
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn text(&mut self, good: &str) -> String {
        let mut text = Vec::from_iter(good.chars());
        for _ in 0..self.0.random_range(1..=3) {
            let start = self.0.random_range(0..=text.len());
            let end = text.len().min(start + self.0.random_range(0..6));
            let put = match self.0.random_range(0..8) {
                0 => String::from_iter(&text[start..end]).repeat(self.0.random_range(2..80)),
                _ => self.piece().into(),
            };
            text.splice(start..end, put.chars());
        }
        String::from_iter(text)
    }

    /// The whole of it, a third of the time.
    pub fn field(&mut self, good: &str) -> String {
        if self.0.random_ratio(1, 3) { self.piece().into() } else { self.text(good) }
    }

    pub fn bytes(&mut self, good: &[u8]) -> Vec<u8> {
        let mut bytes = good.to_vec();
        let at = self.0.random_range(0..bytes.len());
        match self.0.random_range(0..4) {
            0 => bytes.truncate(at),
            1 => bytes[at] = 0xff,
            _ => bytes[at] = self.0.random(),
        }
        bytes
    }

    /// Changes one value, at any depth, and keeps the rest.
    pub fn json(&mut self, mut good: Value) -> Value {
        self.change(&mut good);
        good
    }

    fn change(&mut self, value: &mut Value) {
        let mut inside = match value {
            Value::Object(fields) => Vec::from_iter(fields.values_mut()),
            Value::Array(items) => Vec::from_iter(items),
            _ => Vec::new(),
        };
        if !inside.is_empty() && self.0.random_ratio(19, 20) {
            let chosen = self.0.random_range(0..inside.len());
            return self.change(inside.swap_remove(chosen));
        }
        let odd = [json!(null), json!(true), json!([]), json!({}), json!(self.piece())];
        let numbers =
            [json!(0), json!(-1), json!(0.5), json!(1e28), json!(i64::MAX), json!(i64::MIN)];
        *value = match (&*value, self.0.random_ratio(3, 4)) {
            (Value::String(text), true) => self.field(text).into(),
            (Value::Number(_), true) => numbers.choose(&mut self.0).unwrap().clone(),
            _ => odd.choose(&mut self.0).unwrap().clone(),
        };
    }

    fn piece(&mut self) -> &'static str {
        PIECES.choose(&mut self.0).unwrap()
    }
}
