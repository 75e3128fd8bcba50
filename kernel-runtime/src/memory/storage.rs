//! The types that a storage binding takes.

use bytemuck::Pod;

use super::{Buffer, Elements, Prefixed, Region, Slice, SliceMut};

/// What a storage binding takes: [`Elements`], a [`Buffer`] or a slice of one, or a [`Prefixed`].
pub trait Storage: Typed {}

impl<S: Typed + ?Sized> Storage for S {}

/// Not exported, which seals [`Storage`].
pub trait Typed {
    /// The bytes in the header and in an element.
    const LAYOUT: (usize, usize);

    fn region(&self) -> &Region;
}

macro_rules! typed {
    ($($(<$header:ident>)? for $storage:ty;)+) => {$(
        impl<$($header: Pod,)? T: Pod> Typed for $storage {
            const LAYOUT: (usize, usize) = (size_of::<($($header,)?)>(), size_of::<T>());

            fn region(&self) -> &Region {
                &self.region
            }
        }
    )+};
}

typed! {
    for Elements<T>;
    for Buffer<T>;
    for Slice<'_, T>;
    for SliceMut<'_, T>;
    <H> for Prefixed<H, T>;
}
