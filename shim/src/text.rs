//! C strings and environments, read without libc's replaceable functions.

use core::marker::PhantomData;

unsafe extern "C" {
    static mut environ: usize;
    static mut program_invocation_name: usize;
}

/// The bytes of a C string, without its NUL.
#[derive(Clone)]
pub(crate) struct CText<'a>(*const u8, PhantomData<&'a u8>);

impl<'a> CText<'a> {
    pub(crate) const EMPTY: Self = Self(core::ptr::null(), PhantomData);

    /// # Safety
    /// `address` is 0, or that of a C string which outlives the result.
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address as *const u8, PhantomData)
    }

    pub(crate) fn address(&self) -> usize {
        self.0 as usize
    }

    /// Its bytes, or the first `limit` of them, after which it need have no NUL.
    pub(crate) fn bytes(self, limit: usize) -> &'a [u8] {
        const LOW: u64 = u64::from_le_bytes([0x01; 8]);
        if self.0.is_null() {
            return &[];
        }
        let mut length = 0;
        // SAFETY: we read no further than the NUL, or than the aligned word that holds it, which
        // is in the same page. Volatile keeps the loop from becoming `strlen`.
        unsafe {
            while length < limit {
                let next = self.0.add(length);
                if next.addr().is_multiple_of(8) && limit - length >= 8 {
                    let word = (next.addr() as *const u64).read_volatile();
                    if word.wrapping_sub(LOW) & !word & LOW << 7 == 0 {
                        length += 8;
                        continue;
                    }
                }
                if next.read_volatile() == 0 {
                    break;
                }
                length += 1;
            }
            core::slice::from_raw_parts(self.0, length)
        }
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.after(text).is_some_and(|mut rest| rest.next().is_none())
    }

    pub(crate) fn after(mut self, prefix: &str) -> Option<Self> {
        prefix.bytes().all(|byte| self.next() == Some(byte)).then_some(self)
    }

    /// The value, if this is `name=value`.
    pub(crate) fn value_of(self, name: &str) -> Option<Self> {
        self.after(name)?.after("=")
    }
}

impl Iterator for CText<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: we never step past the NUL. Volatile keeps the loop from becoming `strlen`.
        let byte = unsafe { self.0.read_volatile() };
        // With a branch, the next byte can be fetched before this one has arrived.
        if byte == 0 {
            return None;
        }
        self.0 = self.0.wrapping_add(1);
        Some(byte)
    }
}

/// The entries of an environment.
#[derive(Clone)]
pub(crate) struct Variables<'a>(*const usize, PhantomData<CText<'a>>);

impl<'a> Variables<'a> {
    pub(crate) const NONE: Self = Self(core::ptr::null(), PhantomData);

    /// # Safety
    /// `address` is 0, or that of an `envp` array which outlives the result.
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address as *const usize, PhantomData)
    }

    /// The process's own. There are none until libc has started.
    ///
    /// # Safety
    /// As for `getenv`: the result is not used once the program may have changed its environment.
    pub(crate) unsafe fn current() -> Self {
        // SAFETY: libc keeps `environ` null or valid.
        unsafe { Self::at(environ) }
    }

    /// # Safety
    /// `address` is that of an `envp` array which is never freed.
    pub(crate) unsafe fn set_current(address: usize) {
        // SAFETY: POSIX lets a program assign `environ`.
        unsafe { environ = address };
    }

    pub(crate) fn value_of(mut self, name: &str) -> Option<CText<'a>> {
        self.find_map(|entry| entry.value_of(name))
    }
}

impl<'a> Iterator for Variables<'a> {
    type Item = CText<'a>;

    fn next(&mut self) -> Option<CText<'a>> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: we never step past the null entry that ends the array.
        let entry = unsafe { self.0.read() };
        if entry == 0 {
            return None;
        }
        self.0 = self.0.wrapping_add(1);
        // SAFETY: each entry is a C string.
        Some(unsafe { CText::at(entry) })
    }
}

/// # Safety
/// The result is not kept: a program may set another name, and free this one.
pub(crate) unsafe fn invocation_name<'a>() -> CText<'a> {
    // SAFETY: libc keeps it pointing at `argv[0]` or an empty string.
    unsafe { CText::at(program_invocation_name) }
}
