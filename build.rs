//! Has a release build linked so that it starts sooner and maps less, where this system's linker and loader can do that.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=start.ld");
    if variable("PROFILE") != "release" || !is_for_this_linux() {
        return;
    }
    // Unpacked, the relocations are 3 MB that each start reads. Packed, they need glibc 2.36.
    let pack = "-Wl,-z,pack-relative-relocs".to_owned();
    let order = format!("-T{}/start.ld", variable("CARGO_MANIFEST_DIR"));
    for flag in [pack, order].iter().filter(|flag| runs_when_linked_with(flag)) {
        println!("cargo::rustc-link-arg-bins={flag}");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whoever chooses the linker may be building for an older system.
fn is_for_this_linux() -> bool {
    let target = variable("TARGET");
    target.ends_with("-linux-gnu") && target == variable("HOST") && variable("RUSTC_LINKER").is_empty()
}

fn runs_when_linked_with(flag: &str) -> bool {
    let folder = variable("OUT_DIR");
    let succeeds = |command: &mut Command| command.current_dir(&folder).output().is_ok_and(|it| it.status.success());
    let mut compiler = Command::new(variable("RUSTC"));
    compiler.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    fs::write(Path::new(&folder).join("probe.rs"), "fn main() {}").is_ok()
        && succeeds(compiler.arg(format!("-Clink-arg={flag}")).arg("probe.rs"))
        && succeeds(&mut Command::new(Path::new(&folder).join("probe")))
}
