"""The parts of GitHub's answers that we read. Times are ISO 8601 in UTC, so they sort as text."""

from msgspec import Struct, field


class Payload(Struct, frozen=True, kw_only=True):
    """Fields that we do not declare are ignored."""


class User(Payload, frozen=True):
    login: str
    type: str = "User"


def login_of(user: User | None) -> str:
    """A deleted account has no user."""
    return user.login if user else ""


class Named(Payload, frozen=True):
    name: str


class Repo(Payload, frozen=True):
    id: int
    owner: User | None = None
    default_branch: str = ""
    private: bool = False


class Branch(Payload, frozen=True):
    ref: str
    sha: str
    repo: Repo | None = None  # None once a fork is deleted


class Pull(Payload, frozen=True):
    number: int
    state: str
    head: Branch
    base: Branch
    updated_at: str
    user: User | None = None
    labels: tuple[Named, ...] = ()
    closed_at: str | None = None
    merged_at: str | None = None
    mergeable: bool | None = None  # None until GitHub has worked it out
    locked: bool = False

    @property
    def is_from_a_fork(self) -> bool:
        return not (self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id)

    @property
    def is_from_an_outsider(self) -> bool:
        """A fork's run, like Dependabot's, has a read-only token and none of our secrets."""
        return self.is_from_a_fork or login_of(self.user) == "dependabot[bot]"

    @property
    def label_names(self) -> set[str]:
        # GitHub's labels ignore letter case.
        return {label.name.lower() for label in self.labels}


class Reactions(Payload, frozen=True):
    thumbs_up: int = field(name="+1", default=0)


class Comment(Payload, frozen=True):
    id: int
    created_at: str
    updated_at: str
    body: str = ""
    user: User | None = None
    html_url: str = ""
    reactions: Reactions = Reactions()


class Reaction(Payload, frozen=True):
    user: User | None = None


class IssueEvent(Payload, frozen=True):
    event: str
    created_at: str
    actor: User | None = None
    label: Named | None = None


class WorkflowRun(Payload, frozen=True):
    id: int
    event: str
    head_sha: str
    created_at: str
    updated_at: str
    html_url: str
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int = 1
    run_started_at: str = ""  # of the latest attempt
    display_title: str = ""
    path: str = ""  # of the workflow's file
    head_branch: str | None = None
    head_repository: Repo | None = None
    triggering_actor: User | None = None

    def comes_from(self, repository: Repo | None) -> bool:
        source = self.head_repository
        return bool(repository and source and source.id == repository.id)

    def is_of_the_trunk(self, home: Repo) -> bool:
        """Only a push to the repository itself speaks for a commit of its default branch."""
        is_on_trunk = self.comes_from(home) and self.head_branch == home.default_branch
        return self.event == "push" and is_on_trunk

    @property
    def awaits_approval(self) -> bool:
        return "action_required" in (self.status, self.conclusion)

    @property
    def under_way(self) -> bool:
        return self.status != "completed" and not self.awaits_approval

    @property
    def was_stopped(self) -> bool:
        return self.conclusion in ("cancelled", "timed_out")

    @property
    def freshness(self) -> tuple[int, str, bool]:
        """Of two views of one run, the later has the greater value."""
        return self.run_attempt, self.updated_at, self.status == "completed"

    @property
    def progress(self) -> str:
        """This text changes whenever the run does anything that a comment shows."""
        return f"{self.id}.{self.run_attempt}.{self.under_way}.{self.conclusion}"


class RunJob(Payload, frozen=True):
    id: int  # also that of its check run
    name: str = ""
    conclusion: str | None = None
    started_at: str | None = None


class Annotation(Payload, frozen=True):
    message: str | None = None


class Origin(Payload, frozen=True):
    repository_id: int
    head_repository_id: int | None = None
    head_branch: str | None = None
    id: int = 0


class Artifact(Payload, frozen=True):
    id: int
    name: str
    expired: bool
    created_at: str | None = None
    workflow_run: Origin | None = None

    def is_from(self, default_branch: str) -> bool:
        """A search by name also finds what PRs uploaded."""
        run = self.workflow_run
        if not run or self.expired:
            return False
        return run.head_repository_id == run.repository_id and run.head_branch == default_branch

    @property
    def upload_order(self) -> tuple[str, int]:
        """Ids alone are not in time order."""
        return self.created_at or "", self.id


class ChangedFile(Payload, frozen=True):
    filename: str
    previous_filename: str | None = None
    status: str = ""
    sha: str | None = None
    patch: str = ""  # absent for a binary file or a long diff


class CommitId(Payload, frozen=True):
    sha: str


class Compared(Payload, frozen=True):
    merge_base_commit: CommitId
    files: tuple[ChangedFile, ...] = ()


class CommitStatus(Payload, frozen=True):
    context: str
    state: str
    created_at: str
    description: str | None = None


class CheckOutput(Payload, frozen=True):
    annotations_count: int = 0


class CheckRun(Payload, frozen=True):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    external_id: str | None = None
    output: CheckOutput = CheckOutput()
