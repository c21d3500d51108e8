//! What every call across the C boundary shares: statuses, handles, texts and callbacks.

use std::cell::Cell;
use std::ffi::{c_char, CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::path::Path;
use std::{fmt, mem, ptr, slice, thread};

use crate::json::Json;
use crate::library::api;
use crate::sys::{self, Api};
use crate::{Error, Result};

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs Rust code that the library has called. A panic ends here, after the hook has reported it.
pub fn callback(work: impl FnOnce()) {
    let outer = IN_CALLBACK.replace(true);
    // Dropping the payload could panic again.
    mem::forget(catch_unwind(AssertUnwindSafe(work)));
    IN_CALLBACK.set(outer);
}

/// Makes a call that returns a status.
pub fn check(call: impl FnOnce(&Api) -> sys::ortune_status) -> Result<()> {
    if IN_CALLBACK.get() {
        return Err(Error::argument(
            "cannot call ortune from one of its callbacks",
            "the call would wait for the callback to end",
            "send the work to another thread",
        ));
    }
    let api = api()?;
    match call(api) {
        0 => Ok(()),
        // SAFETY: the error is this thread's own, until its next failure.
        _ => Err(unsafe { Error::from_raw((api.ortune_last_error)()) }),
    }
}

/// Owns a handle of the library.
pub struct Handle<T: 'static> {
    raw: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

// SAFETY: handles may be used from several threads at once, and freed on any.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// On success, `make` writes a new handle, of the kind that `free` takes.
    pub unsafe fn new(
        free: impl FnOnce(&Api) -> unsafe extern "C" fn(*mut T),
        make: impl FnOnce(&Api, *mut *mut T) -> sys::ortune_status,
    ) -> Result<Self> {
        let (mut raw, free) = (ptr::null_mut(), free(api()?));
        check(|api| make(api, &mut raw))?;
        Ok(Self { raw, free })
    }

    pub fn raw(&self) -> *const T {
        self.raw
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        let (address, free) = (self.raw as usize, self.free);
        // SAFETY: the handle is owned, and this is its last use.
        let work = move || unsafe { free(address as *mut T) };
        if IN_CALLBACK.get() {
            // Freeing joins the library's threads, and this may be one. With no thread, it leaks.
            drop(thread::Builder::new().spawn(work));
        } else {
            work();
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Pointer::fmt(&self.raw, f)
    }
}

/// Owns an `ortune_result`. Unlike a [`Handle`], it can be freed inside a callback.
pub struct Answer(*mut sys::ortune_result, &'static Api);

// SAFETY: a result never changes, and may be freed on any thread.
unsafe impl Send for Answer {}
// SAFETY: as above.
unsafe impl Sync for Answer {}

impl Answer {
    /// # Safety
    /// On success, `make` writes a new result.
    pub unsafe fn new(
        make: impl FnOnce(&Api, *mut *mut sys::ortune_result) -> sys::ortune_status,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        check(|api| make(api, &mut raw))?;
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(raw) }
    }

    /// # Safety
    /// `raw` is a result that nothing else frees.
    pub unsafe fn from_raw(raw: *mut sys::ortune_result) -> Result<Self> {
        Ok(Self(raw, api()?))
    }

    pub fn text(&self) -> String {
        // SAFETY: the document lives as long as the result.
        unsafe { copied((self.1.ortune_result_json)(self.0)) }
    }

    pub fn json(&self) -> Result<Json> {
        Json::parse(&self.text())
    }

    pub fn tensors(&self) -> &[sys::ortune_tensor] {
        let mut count = 0;
        // SAFETY: the tensors live as long as the result.
        unsafe { items((self.1.ortune_result_tensors)(self.0, &mut count), count) }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: the result is owned, and this is its last use.
        unsafe { (self.1.ortune_result_free)(self.0) }
    }
}

/// # Safety
/// As for [`slice::from_raw_parts`], but `first` may be anything if `count` is 0.
pub unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(first, count) }
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn copied(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|error| {
        Error::argument(
            "cannot pass a text to ortune",
            error.to_string(),
            "leave out the zero byte",
        )
    })
}

pub fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

/// The view is valid for as long as `text` is.
pub fn text_view(text: &str) -> sys::ortune_text {
    sys::ortune_text { data: text.as_ptr().cast(), size: text.len() }
}

pub fn text_views<T: AsRef<str>>(texts: &[T]) -> Vec<sys::ortune_text> {
    texts.iter().map(|text| text_view(text.as_ref())).collect()
}
