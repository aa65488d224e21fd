//! A deflate decoder that can be copied, and started, half way. Only zlib's own interface allows that.

use std::io;

use libz_rs_sys as zlib;

/// How far back deflate can refer.
pub(super) const WINDOW: usize = 32 << 10;

/// The end of a block.
pub(super) struct Boundary {
    /// How many bits of the input that was read lie beyond it.
    pub(super) spare_bits: u64,
    pub(super) is_last: bool,
}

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

    /// One that starts at bit `skip` of `byte` and goes on with the next byte, as if all that went
    /// before had been `filler`.
    pub(super) fn midway(byte: u8, skip: u64, filler: u8) -> Self {
        let mut inflater = Self::new();
        let (window, skip) = (vec![filler; WINDOW], (skip % 8) as u8);
        let length = u32::try_from(WINDOW).expect("the window is small");
        // SAFETY: the stream is initialised, and the window is copied.
        unsafe {
            zlib::inflateSetDictionary(&raw mut *inflater.0, window.as_ptr(), length);
            zlib::inflatePrime(&raw mut *inflater.0, (8 - skip).into(), (byte >> skip).into());
        }
        inflater
    }

    /// Decodes as much as fits, and says how many bytes it read and wrote.
    pub(super) fn inflate(
        &mut self,
        input: &[u8],
        output: &mut [u8],
    ) -> io::Result<(usize, usize)> {
        self.run(input, output, zlib::Z_NO_FLUSH)
    }

    /// The same, but it stops at the end of a block.
    pub(super) fn inflate_block(
        &mut self,
        input: &[u8],
        output: &mut [u8],
    ) -> io::Result<(usize, usize, Option<Boundary>)> {
        let (read, written) = self.run(input, output, zlib::Z_BLOCK)?;
        let state = u64::from(self.0.data_type.cast_unsigned());
        Ok((
            read,
            written,
            (state & 128 != 0)
                .then_some(Boundary { spare_bits: state & 63, is_last: state & 64 != 0 }),
        ))
    }

    fn run(&mut self, input: &[u8], output: &mut [u8], stop: i32) -> io::Result<(usize, usize)> {
        let length = |buffer: &[u8]| u32::try_from(buffer.len()).expect("our buffers are small");
        (self.0.next_in, self.0.avail_in) = (input.as_ptr(), length(input));
        (self.0.avail_out, self.0.next_out) = (length(output), output.as_mut_ptr());
        // SAFETY: the stream is initialised, and both buffers outlive the call.
        match unsafe { zlib::inflate(&raw mut *self.0, stop) } {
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
