import os
import signal
import subprocess
import sys
import threading

import pytest

from featurelang.runtime import DataError, FeaturelangError, read_text, replacing


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def writer(path, *lines):
    code = [
        "import os, sys",
        "from pathlib import Path",
        "from featurelang.runtime import FeaturelangError, replacing",
        *lines,
    ]
    return subprocess.run([sys.executable, "-c", "\n".join(code), path], capture_output=True, text=True)


def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    done = writer(
        path,
        "with replacing(Path(sys.argv[1])) as file:",
        "    file.write(bytes(100_000)); file.flush(); os.kill(os.getpid(), 9)",
    )
    assert done.returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old"


def test_running_out_of_room_is_reported_and_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    done = writer(
        path,
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
        "try:",
        "    with replacing(Path(sys.argv[1])) as file: file.write(bytes(100_000))",
        "except FeaturelangError as error: print(error)",
    )
    assert "cannot write the file: File too large" in done.stdout
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_of_two_writers_at_once_one_wins_whole(tmp_path):
    path, both_writing = tmp_path / "model", threading.Barrier(2)

    def write(byte):
        with replacing(path) as file:
            file.write(byte * 50_000)
            both_writing.wait()
            file.write(byte * 50_000)

    threads = [threading.Thread(target=write, args=(byte,)) for byte in (b"a", b"b")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert path.read_bytes() in (b"a" * 100_000, b"b" * 100_000)


def test_replacing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert real.read_bytes() == b"new"
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with replacing(pipe) as file:
        file.write(b"new")
    assert pipe.is_fifo()
    assert os.read(reader, 10) == b"new"


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(FeaturelangError, match=r"nowhere.*No such file"),
        replacing(tmp_path / "nowhere/model"),
    ):
        pass


def test_text_as_people_save_it(tmp_path):
    path = tmp_path / "spec.fl"
    path.write_bytes(b"\xef\xbb\xbfa\r\nb\rc\n")
    assert read_text(path) == "a\nb\nc\n"
    path.write_bytes(b"a\r\nb\r\xe9")
    with pytest.raises(DataError, match=r"spec\.fl:3: the byte 0xe9"):
        read_text(path)
