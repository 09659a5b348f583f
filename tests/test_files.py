import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from odvlab.files import LEDGER, OutputFolder, replacing


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != LEDGER)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "faces.npz"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError("No space left on device")
    assert path.read_bytes() == b"old"
    assert names_in(tmp_path) == ["faces.npz"]


def test_permissions_are_ordinary_kept_or_private(tmp_path):
    def mode_after_writing(name, **options):
        with replacing(tmp_path / name, **options) as file:
            file.write(b"new")
        return stat.S_IMODE((tmp_path / name).stat().st_mode)

    (tmp_path / "ordinary").touch()
    (tmp_path / "guarded").touch(0o640)
    assert mode_after_writing("new") == stat.S_IMODE((tmp_path / "ordinary").stat().st_mode)
    assert mode_after_writing("guarded") == 0o640
    assert mode_after_writing("ordinary", private=True) == 0o600


def test_replacing_follows_a_link_and_names_a_bad_place(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_bytes() == b"new"
    with pytest.raises(FileNotFoundError, match="does not exist"), replacing(tmp_path / "no" / "file"):
        pass
    with pytest.raises(FileExistsError, match="folder"), replacing(tmp_path):
        pass


def test_our_files_are_replaced_and_stale_ones_deleted(tmp_path):
    output = OutputFolder(tmp_path / "out")
    output.check(["a.md"])
    assert not output.path.exists()
    output.write_all({"a.md": "one", "figures/b.pdf": b"one"})
    OutputFolder(tmp_path / "out").write_all({"a.md": "twö"}, stale=["a.md", "figures/b.pdf"])
    assert (output.path / "a.md").read_text(encoding="utf-8") == "twö"
    assert output.written() == ["a.md"]
    assert names_in(output.path / "figures") == []


@pytest.mark.parametrize("how", ["written", "edited", "linked"])
def test_a_users_file_is_neither_replaced_nor_deleted(tmp_path, how):
    output, path = OutputFolder(tmp_path), tmp_path / "summary.md"
    if how == "edited":
        output.write("summary.md", "ours")
    if how == "linked":
        output.write("summary.md", "mine").rename(tmp_path / "kept.md")
        path.symlink_to("kept.md")
    path.write_text("mine")
    with pytest.raises(FileExistsError, match=r"summary\.md"):
        output.check(["other.md", "summary.md"])
    with pytest.raises(FileExistsError, match=r"summary\.md"):
        output.write_all({"other.md": "ours", "summary.md": "ours"})
    output.remove(["summary.md"])
    assert path.read_text() == "mine"
    assert not (tmp_path / "other.md").exists()


@pytest.mark.parametrize("folder", ["photos", "photos/new/out", "alias/out", "elsewhere/out", "x/../photos"])
def test_no_folder_inside_an_input_is_accepted(tmp_path, folder):
    for name in ("photos", "elsewhere", "x"):
        (tmp_path / name).mkdir()
    (tmp_path / "alias").symlink_to("photos")
    (tmp_path / "photos/ann").symlink_to("../elsewhere")
    (tmp_path / "photos/loop").symlink_to(".")
    with pytest.raises(ValueError, match="part of the input"):
        OutputFolder(tmp_path / folder, [tmp_path / "photos", "orl"])
    OutputFolder(tmp_path / "photos-results", [tmp_path / "photos"])


def test_no_name_leads_into_an_input_or_out_of_the_folder(tmp_path):
    (tmp_path / "photos").mkdir()
    manifest = OutputFolder(tmp_path).write("images.csv", "ours, and now an input")
    output = OutputFolder(tmp_path, [tmp_path / "photos", manifest])
    for name in ("photos/figures/a.png", "images.csv", "../a.png", tmp_path / "a.png"):
        with pytest.raises(ValueError, match=r"input|leads out"):
            output.write(name, b"")
    output.remove(["images.csv"])
    assert names_in(tmp_path) == ["images.csv", "photos"]
    assert names_in(tmp_path / "photos") == []


def test_a_file_in_the_folders_place_and_a_damaged_ledger_are_named(tmp_path):
    (tmp_path / LEDGER).write_text("not a database, and long enough to be taken for none")
    with pytest.raises(NotADirectoryError, match="not a folder"):
        OutputFolder(tmp_path / LEDGER / "out")
    with pytest.raises(OSError, match="list of odvlab's files"):
        OutputFolder(tmp_path).write("a.md", "")


def test_writers_at_once_leave_the_files_of_one(tmp_path):
    names = [f"{number}.txt" for number in range(8)]

    def run(number):
        OutputFolder(tmp_path).write_all(dict.fromkeys(names[number:], str(number)), stale=names)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(6)))
    (last,) = {(tmp_path / name).read_text() for name in names_in(tmp_path)}
    assert OutputFolder(tmp_path).written() == names_in(tmp_path) == names[int(last) :]
