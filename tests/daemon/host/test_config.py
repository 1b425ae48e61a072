import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.control.address import parse_address
from ramet.daemon.host.config import Config, load_config
from ramet.daemon.host.config_edit import change_config

TEXT = '# mine\nname = "büro"\nlisten = "[::1]:7420"\nmdns = false\nretention_days = 7.5\n'


def load(tmp_path, data):
    (tmp_path / "config.toml").write_bytes(data)
    return load_config(tmp_path / "config.toml")


def test_no_file_means_the_defaults(tmp_path):
    assert load_config(tmp_path / "config.toml") == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "  \n\n"])
def test_a_file_reads_the_same_however_an_editor_saved_it(tmp_path, encoding, ending):
    config = load(tmp_path, TEXT.replace("\n", ending).encode(encoding))
    assert config == Config(name="büro", listen=("::1", 7420), mdns=False, retention_days=7.5)


@pytest.mark.parametrize(
    "line",
    [
        'mdns = "false"',
        "mdns = False",
        "mnds = false",
        "listen = 7420",
        'listen = "7420"',
        'listen = "host:70000"',
        "listen = 0.0.0.0:7420",
        'name = ""',
        'name = "a\\u001b"',
        "name = laptop",
        "name = “laptop”",
        'name = "laptop',
        "retention_days = -1",
        "retention_days = nan",
        "retention_days = true",
    ],
)
@pytest.mark.parametrize("ending", ["", "\n# more\n"])
def test_a_mistake_names_the_file_and_the_key(tmp_path, line, ending):
    with pytest.raises(RametError, match=rf"config\.toml: .*{line.split()[0]}"):
        load(tmp_path, f"# mine\n{line}{ending}".encode())


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_refused_by_name(tmp_path, encoding):
    with pytest.raises(RametError, match="UTF-8"):
        load(tmp_path, TEXT.encode(encoding))


def test_addresses():
    assert parse_address("desktop.example:1") == ("desktop.example", 1)
    assert parse_address(":7420") == ("", 7420)
    for wrong in ("::1:7420", "host", "host:", "host:²", "host:-1"):
        with pytest.raises(RametError, match="HOST:PORT"):
            parse_address(wrong)


@pytest.mark.parametrize(
    "text, on",
    [("", False), ("internet = true", True), ('relay = "http://[::1]:3340"', True)]
    + [('internet = false\nrelay = "https://relay.example.org/"', False)],
)
def test_naming_a_relay_turns_the_internet_on_unless_it_is_turned_off(tmp_path, text, on):
    (tmp_path / "config.toml").write_text(text)
    assert load_config(tmp_path / "config.toml").uses_internet is on


@pytest.mark.parametrize(
    "url", ["", "host", "ftp://host", "http://", "http://host:0", "http://host/x", "http://a;b"]
)
def test_a_relay_must_be_a_plain_url(tmp_path, url):
    (tmp_path / "config.toml").write_text(f'relay = "{url}"')
    with pytest.raises(RametError, match="a relay is a URL"):
        load_config(tmp_path / "config.toml")


def test_a_change_keeps_the_rest_of_the_file_its_mode_and_a_link_to_it(tmp_path):
    real, link = tmp_path / "real", tmp_path / "config.toml"
    real.write_bytes(b"# internet = true\r\nrelay = 'http://old' # gone\r\n[table]\r\nkey = 1")
    real.chmod(0o600)
    link.symlink_to(real)
    change_config(link, {"relay": None, "internet": True})
    assert real.read_bytes() == b"internet = true\n# internet = true\r\n[table]\r\nkey = 1"
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", [b"name = ", b"# \xff", b'name = """\ninternet = false\n"""'])
def test_a_file_that_cannot_be_changed_safely_is_left_alone(tmp_path, content):
    (path := tmp_path / "config.toml").write_bytes(content)
    with pytest.raises(RametError, match="config.toml"):
        change_config(path, {"internet": True})
    assert path.read_bytes() == content
