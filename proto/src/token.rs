//! The token of a daemon on TCP, as both programs read it.

use tonic::metadata::AsciiMetadataValue;

/// The environment variable that gives the token to both programs.
pub const TOKEN_ENV: &str = "FLAMED_TOKEN";

/// Text that cannot be a token. It does not repeat the text.
#[derive(Debug, thiserror::Error)]
#[error("a token is one word of printable ASCII; make one with `openssl rand -hex 32`")]
pub struct InvalidToken;

/// The `authorization` header for a token, less what an editor puts around it in a file.
pub fn bearer(token: &[u8]) -> Result<AsciiMetadataValue, InvalidToken> {
    let text =
        std::io::read_to_string(flame_profile::text::decoded(token)).or(Err(InvalidToken))?;
    let word = text.trim();
    if word.is_empty() || !word.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(InvalidToken);
    }
    let header = format!("Bearer {word}").parse();
    let mut header: AsciiMetadataValue = header.map_err(|_| InvalidToken)?;
    header.set_sensitive(true);
    Ok(header)
}
