//! A deflate decoder that can be copied half way, which only zlib's own interface allows.

use std::io;

use libz_rs_sys as zlib;

/// zlib's state points back at its stream, so the stream must not move.
pub(super) struct Inflater(Box<zlib::z_stream>);

// SAFETY: the stream owns its state, and its pointers to buffers are used only within one call.
unsafe impl Send for Inflater {}

impl Inflater {
    pub(super) fn new() -> Self {
        const RAW_DEFLATE: i32 = -15;
        let mut stream = Box::<zlib::z_stream>::default();
        let size = i32::try_from(size_of::<zlib::z_stream>()).expect("the structure is small");
        // SAFETY: a default stream is ready to be initialised.
        let result = unsafe {
            zlib::inflateInit2_(&raw mut *stream, RAW_DEFLATE, zlib::zlibVersion(), size)
        };
        assert_eq!(result, zlib::Z_OK, "out of memory");
        Self(stream)
    }

    /// Decodes as much as fits, and says how many bytes it read and wrote.
    pub(super) fn inflate(
        &mut self,
        input: &[u8],
        output: &mut [u8],
    ) -> io::Result<(usize, usize)> {
        let length = |buffer: &[u8]| u32::try_from(buffer.len()).expect("our buffers are small");
        (self.0.next_in, self.0.avail_in) = (input.as_ptr(), length(input));
        (self.0.avail_out, self.0.next_out) = (length(output), output.as_mut_ptr());
        // SAFETY: the stream is initialised, and both buffers outlive the call.
        match unsafe { zlib::inflate(&raw mut *self.0, zlib::Z_NO_FLUSH) } {
            zlib::Z_OK | zlib::Z_STREAM_END | zlib::Z_BUF_ERROR => {
                let left =
                    (std::mem::take(&mut self.0.avail_in), std::mem::take(&mut self.0.avail_out));
                Ok((input.len() - left.0 as usize, output.len() - left.1 as usize))
            }
            _ => Err(io::Error::other("its compressed data is corrupt")),
        }
    }
}

impl Clone for Inflater {
    fn clone(&self) -> Self {
        let mut copy = Box::<zlib::z_stream>::default();
        // SAFETY: the source is initialised and is only read; the copy is overwritten.
        let result = unsafe { zlib::inflateCopy(&raw mut *copy, &raw const *self.0) };
        assert_eq!(result, zlib::Z_OK, "out of memory");
        Self(copy)
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream is initialised, and is not used again.
        unsafe { zlib::inflateEnd(&raw mut *self.0) };
    }
}
