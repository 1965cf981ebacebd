//! gzip, as Java reads it: after a member, bytes that do not begin another one are ignored.

use std::io::{self, Read, Write};

use flate2::bufread::GzDecoder;

pub(super) struct Members<'a>(GzDecoder<&'a [u8]>);

impl<'a> Members<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(GzDecoder::new(input))
    }
}

impl Read for Members<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(into)?;
            let rest = *self.0.get_ref();
            if count > 0 || into.is_empty() || rest.is_empty() {
                return Ok(count);
            }
            let next = GzDecoder::new(rest);
            if next.header().is_none() {
                return Ok(0);
            }
            self.0 = next;
        }
    }
}

pub(super) fn compress(input: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let level =
        u32::try_from(level).map_or_else(|_| Default::default(), |level| flate2::Compression::new(level.min(9)));
    let mut encoder = flate2::write::GzEncoder::new(out, level);
    encoder.write_all(input)?;
    encoder.try_finish()
}
