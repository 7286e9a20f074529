"""The step that surveys a finished module: how large each part is, and what keeps it there."""

import marshal
from typing import NamedTuple

from linkplan.journal.record import InputSurvey, Survey, SymbolSurvey
from linkplan.run.step import Codec, Context, Outcome, Step


def survey_step(module: Step) -> Step:
    """Its facts are the `Survey`."""
    codec = Codec(_serialize, _deserialize)
    return Step(
        "",
        "measuring",
        SurveyModule(),
        (module,),
        facts_codec=codec,
        caches="facts",
        runs_in="this process",
    )


class SurveyModule(NamedTuple):
    def run(self, context: Context) -> Outcome:
        from linkplan.analysis.survey import survey

        return Outcome(True, survey(context.values[0].module()))


def _serialize(survey: Survey) -> bytes:
    symbols = {name: tuple(each) for name, each in survey.symbols.items()}
    return marshal.dumps((symbols, list(map(tuple, survey.inputs)), survey.shared_debug_size))


def _deserialize(entry: bytes) -> Survey:
    symbols, inputs, shared_debug_size = marshal.loads(entry)
    return Survey(
        {name: SymbolSurvey._make(each) for name, each in symbols.items()},
        tuple(map(InputSurvey._make, inputs)),
        shared_debug_size,
    )
