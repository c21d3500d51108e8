use std::process::Command;

fn main() {
    let output = Command::new("pkg-config")
        .args(["--variable=libdir", "ortune"])
        .output()
        .expect("pkg-config is not installed");
    assert!(
        output.status.success(),
        "install ortune, and put its ortune.pc on PKG_CONFIG_PATH"
    );
    let folder = String::from_utf8_lossy(&output.stdout);
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    println!("cargo:rustc-link-search=native={}", folder.trim());
    println!("cargo:rustc-link-lib=ortune");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", folder.trim());
}
