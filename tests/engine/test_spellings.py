"""A secret is masked as real programs write it, and comes back unchanged from the journal."""

import base64
import csv
import html
import io
import json
import re
import shlex
import tarfile
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest
import yaml
from hypothesis import given, strategies as st

from tejun.storage.codec import decode, encode
from tejun.tasks.masking.secrets import Secrets
from tejun.tasks.masking.writer import MaskingWriter

SECRET = """Zq7 <é&"it's">/+ $wordy pass phrase that goes on and on for longer than any one line of YAML may Xk9"""
RAW = SECRET.encode()


def known(value=SECRET):
    return Secrets(["KEY"], {"KEY": value})


def in_csv():
    csv.writer(out := io.StringIO()).writerow([SECRET])
    return out.getvalue()


WRITTEN = {
    "base64 at 76": base64.encodebytes(RAW).decode(),
    "base64 at 64, after other bytes": re.sub("(.{64})", "\\1\r\n", base64.b64encode(b"user:" + RAW).decode()),
    "wrapped base64 in JSON": json.dumps(base64.encodebytes(RAW).decode()),
    "YAML's binary": yaml.dump({"a": RAW}),
    "hex": RAW.hex(),
    "xxd -p": re.sub("(.{60})", "\\1\n", RAW.hex()),
    "od": re.sub("(.{48})", "\\1\n", " " + RAW.hex(" ")),
    "HTML": html.escape(SECRET),
    "XML": escape(SECRET),
    "shell": shlex.quote(SECRET),
    "CSV": in_csv(),
    "YAML": yaml.dump(SECRET, width=1000),
    "folded YAML": yaml.dump({"a": SECRET}, allow_unicode=True),
    "percent": re.sub("%..", lambda found: found[0].lower(), quote(SECRET, safe="")),
}


@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
def test_a_spelling_is_masked_and_stored_by_name(text):
    stored = json.loads(json.dumps(encode(text, known(), salt="s")))
    for shown in (known().mask_text(text), decode(stored, None)):
        assert "***" in shown
        assert len(re.sub(r"\W|binary", "", shown)) <= 12
    assert decode(stored, known()) == text


def test_binary_data_is_stored_without_the_secret():
    member = tarfile.TarInfo(".env")
    member.size = len(RAW)
    archive = member.tobuf() + RAW + bytes(100)
    stored = encode(archive, known(), salt="s")
    assert RAW not in decode(stored, None)
    assert decode(json.loads(json.dumps(stored)), known()) == archive


def test_a_secret_that_a_message_cut_short_is_masked():
    assert known().mask_message(f"got {SECRET[:20]}... and …{SECRET[-9:]}") == "got ***... and …***"


@given(st.sampled_from([SECRET, "ab\ncd\nef"]), st.lists(st.integers(0, 120), max_size=4), st.booleans())
def test_a_secret_is_masked_however_it_is_cut_into_writes(secret, cuts, flush):
    text, written, secrets = f"one {secret} two\n", [], known(secret)
    writer = MaskingWriter(written.append, lambda: [secrets])
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        writer.write(text[start:end])
        if flush:
            writer.flush()
    assert "".join(written) == "one *** two\n"
