//! Landlock with no mount namespace, as in a container. The end-to-end tests get whichever the system allows.

use std::fs;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use wf_dsl::object;
use wf_engine::Call;

use super::confined;
use crate::sandbox::Policy;
use crate::sandbox::layout::Layout;
use crate::settings::Settings;

#[test]
fn landlock_alone_hides_keys_and_confines_writes() {
    let root = tempfile::tempdir().unwrap();
    let [work, temp] = ["work", "temp"].map(|name| root.path().canonicalize().unwrap().join(name));
    for folder in [&work.join("data"), &work.join("deep/er"), &temp] {
        fs::create_dir_all(folder).unwrap();
    }
    for (name, text) in [(".env", "hush"), ("deep/er/a.pem", "hush"), ("../outside", "hush"), ("notes", "plain\n")] {
        fs::write(work.join(name), text).unwrap();
    }
    let policy = Policy::of(&object! {"writes": true}, &Call::alone(&work).setting, &Settings::default());
    let run = |script: &str| {
        let mut layout = Layout::of(&policy, work.clone(), &temp).unwrap();
        let mut command = confined("/bin/sh", &policy, &mut layout, false).unwrap();
        let output = command.args(["-c", script]).current_dir(&work).output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), layout.marks.hold())
    };

    let first =
        "cat notes .env deep/er/a.pem ../outside; echo x > ../made; echo new > new; echo in > data/f; cat data/f
        mv .env moved; mv .env data/moved; ln .env linked; ln .env data/linked; cat moved linked data/*ed; : > .env";
    assert_eq!(run(first), ("plain\nin\n".to_owned(), false));
    assert_eq!(run("cat new moved linked data/*ed"), ("new\n".to_owned(), true));
    assert!(!work.join("../made").exists());
    assert_eq!(fs::read_to_string(work.join(".env")).unwrap(), "hush");
}

#[test]
fn a_kernel_without_landlock_is_refused_with_the_ways_out() {
    let work = tempfile::tempdir().unwrap();
    // A filter binds only its own thread, to which the kernel then looks like an old one.
    let on_an_old_kernel = move || {
        let missing = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
        let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, missing, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        let policy = Policy::of(&object! {}, &Call::alone(work.path()).setting, &Settings::default());
        let mut layout = Layout::of(&policy, work.path().to_owned(), work.path()).unwrap();
        [true, false].map(|can_mount| confined("/bin/sh", &policy, &mut layout, can_mount).unwrap_err().to_string())
    };
    for message in std::thread::spawn(on_an_old_kernel).join().unwrap() {
        assert!(message.starts_with("no sandbox can be had") && message.contains("`sandbox: false`"), "{message}");
    }
}
