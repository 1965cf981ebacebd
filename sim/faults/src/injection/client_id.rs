//! A connection's client id, read from the start of its first request.

/// A longer one cannot be named in a fault.
pub const CLIENT_ID_BYTES_MAX: usize = 256;
/// The frame's size, the API key, its version and the correlation id come first.
const LENGTH_AT: usize = 12;
const ID_AT: usize = LENGTH_AT + 2;

#[derive(Default)]
pub(super) struct FirstBytes(Vec<u8>);

impl FirstBytes {
    pub fn add(&mut self, bytes: &[u8]) {
        let room = ID_AT + CLIENT_ID_BYTES_MAX - self.0.len();
        self.0.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    /// For a stream whose bytes cannot be read.
    pub fn assume(&mut self, id: &str) {
        self.0 = vec![0; LENGTH_AT];
        self.add(&(id.len() as i16).to_be_bytes());
        self.add(id.as_bytes());
    }

    /// `None` until all of it has come.
    pub fn client_id(&self) -> Option<&str> {
        let length = i16::from_be_bytes(*self.0.get(LENGTH_AT..)?.first_chunk()?);
        str::from_utf8(self.0.get(ID_AT..ID_AT + usize::try_from(length).ok()?)?).ok()
    }
}
