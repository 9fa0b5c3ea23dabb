import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.corpus.download import EDITIONS, LISTS, TWEETS
from tests.corpus.test_congress import ACCOUNTS, TERMS

CSV = b"id,created_at,user,text\n1,2014-01-01 00:00:00,RepAlpha,hello\n"


def archive(*names, link=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(CSV)
            tar.addfile(member, io.BytesIO(CSV))
        if link:
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, "../README.md"
            tar.addfile(member)
    return packed.getvalue()


@pytest.fixture
def download(tmp_path, folder):
    """Serves the lists and the given archive on loopback, and downloads them."""
    site = tmp_path / "site"

    def put(path, content):
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_bytes(content)

    def run(tweets):
        if tweets is not None:
            put(TWEETS, tweets)
        address = f"http://127.0.0.1:{server.server_port}/"
        return CliRunner().invoke(
            main, ["corpus", "download", str(folder), "--server", address], catch_exceptions=False
        )

    for commit in EDITIONS:
        put(LISTS.format(commit=commit, name="legislators-current.yaml"), TERMS.encode())
        put(LISTS.format(commit=commit, name="legislators-social-media.yaml"), ACCOUNTS.encode())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield run
        server.shutdown()


def test_the_download_converts_and_holds_nothing_else(download, folder, tmp_path, convert):
    others = ["p/README.md", "p/raw_data/../../../Outside_tweets.csv", "p/other/Other_tweets.csv"]
    result = download(archive("p/raw_data/RepAlpha_tweets.csv", *others, link="p/raw_data/Link_tweets.csv"))
    assert result.exit_code == 0, result.output
    assert list(tmp_path.rglob("*.csv")) == [folder / "RepAlpha_tweets.csv"]
    assert len(list(folder.iterdir())) == 5
    assert convert("congress", folder).columns("party", "text") == [("D", "hello")]


@pytest.mark.parametrize(
    "tweets",
    [None, b"<html>", archive("p/README.md"), archive("p/raw_data/RepAlpha_tweets.csv")[:-6]],
    ids=["missing", "a page", "no tweets", "cut short"],
)
def test_a_failed_download_changes_nothing(download, folder, tweets):
    (folder / "RepAlpha_tweets.csv").write_text("mine")
    result = download(tweets)
    assert result.exit_code == 1
    assert "Error: cannot download http://127.0.0.1" in result.output
    assert [file.read_text() for file in folder.iterdir()] == ["mine"]


def test_the_server_is_a_web_address(folder):
    result = CliRunner().invoke(main, ["corpus", "download", str(folder), "--server", folder.as_uri()])
    assert "must begin with https://" in result.output
