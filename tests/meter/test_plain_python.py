"""With NUMBA_DISABLE_JIT=1 the kernels run as plain Python, for debuggers and coverage."""

import os

import flowlab
from tests.meter.recordings import directions, in_two_vlans
from tests.meter.support import assert_agree, rows_in
from tests.meter.traffic import MILLISECOND, busy, one_hop_on, tagged, with_copies
from tests.support import run_flowlab


def test_a_build_gives_the_same_rows_uncompiled(lab):
    taps = [in_two_vlans(way) for way in directions(busy(0, 300))]
    routed = with_copies(busy(1, 100), 2 * MILLISECOND, lambda data: tagged(one_hop_on(data), 3))
    paths = [*map(lab.save, [*taps, routed[::-1]])]
    plain = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = run_flowlab("build", *paths, "--features", "cic,sequence", "--out", lab.folder / "out", env=plain)
    assert done.returncode == 0, done.stderr
    compiled = lab.build_files(paths, features="cic,sequence")
    assert compiled.manifest["packets"]["skipped"] == {"duplicate": len(routed) // 2}
    assert_agree(rows_in(flowlab.read(lab.folder / "out")), compiled.rows)
