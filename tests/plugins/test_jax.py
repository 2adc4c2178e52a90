"""JAX's compiler options, and its device in the cache key."""

import pytest

from bench.engine.caching.devices import detect_jax_device
from bench.engine.caching.fingerprint import Fingerprinter
from bench.errors import RunError
from bench_plugins import _jax
from bench_plugins.augmenters.diffusion import Diffusion
from bench_plugins.augmenters.distil import Distil
from bench_plugins.augmenters.gans import Ctgan
from bench_plugins.classifiers.autoencoder import Autoencoder

jax = pytest.importorskip("jax")
_jax.configure_jax()

FAKE_JAX_SOURCE = """
import types
def devices():
    return [types.SimpleNamespace(device_kind={!r})]
"""


@pytest.fixture
def install_fake_accelerator(tmp_path, monkeypatch):
    """Function that installs an accelerator plugin, and a `jax` module for child processes."""

    def install_plugin(jax_source):
        (tmp_path / "parent/jax_plugins").mkdir(parents=True, exist_ok=True)
        (tmp_path / "jax.py").write_text(jax_source)
        monkeypatch.syspath_prepend(tmp_path / "parent")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        detect_jax_device.cache_clear()

    yield install_plugin
    detect_jax_device.cache_clear()


def test_fingerprinter_other_device_changes_only_jax_components(install_fake_accelerator):
    components = [Ctgan(), Diffusion(), Autoencoder(), Distil(teacher=Autoencoder()), Distil()]
    digests = []
    for device_kind in ("cpu", "Model X"):
        install_fake_accelerator(FAKE_JAX_SOURCE.format(device_kind))
        fingerprinter = Fingerprinter()
        digests.append(list(map(fingerprinter.hash_component, components)))
        assert fingerprinter.versions["jax device"] == device_kind
    is_changed = [cpu != gpu for cpu, gpu in zip(*digests, strict=True)]
    assert is_changed == [True, True, True, True, False]


def test_fingerprinter_broken_device_raises_only_for_jax_components(install_fake_accelerator):
    install_fake_accelerator("raise RuntimeError('the driver is too old')")
    fingerprinter = Fingerprinter()
    fingerprinter.hash_component(Distil())
    assert "jax device" not in fingerprinter.versions
    with pytest.raises(RunError, match=r"driver is too old.*JAX_PLATFORMS=cpu"):
        fingerprinter.hash_component(Ctgan())


def test_detect_jax_device_matches_jax():
    assert detect_jax_device() == jax.devices()[0].device_kind


def test_validate_versions_other_device_raises():
    pytest.importorskip("distributed")
    from bench.engine.execution.dask_worker import Job, validate_versions

    validate_versions(Job("run", [], 1, {"jax device": detect_jax_device()}, {}))
    with pytest.raises(RunError, match=r"jax device is .* there and Model X here"):
        validate_versions(Job("run", [], 1, {"jax device": "Model X"}, {}))


@pytest.mark.parametrize("options", [_jax._CPU_COMPILER_OPTIONS, _jax._GPU_COMPILER_OPTIONS])
def test_select_compiler_options_unknown_option_keeps_all_others(monkeypatch, options):
    for name in ("_CPU_COMPILER_OPTIONS", "_GPU_COMPILER_OPTIONS"):
        monkeypatch.setattr(_jax, name, {"xla_removed_option": True, **options})
    assert _jax.select_compiler_options.__wrapped__() == options
