"""The address rule, as pure functions."""

import pytest

from harness_tools.network import addresses

PUBLIC = ["93.184.215.14", "2606:2800:21f:cb07::1", "::ffff:93.184.215.14"]
PRIVATE = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "192.0.0.8"),
    *("198.18.0.1", "255.255.255.255", "::1", "fec0::1", "fd00::1", "2001:db8::1", "2001::1"),
    *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:0a00:0001::"),
]
OFF_LIMITS = [
    *("169.254.0.1", "169.254.255.254", "fe80::1", "febf::1", "::ffff:169.254.0.1"),
    *("64:ff9b::169.254.0.1", "2002:a9fe:0001::", "0.0.0.0", "::", "224.0.0.1", "ff0e::1"),
]


@pytest.mark.parametrize("address", PUBLIC + PRIVATE + OFF_LIMITS)
def test_each_address_is_of_one_kind(address):
    assert addresses.is_public(address) == (address in PUBLIC)
    assert addresses.is_off_limits(address) == (address in OFF_LIMITS)
