"""A door's own certificates: an authority that phones trust once, and one from it for today's addresses.

A phone trusts an authority for every site. So this one is constrained to private addresses and the door's
own names, and its key is of no use against any other site.
"""

import datetime
import ipaddress
from collections.abc import Iterable

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

_PRIVATE_NETWORKS = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8"),
    *("fc00::/7", "::1/128"),
)
_PRIVATE_DOMAINS = "local", "localhost"
_AUTHORITY_DAYS = 20 * 365
_SERVER_DAYS = 800
"""iOS refuses more than 825."""
_RENEW_BEFORE = datetime.timedelta(days=30)


def new_authority(device: str, hosts: Iterable[str]) -> bytes:
    """The certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    permitted: list[x509.GeneralName] = [*map(x509.DNSName, _PRIVATE_DOMAINS)]
    permitted += (x509.IPAddress(ipaddress.ip_network(each)) for each in _PRIVATE_NETWORKS)
    for name in map(_general_name, hosts):
        is_ip = isinstance(name, x509.IPAddress)
        permitted.append(x509.IPAddress(ipaddress.ip_network(name.value)) if is_ip else name)
    subject = _name(f"ramet on {device.encode()[:40].decode(errors='ignore')}")
    builder = (
        _builder(subject, subject, key, _AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_usage(signs_certificates=True), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.NameConstraints(permitted, None), critical=True)
    )
    return _pem(builder.sign(key, hashes.SHA256()), key)


def may_name(authority: bytes, host: str) -> bool:
    constraints = x509.load_pem_x509_certificate(authority).extensions
    permitted = constraints.get_extension_for_class(x509.NameConstraints).value.permitted_subtrees or []
    name = _general_name(host)
    alike = (each.value for each in permitted if type(each) is type(name))
    if isinstance(name, x509.IPAddress):
        return any(name.value in network for network in alike)
    return any(f".{name.value}".endswith(f".{domain}") for domain in alike)


def server_certificate(authority: bytes, hosts: Iterable[str], last: bytes) -> bytes:
    """`last` while it will do, since some apps pin it. Hosts that the authority may not name are left out."""
    names = {_general_name(host) for host in hosts if may_name(authority, host)}
    if last:
        known = x509.load_pem_x509_certificate(last)
        named = known.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if (
            names <= set(named)
            and known.not_valid_before_utc < _now() < known.not_valid_after_utc - _RENEW_BEFORE
        ):
            return last
    signer = serialization.load_pem_private_key(authority, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key, issuer = ec.generate_private_key(ec.SECP256R1()), x509.load_pem_x509_certificate(authority).subject
    builder = (
        _builder(_name("ramet door"), issuer, key, _SERVER_DAYS)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(sorted(names, key=str)), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    )
    return _pem(builder.sign(signer, hashes.SHA256()), key)


def without_key(pem: bytes) -> bytes:
    return x509.load_pem_x509_certificate(pem).public_bytes(serialization.Encoding.PEM)


def fingerprint(pem: bytes) -> str:
    return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex(":").upper()


def first_name(pem: bytes) -> str | None:
    """The host that a user's own certificate is for."""
    for extension in x509.load_pem_x509_certificate(pem).extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            hosts = (
                str(each.value) for each in extension.value if type(each) in (x509.DNSName, x509.IPAddress)
            )
            return next((host for host in hosts if "*" not in host), None)
    return None


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    start = _now() - datetime.timedelta(days=2)  # For phones whose clocks are behind.
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number()
    ).not_valid_before(start)
    builder = builder.not_valid_after(start + datetime.timedelta(days=days))
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _usage(signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(True, False, False, False, False, signs_certificates, False, False, False)


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.lower())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _pem(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> bytes:
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + secret
