//! A token of the training data.

use crate::tokenizer::MAX_VOCABULARY_SIZE;

const IS_LEARNED: u32 = MAX_VOCABULARY_SIZE;
const ENDS_RECORD: u32 = MAX_VOCABULARY_SIZE << 1;

/// An id and two flags in three bytes. Text can have a token for each byte, so this size bounds a data set's memory.
#[derive(Clone, Copy, Debug)]
pub struct Token([u8; 3]);

impl Token {
    pub(super) fn new(id: u32, is_learned: bool) -> Self {
        Self::from_bits(if is_learned { id | IS_LEARNED } else { id })
    }

    /// The index in the vocabulary.
    pub fn id(self) -> u32 {
        self.to_bits() % MAX_VOCABULARY_SIZE
    }

    /// Whether the loss covers the prediction of this token.
    pub fn is_learned(self) -> bool {
        self.to_bits() & IS_LEARNED != 0
    }

    pub(super) fn ends_record(self) -> bool {
        self.to_bits() & ENDS_RECORD != 0
    }

    pub(super) fn mark_record_end(&mut self) {
        *self = Self::from_bits(self.to_bits() | ENDS_RECORD);
    }

    fn from_bits(bits: u32) -> Self {
        let [low, middle, high, _] = bits.to_le_bytes();
        Self([low, middle, high])
    }

    fn to_bits(self) -> u32 {
        u32::from_le_bytes([self.0[0], self.0[1], self.0[2], 0])
    }
}
