//! Loads the library on first use. It is never unloaded.

use std::env;
use std::ffi::{c_char, c_int, c_void, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::ffi::{c_path, copied};
use crate::layout::{library_under, NAMES};
use crate::sys::Api;
use crate::{Error, ErrorKind, Result};

extern "C" {
    fn dlopen(file: *const c_char, mode: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *mut c_char;
}

/// `RTLD_NOW | RTLD_LOCAL`
const MODE: c_int = if cfg!(target_os = "macos") { 6 } else { 2 };
/// What the build script found; empty if it did not look.
const BUILT_WITH: &str = env!("ORTUNE_LIBRARY");
const HINT: &str = "copy the `lib` folder of an ortune archive beside the program, or set \
                    ORTUNE_DIR to the unpacked archive";

fn beside_program() -> Option<PathBuf> {
    let program = env::current_exe().ok()?.canonicalize().ok()?;
    let folder = program.parent()?;
    // The parent of any other folder need not be the program's own: it may be /tmp.
    let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
    library_under(folder).or_else(|| library_under(prefix?))
}

fn in_named_folder(folder: OsString) -> Result<PathBuf> {
    // The library finds its worker by its own path, perhaps after the working folder has changed.
    let absolute = Path::new(&folder).canonicalize().ok();
    absolute.and_then(|folder| library_under(&folder)).ok_or_else(|| {
        Error::new(
            ErrorKind::NotFound,
            "cannot find the ortune library",
            format!("ORTUNE_DIR is {folder:?}, which does not have it"),
            "set it to an unpacked ortune archive or an install prefix, or unset it",
        )
    })
}

fn load() -> Result<Api> {
    let found = match env::var_os("ORTUNE_DIR") {
        Some(folder) if !folder.is_empty() && folder != "none" => Some(in_named_folder(folder)?),
        _ => beside_program().or_else(|| Some(PathBuf::from(BUILT_WITH)).filter(|p| p.is_file())),
    };
    let path = found.unwrap_or_else(|| NAMES[0].into());
    let file = c_path(&path)?;
    // SAFETY: `file` is a C string.
    let library = unsafe { dlopen(file.as_ptr(), MODE) };
    if library.is_null() {
        // SAFETY: a failure of dlopen() leaves this thread a message.
        let cause = unsafe { copied(dlerror()) };
        let message = "cannot load the ortune library";
        return Err(Error::new(ErrorKind::NotFound, message, cause, HINT));
    }
    // SAFETY: it is an ortune library, which stays loaded, and the names are C strings.
    unsafe { Api::resolve(|name| dlsym(library, name.as_ptr().cast())) }.map_err(|name| {
        Error::new(
            ErrorKind::Unsupported,
            "the ortune library is older than this program",
            format!("{path:?} lacks `{name}`"),
            "upgrade it, or set ORTUNE_DIR to a newer one",
        )
    })
}

pub fn api() -> Result<&'static Api> {
    static LOADED: OnceLock<Result<Api>> = OnceLock::new();
    LOADED.get_or_init(load).as_ref().map_err(Error::clone)
}

/// The version of the library. Call it at the start to learn early whether the library loads.
pub fn version() -> Result<String> {
    // SAFETY: it returns a literal.
    Ok(unsafe { copied((api()?.ortune_version)()) })
}
