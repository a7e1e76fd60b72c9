//! The address of a destination, which is safe to log because it can hold no secret.

use std::{ffi::OsStr, fmt, marker::PhantomData, str::FromStr};

use clap::{
    Arg, Command,
    builder::{StringValueParser, TypedValueParser, ValueParserFactory},
    error::{ContextKind, ContextValue},
};
use ureq::http::Uri;

/// `http` or `https`, a host, and perhaps a port and a path, with no slash at the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url(Uri);

impl Url {
    pub fn is_https(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    /// Empty if there is none.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl FromStr for Url {
    /// It does not repeat the text.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains('@') {
            return Err("a URL is logged, so it takes no user or password; put those in a file");
        }
        if text.contains(['?', '#']) {
            return Err("a URL is logged, so it takes no query; remove all from ? or # on");
        }
        let is_whole = |uri: &Uri| {
            let host = uri.host().unwrap_or_default();
            let has_port = uri.authority().is_some_and(|it| it.as_str() != host);
            matches!(uri.scheme_str(), Some("http" | "https"))
                && !host.is_empty()
                && has_port == uri.port_u16().is_some()
        };
        let uri = text.trim().parse().ok().filter(is_whole);
        uri.map(Self)
            .ok_or("write a URL such as https://HOST:PORT, or http://HOST:PORT for no TLS")
    }
}

impl fmt::Display for Url {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        output.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

/// Keeps clap from repeating a refused URL. An argument of the type `Url` uses it unasked.
#[derive(Clone)]
pub struct Unrepeated<T>(PhantomData<T>);

impl<T> Unrepeated<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl ValueParserFactory for Url {
    type Parser = Unrepeated<Self>;

    fn value_parser() -> Self::Parser {
        Unrepeated::new()
    }
}

impl<T> TypedValueParser for Unrepeated<T>
where
    T: FromStr<Err = &'static str> + Clone + Send + Sync + 'static,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        let parser = StringValueParser::new().try_map(|text| text.parse::<T>());
        parser.parse_ref(command, arg, value).map_err(|mut error| {
            error.insert(ContextKind::InvalidValue, ContextValue::String("…".into()));
            error
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_last_slash() {
        for (text, shown) in [
            ("http://a", "http://a"),
            (" HTTPS://a:1/ ", "https://a:1"),
            ("http://[::1]:2/b/", "http://[::1]:2/b"),
        ] {
            assert_eq!(text.parse::<Url>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_refused_url_is_not_repeated() {
        for text in [
            "http://me:hunter2@a",
            "http://me:1/hunter2@a",
            "http://a/?password=hunter2",
            "http://a#hunter2",
            "http://me:hunter2",
            "http://hunter2:99999",
            "ftp://hunter2",
            "hunter2:80",
        ] {
            let parsed =
                Url::value_parser().parse_ref(&Command::new("flamed"), None, text.as_ref());
            let error = parsed.unwrap_err().to_string();
            assert!(
                error.contains("URL") && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
