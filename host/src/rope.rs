//! A message in pieces, so that records pass between the disk and a socket without being copied into it.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes, BytesMut};

#[derive(Clone, Debug, Default)]
pub struct Rope {
    /// None is empty.
    pieces: VecDeque<Bytes>,
    length: usize,
}

impl Rope {
    pub fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.length += piece.len();
            self.pieces.push_back(piece);
        }
    }

    /// Takes the first `length` bytes, which must be there.
    pub fn split_to(&mut self, length: usize) -> Self {
        let mut head = Self::default();
        while head.length < length {
            head.push(self.take_piece(length - head.length));
        }
        head
    }

    /// It copies only if there is more than one piece.
    pub fn into_bytes(mut self) -> Bytes {
        self.copy_to_bytes(self.length)
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> {
        self.pieces.into_iter()
    }

    fn take_piece(&mut self, length_max: usize) -> Bytes {
        let mut piece = self.pieces.pop_front().expect("no more is taken than remains");
        if piece.len() > length_max {
            self.pieces.push_front(piece.split_off(length_max));
        }
        self.length -= piece.len();
        piece
    }
}

impl From<Bytes> for Rope {
    fn from(bytes: Bytes) -> Self {
        let mut rope = Self::default();
        rope.push(bytes);
        rope
    }
}

impl Buf for Rope {
    fn remaining(&self) -> usize {
        self.length
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&[], |piece| piece)
    }

    fn advance(&mut self, mut count: usize) {
        while count > 0 {
            match self.pieces.front_mut().filter(|piece| piece.len() > count) {
                Some(piece) => {
                    piece.advance(count);
                    (self.length, count) = (self.length - count, 0);
                }
                None => count -= self.take_piece(count).len(),
            }
        }
    }

    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        if length > 0 && length <= self.chunk().len() {
            return self.take_piece(length);
        }
        let mut joined = BytesMut::with_capacity(length);
        joined.put(self.split_to(length));
        joined.freeze()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_its_pieces_joined_and_copies_none_that_is_whole() {
        let pieces = ["ab", "", "cdef", "g"].map(Bytes::from);
        let mut whole = Rope::default();
        pieces.iter().for_each(|piece| whole.push(piece.clone()));
        for (from, to) in (0..=7).flat_map(|from| (from..=7).map(move |to| (from, to))) {
            let mut rope = whole.clone();
            rope.advance(from);
            assert_eq!(rope.copy_to_bytes(to - from), "abcdefg"[from..to]);
            assert_eq!(rope.into_bytes(), "abcdefg"[to..]);
        }
        assert_eq!(whole.split_to(2).into_bytes(), "ab");
        assert_eq!(whole.copy_to_bytes(4).as_ptr(), pieces[2].as_ptr());
    }
}
