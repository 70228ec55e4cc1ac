//! Decompresses a reply. The result has the same size limit as an uncompressed reply.

use std::io::{self, Read, Seek};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};
use tempfile::SpooledTempFile;

use super::{IN_MEMORY_BYTES, read, temp_file_error};
use crate::upstream::CallResult;

/// Decompresses a gzip or deflate body. A body that is labelled as gzip but is not gzip is returned
/// unchanged.
pub(super) fn decompress(
    mut body: SpooledTempFile,
    headers: &HeaderMap,
    max_bytes: usize,
) -> CallResult<SpooledTempFile> {
    let Some(label) = headers.get(CONTENT_ENCODING) else { return Ok(body) };
    let label = label.to_str().unwrap_or_default().to_lowercase();
    let start = read(&mut body, 2)?;
    body.rewind().map_err(temp_file_error)?;
    let decoder: Box<dyn Read> = match (&*label, &start[..]) {
        ("gzip" | "x-gzip", [0x1f, 0x8b]) => Box::new(MultiGzDecoder::new(body)),
        ("deflate", &[a, b]) if a & 0x0f == 8 && u16::from_be_bytes([a, b]).is_multiple_of(31) => {
            Box::new(ZlibDecoder::new(body))
        }
        // Some servers leave out the zlib header that the standard requires.
        ("deflate", [_, _]) => Box::new(DeflateDecoder::new(body)),
        _ => return Ok(body),
    };
    let mut plain = SpooledTempFile::new(IN_MEMORY_BYTES);
    let bytes = io::copy(&mut decoder.take(max_bytes as u64 + 1), &mut plain)
        .map_err(|why| format!("the reply is not valid {label}: {why}"))?;
    if bytes > max_bytes as u64 {
        return Err(format!("the reply expands to over the limit of {max_bytes} bytes").into());
    }
    Ok(plain)
}
