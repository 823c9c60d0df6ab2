//! Which addresses belong to the public internet, after IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "`{host}` is not a public host; only a host that the workflow file, `env` or `secret` gives may be a local one"
)]
pub(super) struct NotPublic {
    pub(super) host: String,
}

pub(super) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        [0 | 224.., ..] // "this network"; multicast and above
            | [100, 64..=127, ..] // carrier-grade NAT
            | [192, 0, 0, _] // protocol assignments
            | [192, 88, 99, _] // 6to4 relays
            | [198, 18 | 19, ..] // benchmarking
            | [168, 63, 129, 16] // Azure's services for the machine itself
    );
    !(is_reserved
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            carried(high, low)
        }
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use url::Url;

    use super::*;
    use crate::web::literal;

    fn url(host: &str) -> Url {
        Url::parse(&format!("http://{host}/")).unwrap()
    }

    #[test]
    fn special_addresses_are_not_public_in_any_spelling() {
        let hosts = "0.0.0.0 0 0.1.2.3 127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 127.0.0.1. １２７.0.0.1 %31%32%37.1
            10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.0 100.127.255.255 192.0.0.8 192.0.2.1
            198.18.0.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
            [::] [::1] [::ffff:127.0.0.1] [::ffff:a00:1] [::127.0.0.1] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1]
            [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [2001:db8::1] [3fff::1] [fc00::1] [fd00::1] [fe80::1] [fec0::1]
            [ff02::1] [100::1]";
        for host in hosts.split_whitespace() {
            assert!(!is_public(literal(&url(host)).unwrap()), "{host}");
        }
    }

    #[test]
    fn their_neighbours_are_public() {
        let hosts = "1.0.0.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.1
            198.20.0.0 223.255.255.255 [2001:200::1] [2600::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] [2002:b00:1::]";
        for host in hosts.split_whitespace() {
            assert!(is_public(literal(&url(host)).unwrap()), "{host}");
        }
    }
}
