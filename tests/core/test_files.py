import os

import pytest

from ctcasr import CtcasrError
from ctcasr.core.compressed import compressing, decompressing
from ctcasr.core.files import read_text, write_text
from ctcasr.core.outputs import check_output, guarding_inputs
from ctcasr.core.threads import cgroup_quotas


def test_a_file_that_was_read_is_not_replaced_under_any_name(tmp_path):
    write_text(tmp_path / "a", "kept")
    (tmp_path / "link").symlink_to("a")
    with guarding_inputs():
        read_text(tmp_path / "a")
        with guarding_inputs(), pytest.raises(CtcasrError, match="one of the inputs"):
            write_text(tmp_path / "link", "lost")
    with pytest.raises(CtcasrError, match="already exists"):
        check_output(tmp_path / "a", overwrite=False)
    assert read_text(tmp_path / "a") == "kept"


def test_only_old_scratch_files_are_removed(tmp_path):
    for name in (".ctcasr-partial-old", ".ctcasr-partial-new", ".other"):
        (tmp_path / name).touch()
    for name in (".ctcasr-partial-old", ".other"):
        os.utime(tmp_path / name, (0, 0))
    write_text(tmp_path / "a", "")
    assert {path.name for path in tmp_path.iterdir()} == {"a", ".ctcasr-partial-new", ".other"}


@pytest.mark.parametrize("suffix", [".txt", ".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_are_known_by_content(tmp_path, suffix):
    with compressing(tmp_path / f"a{suffix}") as file:
        file.write(b"words " * 999)
    renamed = (tmp_path / f"a{suffix}").rename(tmp_path / "b")
    with decompressing(renamed, "utf-8") as file:
        assert file.read() == b"words " * 999
    assert (renamed.stat().st_size < 999) == (suffix != ".txt")


@pytest.mark.parametrize(
    "group, files, quotas",
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, [3]),
        ("4:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "50000"}, [1]),
        ("4:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, []),
    ],
)
def test_a_containers_cpu_quota(tmp_path, group, files, quotas):
    write_text(tmp_path / "proc/self/cgroup", f"{group}\n")
    for name, text in (files | {"cpu,cpuacct/cpu.cfs_period_us": "100000"}).items():
        write_text(tmp_path / "sys/fs/cgroup" / name, f"{text}\n")
    assert cgroup_quotas(tmp_path) == quotas
