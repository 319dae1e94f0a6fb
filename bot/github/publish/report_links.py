"""Points a comment at its report's page, whose address exists only once it is uploaded."""

import re

from msgspec.structs import replace

from bot.github.client.repository import Repository
from bot.github.comment_state import comment_body, find_posted, marked, visible_text
from bot.github.publish.merge_queue import QUEUE_MARKER

MAX_PAGES = 5  # action.yml has a step to upload each
PAGE = re.compile(r"drpte-pr-(\d+)(-queue)?-attempt-\d+\.html")


def link_pages(repository: Repository, run: int, run_url: str, login: str) -> None:
    """Until this is done, the comments link to the list of the run's artifacts."""
    for artifact in repository.artifacts(run):
        if not (page := PAGE.fullmatch(artifact.name)):
            continue
        old, new = f"]({run_url}#artifacts)", f"]({run_url}/artifacts/{artifact.id})"
        comments = repository.comments(int(page[1]))
        posted = find_posted(comments, login)
        if page[2]:
            for reply in marked(comments, login, QUEUE_MARKER):
                if old in reply.body:
                    repository.edit_comment(reply.id, reply.body.replace(old, new))
        elif posted.comment and posted.is_intact and old in posted.comment.body:
            state, result = posted.state, posted.state.result
            if result:
                state = replace(state, result=replace(result, text=result.text.replace(old, new)))
            text = visible_text(posted.comment).replace(old, new)
            repository.edit_comment(posted.comment.id, comment_body(state, text)[1])
