//! The seccomp filters, for what Landlock does not confine on every kernel.

use rustix::process::Resource;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, each call has a second number with this bit set.
const X32: i64 = 0x4000_0000;
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn filters(network: bool, unix_is_confined: bool) -> Result<Vec<BpfProgram>, BackendError> {
    let internet = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().filter(|_| network);
    let families = internet.chain(unix_is_confined.then_some(libc::AF_UNIX));
    let others = families.map(|family| argument(0, Ne, family)).collect::<Result<Vec<_>, _>>()?;
    // A call with no rules always matches.
    let sockets = if others.is_empty() { Vec::new() } else { vec![SeccompRule::new(others)?] };
    let mut refused = vec![(libc::SYS_socket, sockets)];
    if !unix_is_confined {
        // One of a pair of datagram sockets can send to any other socket.
        let of_type =
            |kind| SeccompRule::new(vec![argument(0, Eq, libc::AF_UNIX)?, argument(1, MaskedEq(SOCKET_TYPE), kind)?]);
        refused.push((libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]));
    }
    // io_uring makes sockets without a call, and the kernel's keyring holds secrets.
    let always = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    refused.extend(always.map(|call| (call, Vec::new())));
    // Setting the limit that tags a process succeeds and does nothing.
    let of_tag = |position| argument(position, Eq, Resource::Locks as i32);
    let is_setting = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
    let ignored = [
        (libc::SYS_setrlimit, vec![SeccompRule::new(vec![of_tag(0)?])?]),
        (libc::SYS_prlimit64, vec![SeccompRule::new(vec![of_tag(1)?, is_setting])?]),
    ];
    Ok(vec![filter(refused, libc::EACCES)?, filter(ignored.into(), 0)?])
}

fn argument(position: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(position, SeccompCmpArgLen::Dword, test, value.unsigned_abs().into())
}

fn filter(calls: Vec<(i64, Vec<SeccompRule>)>, errno: i32) -> Result<BpfProgram, BackendError> {
    let calls = calls.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]).collect();
    let on_match = SeccompAction::Errno(errno.unsigned_abs());
    SeccompFilter::new(calls, SeccompAction::Allow, on_match, std::env::consts::ARCH.try_into()?)?.try_into()
}
