"""Doing at once what the app and the server do in the background: vectors, and a model's summaries."""

from dataclasses import dataclass

from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.recall.meaning import models
from contextui.recall.meaning.index import Indexed, index_all
from contextui.recall.summarising.endpoint import Endpoint
from contextui.recall.summarising.writing import Summarised, summarise_all
from contextui.text import counted


@dataclass(frozen=True)
class Done:
    """Each is None if it is turned off."""

    vectors: Indexed | None
    summaries: Summarised | None


def index(space: Workspace, progress: models.Progress | None = None, *, anew: bool = False) -> Done:
    """Trouble with either does not keep the other from being done. It fails if a model could do nothing at all."""
    if (endpoint := Endpoint.chosen(space.settings)) is None:
        return Done(index_all(space, progress, anew=anew), None)
    vectors, failures = None, []
    try:
        vectors = index_all(space, progress, anew=anew) if models.chosen(space.settings) else None
    except models.ModelUnavailable as error:
        failures.append(str(error))
    summaries = summarise_all(space.store, endpoint, progress)
    if summaries.problem:
        account = f"{summaries.problem} Extracted summaries stay for {counted(summaries.left, 'note')}."
        if summaries.written and not failures:
            space.notice(account)
        else:
            failures.append(account + " The vectors are up to date." * bool(vectors))
    if failures:
        raise ContextuiError(" ".join(failures))
    return Done(vectors, summaries)
