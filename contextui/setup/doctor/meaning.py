"""The check of the model and its vectors."""

from collections.abc import Iterator

from contextui.errors import BadInput, ContextuiError
from contextui.recall import models
from contextui.recall.vector_index import Index
from contextui.settings import Settings
from contextui.setup.doctor.findings import Patient, Verdict, from_error, ok, warning
from contextui.text import counted


def model(patient: Patient) -> Iterator[Verdict]:
    """It really runs the model, and never downloads it."""
    try:
        chosen = models.chosen(Settings(patient.home))
    except BadInput:
        yield warning("The model was not checked.", "Mend the settings first.")
        return
    if chosen is None:
        yield ok("Search by meaning is turned off.")
    elif not chosen.is_here and not chosen.is_local:
        way_out = "Run `contextui index`."
        try:
            models.require_runtime(chosen)
        except models.ModelUnavailable as error:
            way_out = str(error)
        yield warning(f"{chosen.name} is not downloaded, so search goes by words alone.", way_out)
    else:
        try:
            size = len(models.load(chosen).query("Is this working?"))
            waiting = Index.of(patient.store, chosen).file.queue_length() if patient.store else 0
        except ContextuiError as error:
            yield from_error(str(error))
            return
        if waiting:
            yield warning(f"{counted(waiting, 'record')} can be found only by words so far.", "Run `contextui index`.")
        else:
            whole = ", and no record lacks its vector" if patient.store else ""
            yield ok(f"{chosen.name} works, with {size} dimensions{whole}.")
