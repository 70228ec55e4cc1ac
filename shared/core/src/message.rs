//! Messages with three wordings: one for API replies, and an English and a Korean one for the
//! console.

use std::fmt::Display;

#[derive(Clone, Copy)]
pub enum Reader {
    Api,
    English,
    Korean,
}

/// A field's name in the API. The console shows the field's label instead.
pub struct Field<'a>(pub &'a str);

/// One message declared with [`errors!`](crate::errors!) or [`messages!`](crate::messages!),
/// together with the values of its parameters.
#[derive(Clone, Debug)]
pub struct Message {
    #[doc(hidden)]
    pub format: fn(Reader, &[String]) -> String,
    #[doc(hidden)]
    pub parameters: Box<[Parameter]>,
}

#[derive(Clone, Debug)]
pub enum Parameter {
    Text(String),
    Field(String),
    Message(Message),
}

impl Message {
    /// Formats the message for `reader`. `label` turns an API field's name into the name to show.
    pub fn word(&self, reader: Reader, label: &dyn Fn(&str) -> String) -> String {
        let values = self.parameters.iter().map(|parameter| match parameter {
            Parameter::Text(text) => text.clone(),
            Parameter::Field(name) => label(name),
            Parameter::Message(message) => message.word(reader, label),
        });
        (self.format)(reader, &Vec::from_iter(values))
    }

    pub fn detail(&self) -> String {
        self.word(Reader::Api, &str::to_owned)
    }

    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let parameters = [separator.into()].into_iter().chain(parts.into_iter().map(Into::into));
        Self { format: |_, values| values[1..].join(&values[0]), parameters: parameters.collect() }
    }
}

impl<T: Display> From<T> for Parameter {
    fn from(value: T) -> Self {
        Self::Text(value.to_string())
    }
}

impl From<Field<'_>> for Parameter {
    fn from(field: Field) -> Self {
        Self::Field(field.0.into())
    }
}

impl From<Message> for Parameter {
    fn from(message: Message) -> Self {
        Self::Message(message)
    }
}

/// Declares errors, one in each row. Each row becomes a function that returns an
/// [`Error`](crate::Error). A row has, in order: the function's signature, the error's kind and
/// code, the API's `detail`, the console's English (`en`, optional if it is the same as `detail`),
/// and the console's Korean (`ko`). Each text is a format string that can use the function's
/// parameters.
#[macro_export]
macro_rules! errors {
    ($($name:ident($($parameter:ident: $type:ty),*) => $code:expr, $api:literal, $(en $english:literal,)? ko $korean:literal;)+) => {$(
        pub fn $name($($parameter: $type),*) -> $crate::Error {
            $crate::Error::new($code, $crate::messages!(@new [$($parameter)*] $api [$($english)? $api] $korean))
        }
    )+};
}

/// Like [`errors!`](crate::errors!), but each function returns a `Message`: a text with no kind or
/// code, to use as part of an error.
#[macro_export]
macro_rules! messages {
    ($($name:ident($($parameter:ident: $type:ty),*) => $api:literal, $(en $english:literal,)? ko $korean:literal;)+) => {$(
        pub fn $name($($parameter: $type),*) -> $crate::Message {
            $crate::messages!(@new [$($parameter)*] $api [$($english)? $api] $korean)
        }
    )+};
    (@new [$($parameter:ident)*] $api:literal [$english:literal $($unused:literal)?] $korean:literal) => {
        $crate::Message {
            parameters: Box::new([$($parameter.into()),*]),
            format: |reader, values| {
                let [$($parameter),*] = values else { unreachable!("one value for each parameter") };
                match reader {
                    $crate::Reader::Api => format!($api),
                    $crate::Reader::English => format!($english),
                    $crate::Reader::Korean => format!($korean),
                }
            },
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::errors;

    #[test]
    fn only_a_field_is_labelled_and_a_value_is_never_read_as_a_template() {
        let parts = [errors::blank(Field("reason")), errors::bad_setting("reason", "is {name}")];
        let message = Message::join(parts.map(|error| error.message.unwrap()), " / ");
        let word = |reader| message.word(reader, &str::to_uppercase);
        assert_eq!(message.detail(), "reason must not be blank / the setting reason is {name}");
        assert_eq!(word(Reader::English), "REASON: this is needed. / the setting reason is {name}");
        assert!(word(Reader::Korean).starts_with("REASON: 필수 항목입니다. / reason 설정이"));
    }
}
