//! Host forms of the WGSL types that plain arrays do not lay out right, and what generated structs have in common.

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A struct that [`kernel!`](crate::kernel) generated from a shader's.
///
/// Two of them are identical if their sizes and their members' names, types and offsets are, whatever their own names
/// and modules. Values of one [`convert`](Self::convert) to the other, and buffers [`cast`](crate::Elements::cast).
pub trait ShaderStruct: Pod {
    /// The same type for identical structs.
    type Layout;

    /// Converts to an identical struct.
    #[must_use]
    fn convert<U: ShaderStruct<Layout = Self::Layout>>(self) -> U {
        bytemuck::cast(self)
    }
}

/// The [`Layout`](ShaderStruct::Layout) of the structs whose definitions have this hash.
#[derive(Debug)]
pub struct StructLayout<const HASH: u64>;

/// A `vec3<T>` as an array's element or a matrix's column, where it takes the room of four scalars.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct PaddedVec3<T>([T; 4]);

impl<T: Pod> PaddedVec3<T> {
    /// The vector with these components.
    pub const fn new([x, y, z]: [T; 3]) -> Self {
        // SAFETY: every bit pattern is a value of a `Pod` type.
        Self([x, y, z, unsafe { std::mem::zeroed() }])
    }
}

impl<T: PartialEq> PartialEq for PaddedVec3<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0[..3] == other.0[..3]
    }
}

impl<T: fmt::Debug> fmt::Debug for PaddedVec3<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[..3].fmt(f)
    }
}

impl<T: Pod> From<[T; 3]> for PaddedVec3<T> {
    fn from(vector: [T; 3]) -> Self {
        Self::new(vector)
    }
}

impl<T> From<PaddedVec3<T>> for [T; 3] {
    fn from(PaddedVec3([x, y, z, _]): PaddedVec3<T>) -> Self {
        [x, y, z]
    }
}

/// A `matCx3<T>`: `C` columns of three rows, each padded to four.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Columns3<T, const C: usize>([PaddedVec3<T>; C]);

impl<T: Pod, const C: usize> Columns3<T, C> {
    /// The matrix with these columns.
    pub const fn new(columns: [[T; 3]; C]) -> Self {
        let mut padded = [PaddedVec3::new(columns[0]); C];
        let mut column = 1;
        while column < C {
            padded[column] = PaddedVec3::new(columns[column]);
            column += 1;
        }
        Self(padded)
    }
}

impl<T: Pod, const C: usize> Default for Columns3<T, C> {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl<T: Pod, const C: usize> From<[[T; 3]; C]> for Columns3<T, C> {
    fn from(columns: [[T; 3]; C]) -> Self {
        Self::new(columns)
    }
}

impl<T, const C: usize> From<Columns3<T, C>> for [[T; 3]; C] {
    fn from(matrix: Columns3<T, C>) -> Self {
        matrix.0.map(Into::into)
    }
}

macro_rules! convert_through_array {
    ($($mint:ident <=> $padded:ty, $array:ty;)+) => {$(
        impl<T: Pod> From<mint::$mint<T>> for $padded {
            fn from(value: mint::$mint<T>) -> Self {
                Self::new(value.into())
            }
        }

        impl<T: Pod> From<$padded> for mint::$mint<T> {
            fn from(value: $padded) -> Self {
                <$array>::from(value).into()
            }
        }
    )+};
}

convert_through_array! {
    Vector3 <=> PaddedVec3<T>, [T; 3];
    Point3 <=> PaddedVec3<T>, [T; 3];
    ColumnMatrix3x2 <=> Columns3<T, 2>, [[T; 3]; 2];
    ColumnMatrix3 <=> Columns3<T, 3>, [[T; 3]; 3];
    ColumnMatrix3x4 <=> Columns3<T, 4>, [[T; 3]; 4];
}

/// The mint types whose arrays are in WGSL's order. A row matrix would arrive transposed, so it is not one.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a vector or a column matrix; convert it to one first")]
pub trait ColumnMajor {}

macro_rules! column_major {
    ($($mint:ident)+) => {$(impl<T> ColumnMajor for mint::$mint<T> {})+};
}

column_major!(Vector2 Vector3 Vector4 Point2 Point3 Quaternion);
column_major!(ColumnMatrix2 ColumnMatrix2x3 ColumnMatrix2x4 ColumnMatrix3x2 ColumnMatrix3 ColumnMatrix3x4);
column_major!(ColumnMatrix4x2 ColumnMatrix4x3 ColumnMatrix4);

/// Turns a vector or matrix of glam, nalgebra or another library with [`mint`] support into a field's type.
///
/// ```
/// use kernel_runtime::{PaddedVec3, from_mint, mint};
///
/// let up = mint::Vector3 { x: 0.0_f32, y: 1.0, z: 0.0 };
/// let (field, element): ([f32; 3], PaddedVec3<f32>) = (from_mint(up), from_mint(up));
/// assert_eq!(PaddedVec3::new(field), element);
/// ```
pub fn from_mint<V: mint::IntoMint<MintType: ColumnMajor + Into<F>>, F>(value: V) -> F {
    Into::<V::MintType>::into(value).into()
}
