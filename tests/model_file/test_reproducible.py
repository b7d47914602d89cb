import os
import subprocess
import sys
from pathlib import Path

from small_models import CASES

SCRIPT = """
import sys
import featurelang
from small_models import CASES

for name, case in CASES.items():
    case.train(threads=2).save(f"{sys.argv[1]}/{name}.flm")
case = CASES["crf"]
featurelang.train(case.spec, "\\n".join([case.data] * 3000), threads=3).save(f"{sys.argv[1]}/long.flm")
"""


def test_other_processes_with_other_hash_seeds_write_the_same_bytes(tmp_path):
    written = []
    for seed in "12":
        (tmp_path / seed).mkdir()
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": str(Path(__file__).parent.parent)}
        subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / seed], env=environment, check=True)
        written.append({path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()})
    assert len(written[0]) == len(CASES) + 1
    assert [name for name, content in written[0].items() if content != written[1][name]] == []
