"""The faults that the model and the races have found, each in its shortest form."""

from __future__ import annotations

import errno

from fixture import Fixture


class Found(Fixture):
    def test_a_refused_rename_leaves_the_empty_held_folder_at_its_target(self) -> None:
        self.mount()
        self.agent("mkdir .claude; echo x >.claude/f; rm .claude/f")
        with self.assertRaises(OSError) as refusal:
            (self.mnt / "src").rename(self.mnt / ".claude")
        self.assertEqual(refusal.exception.errno, errno.EXDEV)
        self.unmount()
        self.mount()
        self.agent("test -d .claude")
