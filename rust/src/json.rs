//! Reads the documents that the library writes, so that the crate needs no dependency.

use std::ops::Index;

use crate::{Error, ErrorKind, Result};

/// A member that is missing reads as null, and null reads as an empty text or list, 0 or NaN.
#[derive(Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader(text);
        let value = reader.value(0).filter(|_| reader.0.trim().is_empty());
        value.ok_or_else(|| {
            Error::new(
                ErrorKind::Internal,
                "cannot read the library's answer",
                format!("it is not JSON at byte {}", text.len() - reader.0.len()),
                "please report this",
            )
        })
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            _ => f64::NAN,
        }
    }

    pub fn float(&self) -> f32 {
        self.number() as f32
    }

    pub fn count(&self) -> usize {
        self.number() as usize
    }

    pub fn optional_text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    pub fn text(&self) -> String {
        self.optional_text().unwrap_or_default()
    }

    pub fn list<T>(&self, read: impl FnMut(&Json) -> T) -> Vec<T> {
        match self {
            Self::List(items) => items.iter().map(read).collect(),
            _ => Vec::new(),
        }
    }
}

impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, name: &str) -> &Json {
        let Self::Object(members) = self else {
            return &Self::Null;
        };
        let member = members.iter().find(|member| member.0 == name);
        member.map_or(&Self::Null, |member| &member.1)
    }
}

/// What is left to read.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    const DEEPEST: usize = 64;

    fn skip(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        if depth > Self::DEEPEST {
            None
        } else if self.skip("null") {
            Some(Json::Null)
        } else if self.skip("true") {
            Some(Json::Bool(true))
        } else if self.skip("false") {
            Some(Json::Bool(false))
        } else if self.skip("[") {
            self.items("]", |reader| reader.value(depth + 1)).map(Json::List)
        } else if self.skip("{") {
            self.items("}", |reader| reader.member(depth + 1)).map(Json::Object)
        } else if self.0.starts_with('"') {
            self.text().map(Json::Text)
        } else {
            let end = self.0.find(|c| !"+-.0123456789Ee".contains(c));
            self.take(end.unwrap_or(self.0.len()))?.parse().ok().map(Json::Number)
        }
    }

    fn member(&mut self, depth: usize) -> Option<(String, Json)> {
        let name = self.text()?;
        self.skip(":").then_some(())?;
        Some((name, self.value(depth)?))
    }

    fn items<T>(&mut self, end: &str, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip(end) {
            (items.is_empty() || self.skip(",")).then_some(())?;
            items.push(read(self)?);
        }
        Some(items)
    }

    fn take(&mut self, bytes: usize) -> Option<&str> {
        let taken = self.0.get(..bytes)?;
        self.0 = &self.0[bytes..];
        Some(taken)
    }

    fn text(&mut self) -> Option<String> {
        self.skip("\"").then_some(())?;
        let mut text = String::new();
        loop {
            text += self.take(self.0.find(['"', '\\'])?)?;
            if self.take(1)? == "\"" {
                return Some(text);
            }
            text.push(match self.take(1)? {
                "\"" => '"',
                "\\" => '\\',
                "/" => '/',
                "b" => '\u{8}',
                "f" => '\u{c}',
                "n" => '\n',
                "r" => '\r',
                "t" => '\t',
                // The library writes only control characters in this way, so never a surrogate.
                "u" => char::from_u32(u32::from_str_radix(self.take(4)?, 16).ok()?)?,
                _ => return None,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str =
        r#"{"a":[1,-2.5e-3,null,true,false,[],{}],"é":"\"\\\/\b\f\n\r\t\u001f 猫"}"#;

    #[test]
    fn reads_every_kind_of_value() {
        let json = Json::parse(SAMPLE).unwrap();
        assert_eq!(json["a"].list(Json::number)[..2], [1.0, -0.0025]);
        assert_eq!(json["é"].text(), "\"\\/\u{8}\u{c}\n\r\t\u{1f} 猫");
        assert!(json["absent"]["too"].is_null());
    }

    #[test]
    fn refuses_what_is_not_json() {
        for text in ["", "[1,]", "[1 2]", "{1:2}", "\"\\x\"", "1 2", "[,1]"] {
            assert!(Json::parse(text).is_err(), "{text}");
        }
        assert!(Json::parse(&"[".repeat(100_000)).is_err());
        for (end, _) in SAMPLE.char_indices() {
            assert!(Json::parse(&SAMPLE[..end]).is_err(), "{end}");
        }
    }

    #[test]
    fn damaged_documents_never_panic() {
        let original: Vec<char> = SAMPLE.chars().collect();
        let mut state = 1_u64;
        let mut position = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % original.len()
        };
        let accepted = (0..50_000).filter(|round| {
            let mut text = original.clone();
            for _ in 0..=round % 4 {
                text[position()] = original[position()];
            }
            Json::parse(&String::from_iter(text)).is_ok()
        });
        assert!((1..50_000).contains(&accepted.count()));
    }
}
