"""Two daemons of ramet, or two of Syncthing, behind the same few calls."""

import compileall
import http.client
import json
import socket
import subprocess
import time

import ramet
from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.launch import RAMET
from tests.e2e.harness import Cluster


class Ramet:
    name = "ramet"
    mdns = False

    def __init__(self, root):
        for folder in ramet.__path__:  # As any install but an editable one has done.
            compileall.compile_dir(folder, quiet=1)
        self._cluster = Cluster(root)
        self.devices = [self._cluster.device(name) for name in "ab"]
        self.folders = [device.folder for device in self.devices]
        self.joining = None
        for config in (device.home.config_file for device in self.devices if self.mdns):
            config.write_text(config.read_text().replace("mdns = false\n", ""))

    @property
    def pids(self):
        return [device.process.pid for device in self.devices]

    def start(self):
        launches = [device.launch() for device in self.devices]
        launches[0].ready()
        if self.joining is None:  # Pairing is part of the time, by the commands that a user types.
            a, b = self.devices
            code = a.json("share", a.folder)["code"]
            launches[1].ready()
            self.joining = subprocess.Popen(
                [*RAMET, "join", code, b.folder, "--at", a.address],
                env=b.environment,
                stdout=subprocess.DEVNULL,
            )
        else:
            launches[1].ready()

    def in_sync(self):
        try:
            spaces = [space for device in self.devices for space in device.client.status()["spaces"]]
        except RametError:
            return False
        return len(spaces) == 2 and all(space["peers"] and space["peers"][0]["in_sync"] for space in spaces)

    def stop(self):
        self.joining.wait()
        for device in self.devices:
            device.stop()

    def close(self):
        self._cluster.__exit__()


_CONFIG = """<configuration version="37">
<folder id="notes" path="{folder}" type="sendreceive" rescanIntervalS="3600" fsWatcherEnabled="true"
  fsWatcherDelayS="0.01"><device id="{ids[0]}"/><device id="{ids[1]}"/></folder>
<device id="{ids[0]}" compression="metadata"><address>tcp://127.0.0.1:{ports[0]}</address></device>
<device id="{ids[1]}" compression="metadata"><address>tcp://127.0.0.1:{ports[1]}</address></device>
<gui enabled="true" tls="false"><address>{gui}</address><apikey>bench</apikey></gui>
<options><listenAddress>tcp://127.0.0.1:{port}</listenAddress>
<globalAnnounceEnabled>false</globalAnnounceEnabled><localAnnounceEnabled>false</localAnnounceEnabled>
<relaysEnabled>false</relaysEnabled><natEnabled>false</natEnabled><startBrowser>false</startBrowser>
<urAccepted>-1</urAccepted><autoUpgradeIntervalH>0</autoUpgradeIntervalH>
<crashReportingEnabled>false</crashReportingEnabled><setLowPriority>false</setLowPriority></options>
</configuration>"""


class Syncthing:
    """Its keys are made and exchanged before the clock starts."""

    name = "Syncthing"
    program = "syncthing"
    _PORTS = (22001, 22002)

    @classmethod
    def at(cls, program):
        """The rival that runs this program, which may be of version 1 or 2."""
        rival = type(cls.__name__, (cls,), {"program": program})
        rival.name = f"{cls.name} {rival.version()}"
        return rival

    @classmethod
    def version(cls):
        return cls._output("--version").split()[1].removeprefix("v")

    def __init__(self, root):
        self._homes = [root / name / "home" for name in "ab"]
        self.folders = [root / name / "notes" for name in "ab"]
        self._processes = []
        self._ids = []
        for home, folder in zip(self._homes, self.folders, strict=True):
            folder.mkdir(parents=True)
            if self.version().startswith("1."):
                self._output("generate", f"--home={home}", "--no-default-folder", "--skip-port-probing")
                self._ids.append(self._output("serve", f"--home={home}", "--device-id").strip())
            else:
                self._output("generate", f"--home={home}", "--no-port-probing")
                self._ids.append(self._output("device-id", f"--home={home}").strip())
        for home, folder, port in zip(self._homes, self.folders, self._PORTS, strict=True):
            config = _CONFIG.format(
                folder=folder, ids=self._ids, ports=self._PORTS, port=port, gui=home / "gui"
            )
            (home / "config.xml").write_text(config)

    @property
    def pids(self):
        return [process.pid for process in self._processes]

    def start(self):
        for home in self._homes:
            # STMONITORED leaves out its supervisor process, whose memory would count against it.
            self._processes.append(
                subprocess.Popen(
                    [self.program, "serve", f"--home={home}", "--no-browser", "--no-upgrade"],
                    env={"HOME": str(home), "STMONITORED": "yes"},
                    stdout=subprocess.DEVNULL,
                )
            )

    def in_sync(self):
        try:
            for home, other in zip(self._homes, reversed(self._ids), strict=True):
                theirs = self._ask(home, f"db/completion?folder=notes&device={other}")
                if theirs["completion"] != 100 or theirs["remoteState"] != "valid":
                    return False
                ours = self._ask(home, "db/status?folder=notes")
                if ours["state"] != "idle" or ours["needTotalItems"]:
                    return False
        except (OSError, ValueError):
            return False
        return True

    def stop(self):
        for process in self._processes:
            process.terminate()
            process.wait()
        self._processes = []
        time.sleep(0.2)

    close = stop

    @classmethod
    def _output(cls, *words):
        return subprocess.run([cls.program, *words], check=True, capture_output=True, text=True).stdout

    def _ask(self, home, path):
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(home / "gui"))
            connection.request("GET", f"/rest/{path}", headers={"X-API-Key": "bench"})
            return json.load(connection.getresponse())
