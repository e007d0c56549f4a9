"""Layers of rotations and entangling gates on PennyLane's Kokkos simulator."""

import importlib

WIRES = 17
LAYERS = 250

qml = importlib.import_module("pennylane")


def circuit() -> object:
    """Queue the gates, and ask for one expectation value."""
    for layer in range(LAYERS):
        for wire in range(WIRES):
            qml.RY(0.1 * (layer + wire), wires=wire)
            qml.CNOT(wires=[wire, (wire + 1) % WIRES])
    return qml.expval(qml.PauliZ(0))


print(qml.QNode(circuit, qml.device("lightning.kokkos", wires=WIRES))())
