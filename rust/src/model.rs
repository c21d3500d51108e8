//! Opening a model, and loading it for a task.

use std::ffi::CStr;
use std::mem::size_of;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use crate::ffi::{c_path, c_string, Answer, Handle};
use crate::sys::{self, Api};
use crate::{Context, Result};

/// A graph with its weights and side files. Opening one needs no runtime. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Model {
    handle: Arc<Handle<sys::ortune_model>>,
    context: Context,
}

impl Context {
    /// As [`Model::open`], with this context.
    pub fn open(&self, source: impl AsRef<Path>) -> Result<Model> {
        self.open_module(source, "")
    }

    /// Opens one graph of a folder or repository, such as `encoder` or `onnx/model_fp16`.
    pub fn open_module(&self, source: impl AsRef<Path>, module: &str) -> Result<Model> {
        let (source, module) = (c_path(source.as_ref())?, c_string(module)?);
        // SAFETY: the arguments outlive the call.
        unsafe {
            self.model(|api, out| {
                (api.ortune_model_open)(self.raw(), source.as_ptr(), module.as_ptr(), out)
            })
        }
    }

    /// Copies a graph from memory.
    pub fn open_bytes(&self, graph: &[u8]) -> Result<Model> {
        // SAFETY: the arguments outlive the call.
        unsafe {
            self.model(|api, out| {
                (api.ortune_model_from_bytes)(self.raw(), graph.as_ptr().cast(), graph.len(), out)
            })
        }
    }

    /// # Safety
    /// On success, `make` writes a new model.
    unsafe fn model(
        &self,
        make: impl FnOnce(&Api, *mut *mut sys::ortune_model) -> sys::ortune_status,
    ) -> Result<Model> {
        // SAFETY: the caller's promise.
        let handle = unsafe { Handle::new(|api| api.ortune_model_free, make) }?;
        Ok(Model { handle: Arc::new(handle), context: self.clone() })
    }
}

impl Model {
    /// `source` is an `.onnx` file, a folder, a bundle or `hf:owner/name`. It gets a new
    /// [`Context`] of its own.
    pub fn open(source: &str) -> Result<Self> {
        Context::new()?.open(source)
    }

    /// The context that it was opened with.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The JSON of `ortune inspect`.
    pub fn inspect(&self) -> Result<String> {
        // SAFETY: the handle is alive.
        unsafe { Answer::new(|api, out| (api.ortune_model_inspect)(self.raw(), out)) }
            .map(|answer| answer.text())
    }

    pub(crate) fn raw(&self) -> *const sys::ortune_model {
        self.handle.raw()
    }
}

/// Every option has a name in `more`, so the other members stay unset.
pub fn load_options(more: &CStr) -> sys::ortune_load_options {
    sys::ortune_load_options {
        size: size_of::<sys::ortune_load_options>(),
        more: more.as_ptr(),
        runtime: ptr::null(),
        providers: ptr::null(),
        provider_count: 0,
        plan: ptr::null(),
        accuracy: ptr::null(),
        goal: ptr::null(),
        threads: 0,
    }
}

/// Defines the type of a loaded model, and the method of [`Model`] that makes it.
macro_rules! task {
    (
        $(#[$doc:meta])*
        $name:ident, $method:ident: $raw:ident, $new:ident, $describe:ident, $free:ident
    ) => {
        $(#[$doc])*
        ///
        /// Cheap to clone, and threads may share it.
        #[derive(Clone, Debug)]
        pub struct $name {
            handle: std::sync::Arc<$crate::ffi::Handle<$crate::sys::$raw>>,
            context: $crate::Context,
        }

        impl $crate::Model {
            #[doc = concat!("Loads it as [`", stringify!($name), "`],")]
            /// with [`Options`](crate::Options) or `""`.
            pub fn $method(&self, options: impl AsRef<str>) -> $crate::Result<$name> {
                let more = $crate::ffi::c_string(options.as_ref())?;
                let options = $crate::model::load_options(&more);
                // SAFETY: the arguments outlive the call.
                let handle = unsafe {
                    $crate::ffi::Handle::new(
                        |api| api.$free,
                        |api, out| (api.$new)(self.raw(), &options, out),
                    )
                }?;
                Ok($name { handle: handle.into(), context: self.context().clone() })
            }
        }

        impl $name {
            /// The context of its model.
            pub fn context(&self) -> &$crate::Context {
                &self.context
            }

            /// Its runtime, providers, settings, plan and fingerprint, as JSON.
            pub fn describe(&self) -> $crate::Result<String> {
                // SAFETY: the handle is alive.
                unsafe { $crate::ffi::Answer::new(|api, out| (api.$describe)(self.raw(), out)) }
                    .map(|answer| answer.text())
            }

            /// A hash of everything that affects its results beyond the `exact` tolerance.
            pub fn fingerprint(&self) -> $crate::Result<String> {
                Ok($crate::json::Json::parse(&self.describe()?)?["fingerprint"].text())
            }

            pub(crate) fn raw(&self) -> *const $crate::sys::$raw {
                self.handle.raw()
            }
        }
    };
}

pub(crate) use task;
