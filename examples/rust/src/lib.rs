//! Embeddings from ortune, with no `unsafe` for the caller.

mod sys;

use std::ffi::{c_char, CStr, CString};
use std::time::Duration;
use std::{fmt, mem, ptr, slice};

#[derive(Debug)]
pub struct Error {
    pub status: i32,
    pub message: String,
    pub cause: String,
    pub hint: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}\n  cause: {}\nhint: {}",
            self.message, self.cause, self.hint
        )
    }
}

impl std::error::Error for Error {}

/// Safety: `text` ends in a zero.
unsafe fn copied(text: *const c_char) -> String {
    CStr::from_ptr(text).to_string_lossy().into_owned()
}

fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|error| Error {
        status: 1,
        message: "cannot pass a text to ortune".into(),
        cause: error.to_string(),
        hint: "leave out the zero byte".into(),
    })
}

fn borrowed<T: AsRef<str>>(texts: &[T]) -> Vec<sys::Text> {
    let view = |text: &str| sys::Text {
        data: text.as_ptr(),
        size: text.len(),
    };
    texts.iter().map(|text| view(text.as_ref())).collect()
}

fn load_options(more: &CStr) -> sys::LoadOptions {
    sys::LoadOptions {
        size: mem::size_of::<sys::LoadOptions>(),
        more: more.as_ptr(),
    }
}

struct Owned(sys::Handle, unsafe extern "C" fn(sys::Handle));

// ortune's handles may be used from several threads at once.
unsafe impl Send for Owned {}
unsafe impl Sync for Owned {}

impl Owned {
    fn new(
        free: unsafe extern "C" fn(sys::Handle),
        make: impl FnOnce(*mut sys::Handle) -> i32,
    ) -> Result<Self, Error> {
        let mut handle = ptr::null_mut();
        if make(&mut handle) == 0 {
            return Ok(Self(handle, free));
        }
        // The error is this thread's own, and none of it is ever null.
        unsafe {
            let error = &*sys::ortune_last_error();
            Err(Error {
                status: error.status,
                message: copied(error.message),
                cause: copied(error.cause),
                hint: copied(error.hint),
            })
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.1)(self.0) }
    }
}

pub struct Model(Owned);

impl Model {
    /// `source` is an `.onnx` file, a folder, a bundle or `hf:owner/name`.
    pub fn open(source: &str) -> Result<Self, Error> {
        let source = c_string(source)?;
        let context = Owned::new(sys::ortune_context_free, |out| unsafe {
            sys::ortune_context_new(ptr::null(), out)
        })?;
        Owned::new(sys::ortune_model_free, |out| unsafe {
            sys::ortune_model_open(context.0, source.as_ptr(), ptr::null(), out)
        })
        .map(Self)
    }

    /// Saves the fastest plan for texts like these, and returns the report as JSON.
    pub fn tune<T: AsRef<str>>(&self, texts: &[T], budget: Duration) -> Result<String, Error> {
        let texts = borrowed(texts);
        let inputs = sys::Inputs {
            size: mem::size_of::<sys::Inputs>(),
            texts: texts.as_ptr(),
            text_count: texts.len(),
        };
        let report = Owned::new(sys::ortune_result_free, |out| unsafe {
            sys::ortune_tune(self.0 .0, &inputs, ptr::null(), budget.as_secs_f64(), out)
        })?;
        Ok(unsafe { copied(sys::ortune_result_json(report.0)) })
    }

    /// `options` is a JSON object, such as `{"accuracy": "close"}`, or empty.
    pub fn embedder(&self, options: &str) -> Result<Embedder, Error> {
        let more = c_string(options)?;
        Owned::new(sys::ortune_embedder_free, |out| unsafe {
            sys::ortune_embedder_new(self.0 .0, &load_options(&more), out)
        })
        .map(Embedder)
    }
}

pub struct Embedder(Owned);

impl Embedder {
    pub fn embed<T: AsRef<str>>(&self, texts: &[T]) -> Result<Vectors, Error> {
        let texts = borrowed(texts);
        Owned::new(sys::ortune_result_free, |out| unsafe {
            sys::ortune_embed(self.0 .0, texts.as_ptr(), texts.len(), ptr::null(), out)
        })
        .map(Vectors)
    }
}

/// They stay in the library's memory.
pub struct Vectors(Owned);

impl Vectors {
    /// One for each text, in order.
    pub fn rows(&self) -> slice::ChunksExact<'_, f32> {
        // The result holds one tensor, float32 [texts, dimensions], for as long as `self` lives.
        unsafe {
            let tensor = &*sys::ortune_result_tensors(self.0 .0, ptr::null_mut());
            let values: &[f32] = match tensor.bytes {
                0 => &[],
                bytes => slice::from_raw_parts(tensor.data.cast(), bytes / mem::size_of::<f32>()),
            };
            values.chunks_exact((*tensor.shape.add(1) as usize).max(1))
        }
    }
}
