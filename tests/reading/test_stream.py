import io
import os

import pytest
from numpy.testing import assert_allclose

from echolens import InputError
from echolens.reading import stream_rows


@pytest.mark.parametrize(
    "content",
    [
        b"t,x,y\n0,1.5,2\n0.02,,3\n",
        "Rig 3\r\nY;Zeit [µs];X\r\n2;0;1,5\r\n\r\n3;20000;#N/A\r\n".encode("cp1252"),
        "time\tx\ty\n2024-03-14 23:59:59.99\t1.5\t2\n2024-03-15 00:00:00.01\t\t3\n".encode("utf-16"),
        b"\xef\xbb\xbft,y,x\nms,V,V\n0,2,1.5\n# tick\n20,3",
        b"run,t,x,y\nA,0,1.5,2\nA,0.02,nan,3\n",
    ],
)
def test_a_stream_is_read_as_a_file_is(content):
    rows = [[t, *values] for t, values in stream_rows(io.BytesIO(content), ["x", "y"])]
    assert_allclose(rows, [[0, 1.5, 2], [0.02, float("nan"), 3]], atol=1e-9)


def test_each_row_is_given_before_the_next_is_sent():
    out, into = os.pipe()
    with os.fdopen(out, "rb") as source, os.fdopen(into, "wb", buffering=0) as sink:
        rows = stream_rows(source, ["x"])
        sink.write(b"x\n1\n")
        assert next(rows) == (None, [1])
        sink.write(b"2\n")
        assert next(rows) == (None, [2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows of numbers"),
        (b"t,z\n0,1\n", "Unknown column 'x'"),
        (b"t,x\n0,1\n1,oops\n", "line 3: 'oops' is not a number"),
        (b"t,x\n0,1\n0,2\n", "line 3: Time must increase"),
        (b"t,x\n0,1\n1,2,5\n", "line 3: there are 3 cells"),
    ],
)
def test_faults(content, message):
    with pytest.raises(InputError, match=message):
        list(stream_rows(io.BytesIO(content), ["x"]))
