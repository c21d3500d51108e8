//! Where an installation keeps the library. The build script uses this too.

use std::path::{Path, PathBuf};

/// The name that the system's loader knows, then the name in a wheel.
pub const NAMES: [&str; 2] = if cfg!(target_os = "macos") {
    ["libortune.0.dylib", "libortune.dylib"]
} else {
    ["libortune.so.0", "libortune.so"]
};

/// `folder` is an install prefix, a build tree, a Python package, or the library's own folder.
pub fn library_under(folder: &Path) -> Option<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    ["lib", "lib64", &multiarch, ""]
        .iter()
        .flat_map(|part| NAMES.map(|name| folder.join(part).join(name)))
        .find(|path| path.is_file())
}
