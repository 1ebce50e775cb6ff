import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bimloc_ros.errors import BimlocError
from bimloc_ros.pose_table import read_pose_table

ROW = {
    "image": "a.jpg",
    "tx": "1.5",
    "ty": "-2",
    "tz": "0.25",
    "qw": "0.6",
    "qx": "0",
    "qy": "0",
    "qz": "0.8",
}
POSE = [[-0.28, -0.96, 0, 1.5], [0.96, -0.28, 0, -2], [0, 0, 1, 0.25], [0, 0, 0, 1]]
HEADER = "tx,ty,tz,qw,qx,qy,qz\n"


@given(
    columns=st.permutations(list(ROW)),
    separator=st.sampled_from([",", ", ", ";", "\t", " "]),
    case=st.sampled_from([str.lower, str.upper]),
    above=st.sampled_from(["", "\ufeff", "My walk, Tuesday\n\n", "# "]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    decimal_comma=st.booleans(),
)
def test_files_as_people_save_them(tmp_path_factory, columns, separator, case, above, newline, decimal_comma):
    cells = [f'"{ROW[name].replace(".", ",")}"' if decimal_comma and name != "image" else ROW[name] for name in columns]
    rows = [case(separator.join(columns)), separator.join(cells), separator * 7, separator.join(cells)]
    path = tmp_path_factory.mktemp("route") / "route.csv"
    path.write_bytes((above + newline.join(rows)).encode())
    table = read_pose_table(path)
    np.testing.assert_allclose(table.poses, [POSE, POSE], atol=1e-12)
    assert table.images == (path.parent / "a.jpg",) * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2", "no header row"),
        (HEADER, "no poses"),
        (HEADER + "1,2,nan,1,0,0,0", "line 2: tz is 'nan'"),
        (HEADER + "1,2,3,1,0,0", "line 2: qz is ''"),
        (HEADER + "1,2,3,0,0,0,0", "length is 0"),
        (HEADER + "1,5,2,5,3,5,1,0,0,0", "10 values under 7"),
        ("tx," + HEADER, "tx stands twice"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "route.csv").write_text(text)
    with pytest.raises(BimlocError, match=cause):
        read_pose_table(tmp_path / "route.csv")
