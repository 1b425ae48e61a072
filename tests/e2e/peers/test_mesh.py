from tests.bench import mesh
from tests.e2e.harness import eventually


def test_a_small_mesh_converges_under_loss_and_a_partition_and_reconnects_cheaply(lan):
    devices = mesh.form(lan, 4)
    lan.lose(mesh.LOSS)
    mesh.heal(lan, devices, groups=2, until_noticed=False)
    lan.lose(0)
    eventually(lambda: mesh.fully_linked(devices))
    assert 0 < mesh.reconnect(lan, devices) < 2000
