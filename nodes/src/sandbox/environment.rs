//! The environment of a sandboxed program.

use std::env;
use std::ffi::{OsStr, OsString};

use super::Policy;
use super::layout::Layout;

const PASSED: &[&str] = &[
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "PATH",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "TZ",
    "VIRTUAL_ENV",
];
const FOR_NETWORK: &[&str] = &[
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
/// `HOME` is the private folder, so toolchains are told where they are: (variable, its default in the home folder).
const HOMES: &[(&str, &str)] = &[
    ("ASDF_DATA_DIR", ".asdf"),
    ("CARGO_HOME", ".cargo"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("PYENV_ROOT", ".pyenv"),
    #[cfg(not(target_os = "macos"))]
    ("PYTHONUSERBASE", ".local"),
    ("RUSTUP_HOME", ".rustup"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

pub(super) fn has_login(proxy: &OsStr) -> bool {
    proxy.as_encoded_bytes().contains(&b'@')
}

pub(super) fn variables(policy: &Policy, layout: &Layout) -> Vec<(&'static str, OsString)> {
    let inherited = |name: &&'static str| Some((*name, env::var_os(name)?));
    let network =
        FOR_NETWORK.iter().filter(|_| policy.network).filter_map(inherited).filter(|(_, value)| !has_login(value));
    let homes = HOMES.iter().filter_map(|(name, default)| {
        let found = || Some(layout.home.as_ref()?.join(default)).filter(|path| path.exists());
        inherited(name).or_else(|| Some((*name, found()?.into())))
    });
    let private = ["HOME", "TMPDIR"].map(|name| (name, layout.temp.clone().into()));
    PASSED.iter().filter_map(inherited).chain(network).chain(homes).chain(private).collect()
}
