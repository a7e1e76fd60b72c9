//! Long lists of numbers, in a form that a browser turns into typed arrays without parsing.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;

/// Little-endian numbers, deflated, in base64.
#[derive(Debug, serde::Serialize)]
pub(super) struct Column(String);

impl Column {
    /// For a `Uint32Array`.
    pub fn of_integers(numbers: impl IntoIterator<Item = usize>) -> Self {
        Self::pack(numbers.into_iter().map(|it| (it as u32).to_le_bytes()))
    }

    /// For a `Float64Array`.
    pub fn of_reals(numbers: impl IntoIterator<Item = f64>) -> Self {
        Self::pack(numbers.into_iter().map(f64::to_le_bytes))
    }

    fn pack<const N: usize>(numbers: impl Iterator<Item = [u8; N]>) -> Self {
        let numbers: Vec<[u8; N]> = numbers.collect();
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
        let written = encoder.write_all(numbers.as_flattened());
        let packed = written.and_then(|()| encoder.finish());
        Self(STANDARD.encode(packed.expect("a vector takes any bytes")))
    }
}
