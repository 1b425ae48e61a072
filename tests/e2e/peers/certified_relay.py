"""Lets a test run a relay over HTTPS, which hole punching needs.

iroh trusts only the public authorities that are compiled into it. So the test gets a copy of the package in
which one of them has a key of our own.
"""

import datetime
import importlib.util
import shutil
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA384
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

_CONFIG = """
enable_quic_addr_discovery = true
[tls]
cert_mode = "Manual"
manual_cert_path = "{0}/certificate.pem"
manual_key_path = "{0}/key.pem"
"""
# Only Python learns the name, so iroh reaches the relay only if it is handed the address.
_NAME_SERVICE = """
import socket
look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *more, **options: look_up({!r}.get(host, host), *more, **options)
"""


def certify(folder, name, address):
    """Fills `folder`, which belongs on PYTHONPATH. Returns the relay's configuration file."""
    pem = Path(certifi.where()).read_bytes().partition(b'# Label: "ISRG Root X2"')[2]
    root = x509.load_pem_x509_certificate(pem)
    authority, key = ec.generate_private_key(ec.SECP384R1()), ec.generate_private_key(ec.SECP256R1())
    old, new = (
        each.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        for each in (root, authority)
    )
    shutil.copytree(Path(importlib.util.find_spec("iroh").origin).parent, folder / "iroh")
    library = folder / "iroh/libiroh_ffi.so"
    library.write_bytes(library.read_bytes().replace(old, new))
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(root.subject, x509.Name([]), key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName(name)])
    certificate = builder.add_extension(names, critical=True).sign(authority, SHA384())
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / "key.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    (folder / "sitecustomize.py").write_text(_NAME_SERVICE.format({name: address}))
    (folder / "relay.toml").write_text(_CONFIG.format(folder))
    return folder / "relay.toml"
