"""The step that surveys a finished module. Its facts are the Survey."""

import marshal
from functools import partial

from linkplan.journal.survey import InputSurvey, Survey, SymbolSurvey
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Codec, Context, Kind, Outcome, Step


def survey_step(module: Step) -> Step:
    return Step(
        Kind(4, "measuring", facts=Codec(_pack, _unpack)),
        "",
        key_of("survey", module.key),
        {},
        partial(_survey, module.key),
        inputs=(module,),
        runs_in="this process",
        caches="facts",
    )


def _survey(module: str, context: Context) -> Outcome:
    from linkplan.analysis.survey import survey

    return Outcome(True, survey(context.values[module].module()))


def _pack(survey: Survey) -> bytes:
    symbols = {name: tuple(each) for name, each in survey.symbols.items()}
    return marshal.dumps((symbols, list(map(tuple, survey.inputs)), survey.shared_debug_size))


def _unpack(entry: bytes) -> Survey:
    symbols, inputs, shared_debug_size = marshal.loads(entry)
    return Survey(
        {name: SymbolSurvey._make(each) for name, each in symbols.items()},
        tuple(map(InputSurvey._make, inputs)),
        shared_debug_size,
    )
