//! Borrowed parts of buffers.

use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};

use bytemuck::Pod;

use crate::error::ensure;
use crate::{Buffer, Elements, Result, ShaderStruct};

/// Part of a buffer, to read. It dereferences to a [`Buffer`], so `&slice` goes wherever `&buffer` does.
#[derive(Debug)]
pub struct Slice<'a, T>(Buffer<T>, PhantomData<&'a ()>);

/// Part of a buffer, to write. It dereferences to a [`Buffer`], so `&mut slice` goes wherever `&mut buffer` does.
#[derive(Debug)]
pub struct SliceMut<'a, T>(Buffer<T>, PhantomData<&'a mut ()>);

impl<T: Pod> Elements<T> {
    /// Borrows a range of elements. A kernel needs it to start at a multiple of 4 bytes. At a multiple of 256
    /// every device binds it directly, and elsewhere a call may run on a temporary copy.
    ///
    /// # Errors
    /// If the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Ok(Slice(self.part(range)?, PhantomData))
    }

    /// Borrows a range of elements exclusively.
    ///
    /// # Errors
    /// If the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        Ok(SliceMut(self.part(range)?, PhantomData))
    }

    /// Borrows the elements before `middle` and the rest. One call may write both, but not read one and write the
    /// other.
    ///
    /// # Errors
    /// If `middle` is out of bounds.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        Ok((SliceMut(self.part(..middle)?, PhantomData), SliceMut(self.part(middle..)?, PhantomData)))
    }

    fn part(&self, range: impl RangeBounds<usize>) -> Result<Buffer<T>> {
        let len = self.len();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        ensure!(start <= end && end <= len, Argument, "the slice {start}..{end} is outside a buffer of {len} elements");
        let bytes = |elements: usize| elements as u64 * size_of::<T>() as u64;
        Ok(Buffer::over(self.region.part(bytes(start), bytes(end - start))))
    }
}

impl<T: ShaderStruct> Elements<T> {
    /// Borrows the elements as an [identical struct](ShaderStruct) of another module, without a copy.
    pub fn cast<U: ShaderStruct<Layout = T::Layout>>(&self) -> Slice<'_, U> {
        Slice(self.reinterpret(), PhantomData)
    }

    /// Borrows the elements exclusively as an [identical struct](ShaderStruct) of another module.
    pub fn cast_mut<U: ShaderStruct<Layout = T::Layout>>(&mut self) -> SliceMut<'_, U> {
        SliceMut(self.reinterpret(), PhantomData)
    }

    fn reinterpret<U>(&self) -> Buffer<U> {
        const { assert!(size_of::<U>() == size_of::<T>(), "structs with one layout must have one size") };
        Buffer::over(self.region.part(0, self.region.size))
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> Deref for SliceMut<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> DerefMut for SliceMut<'_, T> {
    fn deref_mut(&mut self) -> &mut Buffer<T> {
        &mut self.0
    }
}
