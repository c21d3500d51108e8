//! Finds or builds the library, and records its path in `ORTUNE_LIBRARY`.
//!
//! Nothing is linked, because Cargo cannot pass an rpath on to the programs that depend on a crate.

#[path = "src/layout.rs"]
mod layout;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use layout::library_under;

const HINT: &str = "hint: set ORTUNE_DIR to an unpacked ortune archive or an install prefix";

fn watch(path: &Path) {
    println!("cargo:rerun-if-changed={}", path.display());
}

/// The library in the folder that a command prints.
fn ask(program: &str, arguments: &[&str]) -> Option<PathBuf> {
    let output = Command::new(program).args(arguments).output().ok()?;
    let folder = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| library_under(Path::new(folder.trim())))?
}

/// The search is repeated if the library goes away.
fn watched(library: PathBuf) -> Option<PathBuf> {
    watch(&library);
    Some(library)
}

fn installed() -> Option<PathBuf> {
    let package =
        "import importlib.util as u; print(*u.find_spec('ortune').submodule_search_locations)";
    ask("pkg-config", &["--variable=libdir", "ortune"]).or_else(|| ask("python3", &["-c", package]))
}

/// Cargo shows what CMake prints only if the build fails.
fn run(cmake: &mut Command) -> Result<(), String> {
    let cause = match cmake.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(_) => "CMake failed, as shown above".to_owned(),
        Err(error) => format!("cannot run `cmake`: {error}"),
    };
    Err(format!(
        "ortune is not installed, and its source cannot be built\n  cause: {cause}\n\
         {HINT}, or install the packages that the source needs with its `./dev setup`"
    ))
}

fn compile(source: &Path) -> Result<PathBuf, String> {
    for part in ["CMakeLists.txt", "cmake", "include", "src"] {
        watch(&source.join(part));
    }
    let folder = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("build");
    let mut configure = Command::new("cmake");
    // `./dev setup` installs Ninja, and not Make.
    if Command::new("ninja").arg("--version").output().is_ok() {
        configure.env("CMAKE_GENERATOR", "Ninja");
    }
    configure.arg("-S").arg(source).arg("-B").arg(&folder);
    run(configure.args([
        "-DCMAKE_BUILD_TYPE=Release",
        "-DORTUNE_BUILD_TESTS=OFF",
        "-DORTUNE_OPTIMIZE_BY_LAYER=ON",
    ]))?;
    let jobs = env::var("NUM_JOBS").expect("Cargo sets it");
    let mut build = Command::new("cmake");
    build.arg("--build").arg(&folder);
    run(build.args(["--target", "ortune", "--parallel", &jobs]))?;
    library_under(&folder).ok_or(format!("CMake made no library in {folder:?}\n{HINT}"))
}

/// `None` leaves the search to the running program.
fn library() -> Result<Option<PathBuf>, String> {
    if let Some(folder) = env::var_os("ORTUNE_DIR").filter(|folder| !folder.is_empty()) {
        if folder == "none" {
            return Ok(None);
        }
        // A build script runs in the crate's folder, and not where Cargo was started.
        if Path::new(&folder).is_relative() {
            return Err(format!(
                "ORTUNE_DIR is {folder:?}, which is relative\nhint: give an absolute path"
            ));
        }
        return library_under(Path::new(&folder))
            .map(watched)
            .ok_or(format!("ORTUNE_DIR is {folder:?}, which has no ortune library\n{HINT}"));
    }
    if env::var_os("TARGET") != env::var_os("HOST") {
        return Ok(None);
    }
    let source = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets it")).join("..");
    if let Some(found) = installed().or_else(|| library_under(&source.join("build"))) {
        return Ok(watched(found));
    }
    if !source.join("include/ortune/ortune.h").is_file() {
        return Err(format!(
            "ortune is not installed, and its C++ source is not beside this crate\n{HINT}"
        ));
    }
    compile(&source).map(Some)
}

fn main() -> ExitCode {
    for name in ["ORTUNE_DIR", "PKG_CONFIG_PATH", "VIRTUAL_ENV"] {
        println!("cargo:rerun-if-env-changed={name}");
    }
    match library() {
        Ok(found) => {
            println!("cargo:rustc-env=ORTUNE_LIBRARY={}", found.unwrap_or_default().display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
