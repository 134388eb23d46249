"""The diffs of the page, for changes that git prints in odd ways."""

from b2m.serve.work_data import with_diffs

ODD = r"""
echo good > src/right
mv 'src/old name' 'src/new	名前'
rm src/link; ln -s left src/link
printf '\0\1' > src/binary
printf 'diff --git a/x b/x\r\n\377\n' > src/patch
seq 400000 > src/huge
"""


def test_each_file_gets_its_own_patch(sketch):
    sketch.put("src/old name", "a line that stays\n" * 5)
    sketch.put("src/link", "a plain file\n")
    sketch.commit()
    sketch.run("run", "--no-sandbox", "--agent", ODD)
    work = with_diffs(sketch.root, None)
    [files] = work.diffs.values()
    by_path = {file.path.removeprefix("src/"): file for file in files}
    assert by_path.keys() == {"right", "new\t名前", "link", "binary", "patch", "huge"}
    assert by_path["new\t名前"].was == "src/old name"
    assert all(text in by_path["link"].patch for text in ("-a plain file", "+left"))
    assert "Binary files" in by_path["binary"].patch
    assert by_path["patch"].patch.endswith("+diff --git a/x b/x\r\n+\ufffd\n")
    assert (by_path["huge"].added, by_path["huge"].patch) == (400_000, None)
    assert by_path["right"].patch.endswith("+good\n")
    assert work.merge is None
