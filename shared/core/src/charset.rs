//! Decodes files and HTTP replies into text, and reports bytes that are not valid in their charset.
//! `encoding_rs` does the decoding, and `chardetng` guesses a file's charset.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

#[derive(Clone, Copy, PartialEq)]
pub struct Charset {
    encoding: &'static Encoding,
    /// False if a server declared a single-byte charset, such as ISO-8859-1. Such a declaration is
    /// often wrong, so `decode` tries UTF-8 first.
    is_certain: bool,
}

pub struct Decoded<'a> {
    /// Invalid bytes appear as U+FFFD.
    pub text: Cow<'a, str>,
    /// The name of the charset that was used. A byte order mark overrides the expected one.
    pub charset: &'static str,
    /// The offset in `text` of the first invalid bytes, if there are any.
    pub first_error: Option<usize>,
}

/// Names of Windows code pages that Java and .NET servers send, each with its standard name.
const ALIASES: [(&[&str], &str); 4] = [
    (&["ms949", "cp949", "x-windows-949", "uhc"], "euc-kr"),
    (&["cp932"], "shift_jis"),
    (&["ms936", "cp936", "windows-936"], "gbk"),
    (&["ms950", "cp950", "x-windows-950"], "big5"),
];

impl Charset {
    pub const UTF_8: Self = Self { encoding: encoding_rs::UTF_8, is_certain: true };
    pub const KOREAN: Self = Self { encoding: encoding_rs::EUC_KR, is_certain: true };

    /// Finds a charset by a name that a user gave, such as `euc-kr`. `None` if the name is unknown.
    pub fn named(label: &str) -> Option<Self> {
        let alias = ALIASES.iter().find(|it| it.0.contains(&&*label.to_lowercase()));
        let label = alias.map_or(label, |it| it.1);
        Some(Self { encoding: Encoding::for_label(label.as_bytes())?, is_certain: true })
    }

    /// Finds a charset by the name in a server's header. Many servers label everything ISO-8859-1,
    /// so `decode` ignores a single-byte charset from a header if the bytes are valid UTF-8.
    pub fn declared(label: &str) -> Option<Self> {
        Self::named(label).map(|it| Self { is_certain: !it.encoding.is_single_byte(), ..it })
    }

    /// Guesses the charset of a file that does not name one. If several fit about equally well, the
    /// Korean charset is preferred.
    pub fn detected(bytes: &[u8]) -> Self {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        Self { encoding: detector.guess(Some(b"kr"), Utf8Detection::Allow), is_certain: true }
    }

    pub fn decode(self, bytes: &[u8]) -> Decoded<'_> {
        let is_utf_8 = !self.is_certain && Encoding::utf8_valid_up_to(bytes) == bytes.len();
        let encoding = if is_utf_8 { encoding_rs::UTF_8 } else { self.encoding };
        let (text, used, has_errors) = encoding.decode(bytes);
        let first_error = has_errors.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
        Decoded { text, charset: used.name(), first_error }
    }
}
