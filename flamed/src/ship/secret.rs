//! Passwords and tokens for destinations.

use std::{env, fmt, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use flame_profile::text::decoded;
use ureq::http::HeaderValue;

const LARGEST_FILE_BYTES: u64 = 64 << 10;

/// It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// From `file`, which `flag` gave, else from `variable`, less what an editor puts around it.
    pub fn load(flag: &str, file: Option<&Path>, variable: &str) -> Result<Option<Self>> {
        let text = match file {
            Some(file) => {
                read(file).with_context(|| format!("cannot use {flag} {}", file.display()))?
            }
            None => (env::var_os(variable).unwrap_or_default().into_string())
                .map_err(|_| anyhow!("cannot use {variable}: write it in UTF-8"))?,
        };
        let text = text.trim();
        Ok((!text.is_empty()).then(|| Self(text.into())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        output.write_str(HIDDEN)
    }
}

fn read(file: &Path) -> Result<String> {
    let mut text = String::new();
    let file = File::open(file)?.take(LARGEST_FILE_BYTES + 1);
    let bytes = decoded(file).read_to_string(&mut text)? as u64;
    ensure!(
        bytes <= LARGEST_FILE_BYTES,
        "it is over the limit of 64 KiB; name a file that holds only the secret"
    );
    ensure!(!text.trim().is_empty(), "it is empty; put the secret in it");
    Ok(text)
}

const HIDDEN: &str = "[secret]";

/// The headers of every request to a destination. No text that is shown repeats their values.
#[derive(Clone, Default)]
pub struct Headers {
    pub map: ureq::http::HeaderMap,
    /// Each form in which a server might repeat one.
    hidden: Vec<Secret>,
}

impl Headers {
    pub fn add(&mut self, name: &str, value: &Secret) -> Result<()> {
        let name = ureq::http::HeaderName::try_from(name)
            .context("a header's name is one word, such as Authorization")?;
        let mut header = HeaderValue::try_from(value.expose())
            .context("a secret is one line of text; remove the rest")?;
        header.set_sensitive(true);
        self.map.append(name, header);
        let last_word = value.expose().rsplit(' ').next().unwrap_or_default();
        let basic = (value.expose().to_lowercase().starts_with("basic "))
            .then(|| String::from_utf8(BASE64_STANDARD.decode(last_word).ok()?).ok())
            .flatten();
        let password = basic.as_ref().and_then(|it| Some(it.split_once(':')?.1));
        for form in [value.expose(), last_word, password.unwrap_or_default()] {
            self.hide(form);
        }
        Ok(())
    }

    /// Keeps `text` out of every quote, also as JSON would have it.
    pub fn hide(&mut self, text: &str) {
        let forms = [text.into(), text.escape_debug().to_string()];
        let forms = forms.into_iter().filter(|it: &String| !it.is_empty());
        self.hidden.extend(forms.map(Secret));
        (self.hidden).sort_by_key(|it| std::cmp::Reverse(it.0.len()));
    }

    pub fn add_basic(&mut self, user: &str, password: Option<&Secret>) -> Result<()> {
        let password = password.map_or("", Secret::expose);
        ensure!(
            !password.contains(char::is_control),
            "a password is one line of text; remove the rest"
        );
        let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.add("authorization", &Secret(format!("Basic {pair}")))
    }

    /// A server's words as one short line that is safe in a log or a terminal.
    pub fn quote(&self, words: &[u8]) -> String {
        const LONGEST_CHARS: usize = 400;
        let mut text = String::from_utf8_lossy(words).into_owned();
        for secret in &self.hidden {
            text = text.replace(secret.expose(), HIDDEN);
        }
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        let line = flame_profile::printable(&line);
        match line.char_indices().nth(LONGEST_CHARS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_editors_save_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let load = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            Secret::load("--file", Some(file.path()), "UNSET")
        };
        let saved: [&[u8]; 4] = [
            b"a b",
            b"a b\n",
            b"\xef\xbb\xbfa b\r\n",
            b"\xff\xfea\0 \0b\0",
        ];
        for bytes in saved {
            assert_eq!(load(bytes).unwrap().unwrap().expose(), "a b");
        }
        assert!(format!("{:#}", load(b"\n").unwrap_err()).contains("empty"));
    }

    #[test]
    fn a_quote_hides_each_form_of_a_password() {
        let mut headers = Headers::default();
        let password = Secret("hun\"ter2".into());
        headers.add_basic("me", Some(&password)).unwrap();
        let quote = headers.quote(b"hun\"ter2\r\nhun\\\"ter2 bWU6aHVuInRlcjI=");
        assert_eq!(quote, "[secret] [secret] [secret]");
        assert!(!headers.quote(b"\x1b[2J").contains('\x1b'));
        assert_eq!(headers.quote(&[b'a'; 9000]).chars().count(), 401);
    }
}
