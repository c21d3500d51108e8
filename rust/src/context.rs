//! The store, messages, progress and cancellation.

use std::ffi::{c_char, c_void};
use std::mem::{size_of, ManuallyDrop};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{fmt, ptr};

use crate::ffi::{c_path, c_string, callback, copied, Answer, Handle};
use crate::library::api;
use crate::{sys, Model, Result};

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
}

/// How far a long operation has come.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The operation, such as `tuning`.
    pub label: String,
    /// `bytes`, `items` or `milliseconds`.
    pub unit: String,
    /// In `unit`.
    pub done: u64,
    /// In `unit`, if it is known.
    pub total: Option<u64>,
    /// Whether this is the last report. An operation that fails has none.
    pub finished: bool,
    /// The stage of the work. This and the next two may be empty.
    pub phase: String,
    /// What is being worked on, such as a candidate's name.
    pub current: String,
    /// The best result so far.
    pub best: String,
}

type OnLog = Box<dyn FnMut(LogLevel, &str) + Send>;
type OnProgress = Box<dyn FnMut(&Context, &Progress) + Send>;

/// A callback that panics poisons its mutex, and is not called again.
#[derive(Default)]
struct Shared {
    handle: OnceLock<Handle<sys::ortune_context>>,
    log: Option<Mutex<OnLog>>,
    progress: Option<Mutex<OnProgress>>,
}

/// Where models and runtimes are kept, and who hears about the work. Clones are the same context.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

/// Made by [`Context::builder`].
#[derive(Default)]
#[must_use]
pub struct ContextBuilder {
    shared: Shared,
    home: Option<PathBuf>,
    offline: bool,
    options: String,
}

impl ContextBuilder {
    /// The store. Default: as for the command line.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// Forbids all downloads.
    pub fn offline(mut self) -> Self {
        self.offline = true;
        self
    }

    /// Further [`Options`](crate::Options), such as `cache_limit`.
    pub fn options(mut self, options: impl AsRef<str>) -> Self {
        self.options = options.as_ref().into();
        self
    }

    /// Gets every message, on any thread. With none, warnings go to standard error.
    pub fn on_log(mut self, log: impl FnMut(LogLevel, &str) + Send + 'static) -> Self {
        self.shared.log = Some(Mutex::new(Box::new(log)));
        self
    }

    /// Gets every report, on any thread, with the context so that it can [`Context::cancel`].
    pub fn on_progress(
        mut self,
        progress: impl FnMut(&Context, &Progress) + Send + 'static,
    ) -> Self {
        self.shared.progress = Some(Mutex::new(Box::new(progress)));
        self
    }

    /// Loads the library, if this is its first use.
    pub fn build(self) -> Result<Context> {
        let more = c_string(self.options)?;
        let home = self.home.as_deref().map(c_path).transpose()?;
        let shared = Arc::new(self.shared);
        let options = sys::ortune_context_options {
            size: size_of::<sys::ortune_context_options>(),
            more: more.as_ptr(),
            home: home.as_ref().map_or(ptr::null(), |home| home.as_ptr()),
            log: shared.log.is_some().then_some(on_log),
            progress: shared.progress.is_some().then_some(on_progress),
            // The library does not say when it has dropped its last copy of a context, so this
            // weak reference is never given back. The closures themselves are dropped on time.
            user: if shared.log.is_some() || shared.progress.is_some() {
                Arc::downgrade(&shared).into_raw().cast_mut().cast()
            } else {
                ptr::null_mut()
            },
            offline: self.offline.into(),
        };
        // SAFETY: the texts outlive the call, and `user` stays valid for good.
        let handle = unsafe {
            Handle::new(
                |api| api.ortune_context_free,
                |api, out| (api.ortune_context_new)(&options, out),
            )
        }?;
        shared.handle.get_or_init(|| handle);
        Ok(Context(shared))
    }
}

/// # Safety
/// `user` is the weak reference of [`ContextBuilder::build`].
unsafe fn context_of(user: *mut c_void) -> Option<Context> {
    // SAFETY: the caller's promise. The reference is only borrowed.
    let weak = ManuallyDrop::new(unsafe { Weak::from_raw(user.cast::<Shared>()) });
    weak.upgrade().map(Context)
}

unsafe extern "C" fn on_log(user: *mut c_void, level: i32, message: *const c_char) {
    callback(|| {
        // SAFETY: the library passes `user` back, with a C string.
        let (Some(context), message) = (unsafe { (context_of(user), copied(message)) }) else {
            return;
        };
        let level = match level {
            0 => LogLevel::Debug,
            1 => LogLevel::Info,
            _ => LogLevel::Warning,
        };
        if let Some(Ok(mut log)) = context.0.log.as_ref().map(Mutex::lock) {
            log(level, &message);
        };
    });
}

unsafe extern "C" fn on_progress(user: *mut c_void, step: *const sys::ortune_progress) {
    callback(|| {
        // SAFETY: the library passes `user` back, with a report that lasts for this call.
        let (Some(context), step) = (unsafe { (context_of(user), &*step) }) else {
            return;
        };
        // SAFETY: they are C strings.
        let [label, unit, phase, current, best] =
            [step.label, step.unit, step.phase, step.current, step.best]
                .map(|text| unsafe { copied(text) });
        let step = Progress {
            label,
            unit,
            done: step.done,
            total: (step.total > 0).then_some(step.total),
            finished: step.finished != 0,
            phase,
            current,
            best,
        };
        if let Some(Ok(mut progress)) = context.0.progress.as_ref().map(Mutex::lock) {
            progress(&context, &step);
        };
    });
}

impl Context {
    /// With the store and the settings that the command line would use.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// For another store, or for callbacks.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    pub(crate) fn raw(&self) -> *const sys::ortune_context {
        self.0.handle.get().map_or(ptr::null(), Handle::raw)
    }

    /// Makes the work of everything that was made with this context end with
    /// [`Cancelled`](crate::ErrorKind::Cancelled), until [`Context::resume`].
    pub fn cancel(&self) {
        if let Ok(api) = api() {
            // SAFETY: the handle is alive.
            unsafe { (api.ortune_context_cancel)(self.raw()) }
        }
    }

    /// Lets work run again. Call it after the cancelled work has returned.
    pub fn resume(&self) {
        if let Ok(api) = api() {
            // SAFETY: the handle is alive.
            unsafe { (api.ortune_context_resume)(self.raw()) }
        }
    }

    /// The JSON of `ortune doctor`: which providers work here, for `model` if there is one.
    pub fn doctor(&self, model: Option<&Model>, options: impl AsRef<str>) -> Result<String> {
        let (model, more) = (model.map_or(ptr::null(), Model::raw), c_string(options.as_ref())?);
        // SAFETY: the arguments outlive the call.
        unsafe {
            Answer::new(|api, out| (api.ortune_doctor)(self.raw(), model, more.as_ptr(), out))
        }
        .map(|answer| answer.text())
    }

    /// `spec` is `FLAVOUR[@VERSION]`, `auto`, or empty for the default. Returns a JSON report.
    pub fn install_runtime(&self, spec: &str, options: impl AsRef<str>) -> Result<String> {
        let (spec, more) = (c_string(spec)?, c_string(options.as_ref())?);
        // SAFETY: the arguments outlive the call.
        unsafe {
            Answer::new(|api, out| {
                (api.ortune_install_runtime)(self.raw(), spec.as_ptr(), more.as_ptr(), out)
            })
        }
        .map(|answer| answer.text())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Context").field(&self.raw()).finish()
    }
}
