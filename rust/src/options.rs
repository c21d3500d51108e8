//! Writes the JSON objects that calls take as their options.

use std::path::{Path, PathBuf};
use std::time::Duration;

/// Options by their names in `docs/options.md`. Any other text of a JSON object will do as well,
/// and `""` means the defaults.
///
/// ```
/// let options = ortune::Options::new()
///     .set("providers", ["cuda", "cpu"])
///     .set("dims", ortune::Options::new().set("batch", [1, 8, 64]));
/// assert_eq!(options.as_ref(), r#"{"providers":["cuda","cpu"],"dims":{"batch":[1,8,64]}}"#);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(String);

impl Options {
    /// All the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option. The call that gets it checks the name and the value; the last value wins.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl OptionValue) -> Self {
        let lead = if self.0.pop().is_some() { ',' } else { '{' };
        self.0 += &format!("{lead}{}:{}}}", name.to_json(), value.to_json());
        self
    }
}

impl AsRef<str> for Options {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// What an option can be set to: a flag, number, text, path, duration, list or [`Options`].
pub trait OptionValue {
    /// The value as JSON.
    fn to_json(&self) -> String;
}

impl OptionValue for str {
    fn to_json(&self) -> String {
        let mut json = String::from('"');
        for each in self.chars() {
            match each {
                '"' | '\\' | '\0'..='\u{1f}' => json += &format!("\\u{:04x}", each as u32),
                _ => json.push(each),
            }
        }
        json + "\""
    }
}

macro_rules! option_values {
    ($($($type:ty),+: |$value:ident| $json:expr;)*) => {$($(
        impl OptionValue for $type {
            fn to_json(&self) -> String {
                let $value = self;
                $json
            }
        }
    )+)*};
}

option_values! {
    bool, i32, i64, u32, u64, usize, f32, f64: |value| format!("{value:?}");
    String: |text| text.as_str().to_json();
    // Another path must not take the place of one that is not UTF-8, so that is left invalid.
    Path, PathBuf: |path| path.to_str().map(str::to_json).unwrap_or_default();
    Duration: |time| time.as_secs_f64().to_json();
    Options: |options| if options.0.is_empty() { "{}".into() } else { options.0.clone() };
}

impl<T: OptionValue + ?Sized> OptionValue for &T {
    fn to_json(&self) -> String {
        (**self).to_json()
    }
}

impl<T: OptionValue> OptionValue for [T] {
    fn to_json(&self) -> String {
        format!("[{}]", Vec::from_iter(self.iter().map(T::to_json)).join(","))
    }
}

impl<T: OptionValue, const N: usize> OptionValue for [T; N] {
    fn to_json(&self) -> String {
        self[..].to_json()
    }
}

impl<T: OptionValue> OptionValue for Vec<T> {
    fn to_json(&self) -> String {
        self[..].to_json()
    }
}
