"""An application with a history, whose export needs no torch."""

import json
import subprocess

from bot.tasks.demo import commit_all
from tests.scratch import DRPTE, Scratch, tiny_program

EXPORT = "set -e\n. ./library.sh\ncp model.bin model.pte\n"


class App(Scratch):
    @classmethod
    def made(cls, home):
        settings = 'export = "sh export.sh"\nreruns = 0'
        files = {".github/drpte.toml": settings, "export.sh": EXPORT, "library.sh": "true\n"}
        app = cls.application(home, files)
        app.change("Add the model", weights=4)
        return app

    def change(self, subject, files=(), weights=None):
        """Commits on the current branch, and returns the commit."""
        for name, text in dict(files).items():
            (self.root / name).write_text(text)
        if weights:
            (self.root / "model.bin").write_bytes(tiny_program(weights))
        commit_all(self.root, subject)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def call(self, *arguments):
        done = subprocess.run(
            [DRPTE, *arguments], cwd=self.root, env=self.environ, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, status=0):
        done = self.call(*arguments, "--format", "json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)
