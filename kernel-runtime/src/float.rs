//! The types that `dtype` can name.

use bytemuck::Pod;
use half::f16;

/// `f32` or [`f16`](struct@f16). This one bound serves every kernel that was built with `dtype = [f32, f16]`.
///
/// ```
/// use kernel_runtime::{Float, Gpu, Result, kernel};
///
/// kernel!("rmsnorm_forward", dtype = [f32, f16]);
///
/// fn load<T: Float>(gpu: &Gpu) -> Result<()> {
///     let _norm = rmsnorm_forward::Kernel::<T>::new(gpu)?;
///     let _weight = gpu.upload(&[T::from_f32(1.0); 64])?;
///     Ok(())
/// }
/// load::<f32>(&Gpu::new()?)?;
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
pub trait Float: Pod + Into<f32> + Send + Sync + sealed::Sealed {
    /// The nearest value of this type.
    fn from_f32(value: f32) -> Self;
}

impl Float for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }
}

impl Float for f16 {
    fn from_f32(value: f32) -> Self {
        Self::from_f32(value)
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for f32 {}
    impl Sealed for half::f16 {}
}
