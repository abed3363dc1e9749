"""From a report to everything that `envgen doctor` says about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from envgen.catalog import Catalog
from envgen.doctor import hypotheses
from envgen.doctor.explain import Explainer, Explanation
from envgen.doctor.fixes import advice, broken_caps, fixes, install
from envgen.doctor.hypotheses import ARCHITECTURE, Hypothesis, build_name, gpu_name
from envgen.doctor.log.facts import NAMES, Fact
from envgen.doctor.log.normal_form import ReportText
from envgen.doctor.messages import Message, Step, title
from envgen.doctor.reported_setup import Setup
from envgen.model import Build, Gpu


@dataclass(frozen=True)
class LiveEnvironment:
    """What was read from a live environment."""

    text: str = ""  # its packages, as a report would list them
    facts: tuple[Fact, ...] = ()
    builds: dict[str, Build] = field(default_factory=dict)  # by framework
    absent: dict[str, tuple[str, ...]] = field(default_factory=dict)  # CUDA libraries, by framework


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    summary: Message
    likely: bool = False  # the usual cause of such a report, and not a proven one
    reasons: Sequence[Message] = ()
    lines: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    steps: Sequence[Step] = ()
    notes: Sequence[Message] = ()
    missing: Sequence[str] = ()
    sources: Sequence[str] = ()


def diagnose(
    text: str, catalog: Catalog, given: Sequence[Fact] = (), live: LiveEnvironment | None = None
) -> Diagnosis:
    environment = live or LiveEnvironment()
    report = ReportText(f"{text}\n{environment.text}", catalog.diagnostics.parts)
    explainer = Explainer(report, [*given, *environment.facts], environment.builds, catalog)
    explanation = explainer.explain()
    setup = explanation.setup
    if not (explanation.shown or setup.framework or setup.gpus or live):
        summary = Message("unrelated" if report.text else "nothing-to-read")
        return Diagnosis("unknown", summary, steps=[Step(Message("paste-the-error"))])
    if live and not (live.builds or text.strip()):
        return Diagnosis("unknown", Message("no-framework-here"), steps=[Step(Message("other-interpreter"))])
    if explanation.hypothesis.cause == "unknown" and (
        absent := environment.absent.get(setup.framework.name if setup.framework else "")
    ):
        reasons = [Message("library-absent", libraries=list(absent))]
        explanation = Explanation(setup, Hypothesis("cuda-library-missing", reasons, absent=absent))
    diagnosis = _diagnosis_of(explanation, explainer)
    if diagnosis.cause == "unknown":
        diagnosis = _undecided(_asking(diagnosis, setup, bool(live)), setup, explainer.exception)
    elif diagnosis.cause == "driver-too-old" and not explanation.hypothesis.build:
        diagnosis = _asking(diagnosis, setup, bool(live))
    if diagnosis.cause == "unknown" or (diagnosis.cause == "dependency-drift" and not _has_pin(explanation)):
        diagnosis = _with_caps(diagnosis, setup, report, blame=bool(live) and not explanation.shown)
    return diagnosis


def _diagnosis_of(explanation: Explanation, explainer: Explainer) -> Diagnosis:
    setup, found, shown = explanation.setup, explanation.hypothesis, explanation.shown
    gpu = found.gpu or next(iter(setup.gpus), None)
    reasons, notes = list(found.reasons), []
    own_summary = "extension" if found.in_extension else shown[0].signature.summary if shown else None
    if shown and _speaks_for(explanation):
        signature = shown[0].signature
        reasons.insert(0, Message(signature.says, pin=signature.pin, **shown[0].details))
    if found.cause in ("not-environment", "out-of-memory", "unknown") and (fit := setup.fitting()):
        reasons.append(Message("stack-fits", build=hypotheses.named(setup, fit.build), gpu=gpu_name(fit.gpu)))
    if (
        found.cause not in ARCHITECTURE
        and setup.is_narrow
        and (bad := hypotheses.architecture(setup, ("fails",)))
    ):
        assert bad.build is not None
        remark = "also-fails" if shown or explainer.exception else "would-fail"
        notes.append(Message(remark, build=build_name(bad.build), gpu=gpu_name(bad.gpu)))
    facts = list(_facts(setup, gpu, found, explainer.framework))
    return Diagnosis(
        cause=found.cause,
        summary=Message(own_summary or found.cause, framework=title(setup.framework), gpu=gpu_name(gpu)),
        likely=found.likely,
        reasons=reasons,
        lines=explainer.lines(explanation) or ([] if found.cause == "unknown" else _stack_lines(facts)),
        facts=facts,
        steps=fixes(explanation, gpu),
        notes=notes,
        sources=[source for seen in shown[:1] for source in seen.signature.sources],
    )


def _stack_lines(facts: Sequence[Fact]) -> list[str]:
    """Where no error message decides, the lines that name the stack do."""
    telling = (fact for fact in facts if fact.name in ("gpu", "version", "cuda", "toolkit", "driver"))
    return list(dict.fromkeys(fact.quote for fact in telling if fact.quote))[:3]


def _speaks_for(explanation: Explanation) -> bool:
    """A symptom's own sentence is about its usual cause, and would mislead beside another."""
    signature = explanation.shown[0].signature
    usual = explanation.hypothesis.cause in (signature.otherwise, "unknown")
    return signature.kind != "symptom" or signature.decisive or usual


