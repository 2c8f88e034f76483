"""The text that names a network."""

import pytest

from pyshmem import sim
from pyshmem.errors import UsageError
from pyshmem.sim.networks import EXAMPLE, PRESETS


@pytest.mark.parametrize(
    "spec",
    [
        "latency=5us,bandwidth=50GB/s",
        "latency=5 µs,bandwidth=50 GB/s",
        " Latency = 5\N{GREEK SMALL LETTER MU}s , Bandwidth = 400Gb/s,\r\n",
        "\ufeffbandwidth=400 Gbps, latency=5000ns",
        "latency=0.005ms bandwidth=400Gbit/s",
        "latency=5 usec; bandwidth=50 GBps",
        "latency=5e-6,bandwidth=5e10,pes-per-node=1",
        "latency=.000005s,bandwidth=50_000MB/s",
        "latency=5\N{NO-BREAK SPACE}microseconds,bandwidth=0.05 TB/sec",
        "latency=5US,bandwidth=400gbps",
        "latency=5us,bandwidth=50 GBytes/s,overhead=0",
    ],
)
def test_specs_as_people_type_them(spec):
    assert sim.Network.of(spec) == sim.Network(5e-6, 50e9)


def test_every_field_and_preset():
    spec = "latency=3us,bandwidth=1GiB/s,overhead=70ns,pes_per_node=8,node_latency=1us,node_bandwidth=8Tb/s"
    assert sim.Network.of(spec) == sim.Network(3e-6, 2**30, 70e-9, 8, 1e-6, 1e12)
    assert [sim.Network.of(f" {name.upper()} ") for name in PRESETS] == list(PRESETS.values())


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "no network ''"),
        ("infinband", "no network 'infinband'; use ethernet, infiniband, accelerators"),
        ("latency=5us", "lacks its bandwidth"),
        ("latency=5us,bandwith=1GB/s", "no field 'bandwith'"),
        ("latency=5us,latency=6us", "latency is given twice"),
        ("latency=,bandwidth=1GB/s", "latency=''"),
        ("latency=5GB/s,bandwidth=1GB/s", "latency='5GB/s'"),
        ("latency=1,5us,bandwidth=1GB/s", "latency='1,5us'"),
        ("latency=1 5us,bandwidth=1GB/s", "latency='1 5us'"),
        ("latency=5,bandwidth=1GB/s", "latency='5' needs a unit"),
        ("latency=5us,bandwidth=50", "bandwidth='50' needs a unit"),
        ("latency=-5us,bandwidth=1GB/s", "latency=-5e-06 is out of range"),
        ("latency=nan,bandwidth=1GB/s", "latency='nan'"),
        ("latency=1e9999999s,bandwidth=1GB/s", "latency"),
        ("latency=5us,bandwidth=0GB/s", "bandwidth=0.0 is out of range"),
        ("latency=5us,bandwidth=50GB", "bandwidth='50GB'"),
        ("latency=5us,bandwidth=50gb/s", "bandwidth='50gb/s'"),
        ("latency=5us,bandwidth=1GB/s,pes_per_node=2.5", "pes_per_node='2.5'"),
        ("latency=5us,bandwidth=1GB/s,pes_per_node=0", "pes_per_node=0 is out of range"),
    ],
)
def test_a_bad_spec_names_the_field_and_shows_a_good_one(spec, cause):
    with pytest.raises(UsageError) as refused:
        sim.predict(print, 2, network=spec)
    assert cause in str(refused.value) and EXAMPLE in str(refused.value)


def test_a_network_of_the_wrong_type():
    with pytest.raises(TypeError, match="latency must be a number"):
        sim.Network("5us", 1e9)
    with pytest.raises(TypeError, match=r"a sim\.Network or a preset's name"):
        sim.predict(print, 2, network=None)
