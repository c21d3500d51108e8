use std::fmt;

use crate::ffi::copied;
use crate::sys;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, why, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The status of the C API. [`Error::kind`] names it.
    pub status: i32,
    /// What failed.
    pub message: String,
    /// Why.
    pub cause: String,
    /// What to do about it.
    pub hint: String,
}

macro_rules! error_kinds {
    ($($name:ident = $status:literal,)*) => {
        /// The error codes that the command line prints with `--json`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum ErrorKind {
            $($name = $status,)*
            /// A code of a later release.
            Other = -1,
        }

        impl Error {
            /// The status by name.
            pub fn kind(&self) -> ErrorKind {
                match self.status {
                    $($status => ErrorKind::$name,)*
                    _ => ErrorKind::Other,
                }
            }
        }
    };
}

error_kinds! {
    InvalidArgument = 1,
    NotFound = 2,
    InvalidModel = 3,
    InvalidInput = 4,
    InvalidPlan = 5,
    InvalidLock = 6,
    InvalidConfig = 7,
    Unsupported = 8,
    Network = 9,
    Integrity = 10,
    Io = 11,
    Runtime = 12,
    Provider = 13,
    Crashed = 14,
    Timeout = 15,
    Cancelled = 16,
    OverLimit = 17,
    Internal = 18,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        message: impl Into<String>,
        cause: impl Into<String>,
        hint: &str,
    ) -> Self {
        Self {
            status: kind as i32,
            message: message.into(),
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub(crate) fn argument(
        message: impl Into<String>,
        cause: impl Into<String>,
        hint: &str,
    ) -> Self {
        Self::new(ErrorKind::InvalidArgument, message, cause, hint)
    }

    /// # Safety
    /// `error` is the library's, and still valid.
    pub(crate) unsafe fn from_raw(error: *const sys::ortune_error) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                status: (*error).status,
                message: copied((*error).message),
                cause: copied((*error).cause),
                hint: copied((*error).hint),
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n  cause: {}\nhint: {}", self.message, self.cause, self.hint)
    }
}

impl std::error::Error for Error {}
