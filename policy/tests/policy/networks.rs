//! Tests the classification of IP addresses as public.

use doorward_policy::network::is_public_address;

fn assert_public(addresses: &str, expected: bool) {
    for address in addresses.split_whitespace() {
        assert_eq!(is_public_address(address.parse().unwrap()), expected, "{address}");
    }
}

#[test]
fn special_purpose_addresses_are_not_public() {
    assert_public(
        "0.0.0.0 0.255.255.255 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.0
         172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.0.1 198.18.0.0 198.19.255.255
         198.51.100.1 203.0.113.1 224.0.0.0 240.0.0.1 255.255.255.255
         :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 1fff::1 2001::1
         2001:1ff::1 2001:db8::1 2002:a00:1::1 3fff:fff::1 4000::1 fc00::1 fd00::1 fe80::1 ff02::1",
        false,
    );
}

#[test]
fn addresses_next_to_special_purpose_ranges_are_public() {
    assert_public(
        "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
         192.0.1.0 192.88.100.0 198.17.255.255 198.20.0.0 223.255.255.255
         64:ff9b::11.0.0.0 2000::1 2001:200::1 2001:db9::1 2003::1 3fff:1000::1",
        true,
    );
}
