"""A real bare repository, in which a test makes commits."""

import itertools
import re
import subprocess
from functools import cache


class Gitlink(str):
    """The commit of a submodule."""


class Commits:
    def __init__(self, git_dir):
        self.git_dir = git_dir
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.git_dir], check=True)
        with (self.git_dir / "config").open("a") as config:
            config.write("[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n")
        self.ids, self.branches = itertools.count(1000), {}
        self.read_git = cache(self.git)

    def git(self, *arguments, stdin=None):
        command = ["git", "--git-dir", self.git_dir, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True)
        return None if done.returncode else done.stdout.decode().strip()

    def commit(self, branch, files, parent=None, merge=None):
        """Commits on `parent`, which is by default the branch's tip, or else that of main."""
        parent = parent or self.branches.get(branch) or self.branches.get("main")
        message = f"change {next(self.ids)}"
        lines = [f"commit refs/heads/{branch}", "mark :1"]
        lines += [f"committer Author <author@example.com> {next(self.ids)} +0000"]
        lines += [f"data {len(message)}", message]
        lines += [f"from {parent}"] * bool(parent) + [f"merge {merge}"] * bool(merge)
        for path, text in files.items():
            if isinstance(text, Gitlink):
                lines += [f"M 160000 {text} {path}"]
            else:
                lines += [f"M 100644 inline {path}", f"data {len(text.encode())}", text]
        script = "\n".join([*lines, "", "get-mark :1", ""]).encode()
        self.branches[branch] = self.git("fast-import", "--quiet", "--force", stdin=script)
        return self.branches[branch]

    def merge_base(self, base, head):
        return self.read_git("merge-base", self.branches.get(base, base), head)

    def changed(self, base, head):
        diff = self.read_git("diff", "--full-index", self.merge_base(base, head), head)
        files = []
        for part in f"\n{diff}".split("\ndiff --git a/")[1:]:
            header, hunk, rest = part.partition("\n@@")
            file = {"filename": header.split()[0], "sha": re.search(r"\.\.(\w{40})", header)[1]}
            files.append(file | ({"patch": f"@@{rest}"} if hunk else {}))
        return files
