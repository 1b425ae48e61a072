"""The faster write for iroh's binding. No endpoint is made, so nothing is sent."""

import contextlib

import pytest

from ramet.daemon.platform.network.rust_buffers import speed_up_binding

iroh = pytest.importorskip("iroh")

Builder = iroh.iroh_ffi._UniffiRustBufferBuilder


@pytest.fixture(autouse=True)
def _restore_write(monkeypatch):
    monkeypatch.setattr(Builder, "write", Builder.write)


def test_the_installed_binding_is_sped_up():
    assert speed_up_binding(iroh.iroh_ffi)
    assert iroh.SecretKey.from_bytes(bytes(range(32))).to_bytes() == bytes(range(32))


@pytest.mark.parametrize(
    ("owner", "name", "changed"),
    [
        (Builder, "_reserve", lambda builder, size: contextlib.nullcontext()),
        (Builder, "_reserve", None),
        (Builder, "write", lambda builder, data: builder.write_u8(len(data) % 256)),
        (iroh.iroh_ffi, "_UniffiRustBuffer", type("Other", (), {"_fields_": []})),
    ],
    ids=["reserves nothing", "cannot reserve", "writes something else", "has another layout"],
)
def test_a_binding_that_differs_is_left_alone(monkeypatch, owner, name, changed):
    monkeypatch.setattr(owner, name, changed)
    write = Builder.write
    assert not speed_up_binding(iroh.iroh_ffi) and Builder.write is write