def _facts(setup: Setup, gpu: Gpu | None, found: Hypothesis, framework: Fact | None) -> Iterator[Fact]:
    chosen = {name: setup.facts.first(name) for name in NAMES}
    if gpu:
        named = next((fact for fact in setup.facts.every("gpu") if fact.value == gpu.name), None)
        stated = (
            fact for fact in setup.facts.every("compute_capability") if fact.value == str(gpu.capability)
        )
        derived = Fact("compute_capability", str(gpu.capability), "inferred", named.quote if named else "")
        chosen |= {"gpu": named, "compute_capability": next(stated, derived)}
    if setup.framework:
        same = framework and framework.value == setup.framework.name
        chosen["framework"] = framework if same else Fact("framework", setup.framework.name, "inferred")
    if not chosen["cuda"] and found.build and found.build.cuda and (setup.versions or setup.toolkit):
        chosen["cuda"] = Fact("cuda", found.build.cuda, "inferred")
    return (fact for fact in chosen.values() if fact)


def _asking(diagnosis: Diagnosis, setup: Setup, live: bool) -> Diagnosis:
    """Say which facts would settle the cause, or make the fix exact."""
    known = {fact.name for fact in diagnosis.facts}
    wanted = {
        "gpu": bool(setup.gpus),
        "framework": "framework" in known,
        "version": "version" in known,
        "cuda": "cuda" in known or len(setup.possible) == 1,
        "driver": bool(setup.driver),
    }
    missing = [name for name, there in wanted.items() if not there]
    if not missing:
        return diagnosis
    ask = advice("missing-here" if live else "missing", setup, names=[Message(name) for name in missing])
    steps = [ask, *diagnosis.steps] if diagnosis.cause == "unknown" else [*diagnosis.steps, ask]
    return replace(diagnosis, steps=steps, missing=missing)


def _undecided(diagnosis: Diagnosis, setup: Setup, exception: str | None) -> Diagnosis:
    steps = diagnosis.steps or [Step(Message("try-the-cpu"))]
    if diagnosis.lines:
        return replace(diagnosis, steps=steps)
    if exception:
        reasons = [Message("other-exception"), *diagnosis.reasons]
        return replace(diagnosis, reasons=reasons, lines=[exception], steps=steps)
    summary = Message("no-fault") if setup.fitting() else diagnosis.summary
    return replace(diagnosis, summary=summary, steps=[*diagnosis.steps, Step(Message("paste-the-error"))])


def _has_pin(explanation: Explanation) -> bool:
    return any(seen.signature.pin or seen.signature.target for seen in explanation.shown)


def _with_caps(diagnosis: Diagnosis, setup: Setup, report: ReportText, blame: bool) -> Diagnosis:
    broken = list(broken_caps(setup, report))
    if not broken:
        return diagnosis
    remarks, pins = [remark for remark, _ in broken], install([pin for _, pin in broken])
    if blame:
        drift = Message("dependency-drift")
        return replace(diagnosis, cause=drift.key, summary=drift, likely=True, reasons=remarks, steps=[pins])
    return replace(diagnosis, notes=[*diagnosis.notes, *remarks], steps=[pins, *diagnosis.steps])
