from tests.e2e.harness import eventually


def devices_of(device):
    return {each["name"]: each for each in device.call("device.list")["devices"]}


def test_a_removal_spreads_shuts_the_device_out_and_can_be_undone(cluster):
    c, a, b = cluster.pair({"first.md": "from c\n"}, names="cab")
    phrase = a.json("phrase", "notes")["phrase"]
    eventually(lambda: "phrase-1" in devices_of(b) and "phrase-1" in devices_of(c))
    b.stop()
    assert "Not heard yet: b." in a.run("device", "remove", "notes", "c").stdout
    a.write("secret.md", "after the removal\n")
    b.start()
    assert set(cluster.converge(a, b)) == {"first.md", "secret.md"}
    eventually(lambda: devices_of(a)["c"]["not_heard"] == [])
    eventually(lambda: not devices_of(c)["c"]["member"])
    c.write("meanwhile.md", "written while out\n")
    eventually(lambda: "device readmit" in " ".join(c.space()["problems"]))
    assert "secret.md" not in c.files()

    assert c.json("device", "readmit", "notes", "c", "--phrase", input=phrase)["member"]
    assert set(cluster.converge()) == {"first.md", "secret.md", "meanwhile.md"}
    a.json("device", "remove", "notes", "phrase-1")
    assert [line.split()[0] for line in a.run("device", "list").stdout.splitlines() if "removed" in line] == [
        "phrase-1"
    ]


def test_two_devices_that_remove_each_other_unawares_are_both_out(cluster):
    a, b, c = cluster.pair({"note.md": "text\n"}, names="abc")
    with cluster.apart():
        a.call("device.remove", device="c")
        c.call("device.remove", device="a")
    eventually(lambda: [name for name, each in devices_of(b).items() if each["member"]] == ["b"])
    b.call("device.readmit", device="a")
    a.write("back.md", "again\n")
    eventually(lambda: b.read("back.md"))
    assert "back.md" not in c.files()
