//! What all generated kernels share.

use crate::{Call, Program, Result};

/// A typed kernel, as `kernel!` generates it. Code that is generic over this trait can choose a dtype at run time.
pub trait Kernel: 'static {
    /// One field for each binding.
    type Args<'a>;
    /// The values among the arguments, which [`Batch::set`](crate::Batch::set) can change.
    type Uniforms;

    /// The untyped program that the kernel runs.
    fn program(&self) -> &Program;

    /// Binds the arguments.
    fn call<'a>(&'a self, args: Self::Args<'a>) -> Call<'a>;

    /// Gives `write` each uniform's name in the WGSL and its bytes.
    #[doc(hidden)]
    fn write_uniforms(uniforms: &Self::Uniforms, write: &mut dyn FnMut(&str, &[u8]));

    /// Submits the kernel, without waiting for it.
    ///
    /// # Errors
    /// As [`Call::run`].
    fn run<'a>(&'a self, args: Self::Args<'a>) -> Result<()> {
        self.call(args).run()
    }

    /// Records the kernel into an encoder of the same device.
    ///
    /// # Errors
    /// As [`Call::encode`].
    fn encode<'a>(&'a self, encoder: &mut wgpu::CommandEncoder, args: Self::Args<'a>) -> Result<()> {
        self.call(args).encode(encoder)
    }

    /// A call with uniforms and no buffers yet, which is enough for [`Gpu::warm_up`](crate::Gpu::warm_up).
    fn with_uniforms(&self, uniforms: &Self::Uniforms) -> Call<'_> {
        let mut call = self.program().call();
        Self::write_uniforms(uniforms, &mut |name, bytes| call.set_uniform(name, bytes));
        call
    }
}
