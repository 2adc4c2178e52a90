"""OpenML loader tests, offline, on the responses recorded for scikit-learn's own tests."""

import gzip
import io
import json
import re
from http.client import IncompleteRead
from pathlib import Path
from urllib.error import URLError

import pytest
import sklearn.datasets
from sklearn.datasets import _openml, load_iris

import bench
from bench_plugins.datasets import openml

RECORDED_RESPONSE_DIRECTORY = Path(sklearn.datasets.__file__).parent / "tests" / "data" / "openml"
IRIS_ID = 61
TITANIC_ID = 40945
pytestmark = pytest.mark.skipif(
    not RECORDED_RESPONSE_DIRECTORY.exists(), reason="needs scikit-learn's test data"
)


class GzipResponse(io.BytesIO):
    def info(self):
        return {"Content-Encoding": "gzip"}


class FakeOpenMLServer:
    """A replacement for `urlopen` that records each requested URL."""

    def __init__(self):
        self.requested_urls = []
        self.is_online = True

    def __call__(self, request, **_):
        self.requested_urls.append(url := request.full_url)
        if not self.is_online:
            raise URLError("no route")
        if url_match := re.search(r"/json/data/(features/|qualities/)?(\d+)$", url):
            pattern = f"*/api-v1-jd{(url_match[1] or '')[:1]}-{url_match[2]}.json.gz"
        else:
            pattern = f"*/data-v1-dl-{url.split('/')[-2]}.arff.gz"
        return GzipResponse(next(RECORDED_RESPONSE_DIRECTORY.glob(pattern)).read_bytes())


@pytest.fixture
def openml_server(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "downloads"))
    monkeypatch.setattr(_openml, "urlopen", server := FakeOpenMLServer())
    monkeypatch.setattr(_openml, "time", type("NoWait", (), {"sleep": lambda seconds: None}))
    openml._fetch_dataset.cache_clear()
    return server


def make_dataset_entry(dataset_id, **dataset_options):
    return {"use": "openml", "params": {"id": dataset_id}, **dataset_options}


def test_openml_run_uses_default_targets_and_cites_datasets(project, cli, openml_server):
    iris = make_dataset_entry(IRIS_ID, allow=["petal*"])
    titanic = make_dataset_entry(
        TITANIC_ID, positive="1", features=["pclass", "sex", "age"], group="none"
    )
    status, _, stderr = cli("run", project.write_suite(datasets=[iris, titanic]), "--jobs", 0)
    assert status == 0, stderr
    iris_record, titanic_record = bench.load(project.output_directory).manifest.datasets
    assert (iris_record.label, iris_record.target) == ("openml_61", "class")
    assert list(iris_record.classes.values()) == [50] * 3
    assert (titanic_record.target, titanic_record.classes) == ("survived", {"0": 809, "1": 500})
    assert "dataset 61: iris, version 1" in (project.output_directory / "report.html").read_text(
        "utf-8"
    )


def test_openml_load_returns_source_values_and_caches_download(openml_server):
    frame = openml.OpenML(id=IRIS_ID).load()
    # OpenML holds UCI's copy, which differs from Fisher's in two rows.
    assert (frame.iloc[:, :4].to_numpy() != load_iris().data).any(axis=1).sum() == 2
    openml._fetch_dataset.cache_clear()
    openml_server.is_online = False
    openml_server.requested_urls = []
    assert openml.OpenML(id=IRIS_ID).load().equals(frame)
    assert not openml_server.requested_urls


@pytest.mark.filterwarnings("ignore:A network error")
def test_openml_offline_exits_with_remedy(project, cli, openml_server):
    openml_server.is_online = False
    status, _, stderr = cli("run", project.write_suite(datasets=[make_dataset_entry(IRIS_ID)]))
    assert status == 2 and "61 could not be fetched" in stderr and "`path`" in stderr


@pytest.mark.filterwarnings("ignore:Invalid cache")
def test_openml_checksum_mismatch_exits_with_error(project, cli, openml_server, monkeypatch):
    def serve_wrong_checksum(request, **_):
        response = openml_server(request)
        if request.full_url.endswith(f"/json/data/{IRIS_ID}"):
            description = json.loads(gzip.decompress(response.read()))
            description["data_set_description"]["md5_checksum"] = "0" * 32
            return GzipResponse(gzip.compress(json.dumps(description).encode()))
        return response

    monkeypatch.setattr(_openml, "urlopen", serve_wrong_checksum)
    status, _, stderr = cli("run", project.write_suite(datasets=[make_dataset_entry(IRIS_ID)]))
    assert status == 2 and "checksum" in stderr


@pytest.mark.filterwarnings("ignore:Invalid cache")
@pytest.mark.parametrize("reply", [b"{}", b"[]", b"<html>", IncompleteRead(b"")], ids=repr)
def test_openml_malformed_reply_raises_input_error(openml_server, monkeypatch, reply):
    def serve_reply(*_, **__):
        if isinstance(reply, Exception):
            raise reply
        return GzipResponse(gzip.compress(reply))

    monkeypatch.setattr(_openml, "urlopen", serve_reply)
    with pytest.raises(bench.InputError, match="OpenML's dataset 61"):
        openml.OpenML(id=IRIS_ID).load()


def test_openml_dry_run_downloads_nothing_and_checks_earlier_download(project, cli, openml_server):
    suite = project.write_suite(datasets=[make_dataset_entry(IRIS_ID, allow=["petal*"])])
    status, stdout, stderr = cli("run", suite, "--dry-run")
    assert status == 0 and "not downloaded yet: openml_61" in stdout, stderr
    assert not openml_server.requested_urls and not (project.directory / "downloads").exists()
    openml.OpenML(id=IRIS_ID).load()
    assert "openml_61: 150 rows" in cli("run", suite, "--dry-run")[1]
