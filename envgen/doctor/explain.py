"""Combine the messages that a report shows with what the matrix knows, into one cause."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from envgen.catalog import Catalog
from envgen.doctor import hypotheses
from envgen.doctor.hypotheses import ARCHITECTURE, Hypothesis
from envgen.doctor.log.extract import Extractor
from envgen.doctor.log.facts import Fact
from envgen.doctor.log.normal_form import ReportText
from envgen.doctor.log.signatures import SignatureMatch, match_signatures, other_exception
from envgen.doctor.reported_setup import Setup
from envgen.model import Build


@dataclass(frozen=True)
class Explanation:
    setup: Setup
    hypothesis: Hypothesis
    shown: tuple[SignatureMatch, ...] = ()  # the most telling first


class Explainer:
    def __init__(
        self, report: ReportText, given: Sequence[Fact], installed: Mapping[str, Build], catalog: Catalog
    ) -> None:
        self._catalog = catalog
        self._extractor = Extractor(report, given, catalog)
        self._installed = installed
        self._setups: dict[str | None, Setup] = {}
        self.framework = self._extractor.framework()
        self.exception = other_exception(report)
        self._seen = match_signatures(report, catalog.diagnostics.signatures, self._extractor.raised_in())

    def explain(self) -> Explanation:
        """Take the firmest ground first."""
        warnings = self._of_kind("warning")
        ways: list[tuple[Callable[[SignatureMatch], Explanation | None], list[SignatureMatch]]] = [
            (self._named, self._of_kind("error")),
            (self._singled_out, self._of_kind("symptom")),
            (self._named, [seen for seen in warnings if not seen.signature.often_harmless]),
            (self._suspected, self._of_kind("symptom")),
            (self._usual_cause, self._of_kind("symptom")),
            (self._named, self._of_kind("general")),
            (self._named, [seen for seen in warnings if seen.signature.often_harmless]),
        ]
        for way, candidates in ways:
            for match in candidates:
                if found := way(match):
                    return found
        return self._from_facts_alone()

    def lines(self, explanation: Explanation) -> list[str]:
        """Quote the deciding lines, then others that the same cause accounts for."""
        cause = explanation.hypothesis.cause
        others = [
            seen
            for seen in self._seen
            if cause in seen.signature.causes and not seen.signature.often_harmless
        ]
        quoted: list[SignatureMatch] = []
        for seen in (*explanation.shown, *others):
            if all(
                abs(seen.position - other.position) > 120 and seen.quote != other.quote for other in quoted
            ):
                quoted.append(seen)
        return [seen.quote for seen in sorted(quoted[:3], key=lambda seen: seen.position)]

    def _of_kind(self, kind: str) -> list[SignatureMatch]:
        return [seen for seen in self._seen if seen.signature.kind == kind]

    def _setup(self, match: SignatureMatch | None = None) -> Setup:
        own = match.signature.framework if match else None
        name = own or (self.framework.value if self.framework else None)
        if name not in self._setups:
            facts = self._extractor.facts(name)
            self._setups[name] = Setup(
                self._catalog.products.get(name or ""), facts, self._installed.get(name or ""), self._catalog
            )
        return self._setups[name]

    def _named(self, match: SignatureMatch) -> Explanation | None:
        """Take a message at its word, with whatever the matrix adds to the same cause."""
        setup, signature = self._setup(match), match.signature
        if signature.decisive:
            found = hypotheses.missing_kernels(setup)
            if signature.compiler and not (found and found.cause in ARCHITECTURE):
                found = hypotheses.old_compiler(setup)
            return Explanation(setup, found, (match,)) if found else None
        if signature.causes == ("gpu-too-old",) and (found := hypotheses.newest_generation(setup)):
            return Explanation(setup, found, (match,))
        answers = (
            _ask(setup, cause, ("fails", "partial", "jit"), True) for cause in reversed(signature.causes)
        )
        found = next(filter(None, answers), None)
        # A warning that is often harmless proves nothing by itself.
        loose = signature.kind in ("hint", "general")
        likely = signature.likely or loose or (signature.often_harmless and found is None)
        return Explanation(setup, replace(found or Hypothesis(signature.causes[0]), likely=likely), (match,))

    def _singled_out(self, symptom: SignatureMatch) -> Explanation | None:
        """Let a firm warning, the judge or a harmless-looking warning pick among a symptom's causes."""
        setup, signature = self._setup(symptom), symptom.signature
        clues = [*self._of_kind("warning"), *self._of_kind("general"), *self._of_kind("hint")]
        warnings = [seen for seen in clues if set(seen.signature.causes) & set(signature.causes)]
        firm = [
            seen
            for seen in warnings
            if seen.signature.kind == "warning" and not seen.signature.often_harmless
        ]
        if found := self._backed(symptom, firm):
            return found
        if signature.decisive:
            return self._named(symptom)
        for cause in signature.causes:
            if judged := _ask(setup, cause, signature.verdicts, cause in signature.stated):
                return Explanation(setup, judged, (symptom,))
        return self._backed(symptom, [seen for seen in warnings if seen not in firm])

    def _backed(self, symptom: SignatureMatch, warnings: Sequence[SignatureMatch]) -> Explanation | None:
        for warning in warnings:
            if found := self._named(warning):
                return replace(found, shown=(warning, symptom))
        return None

    def _suspected(self, symptom: SignatureMatch) -> Explanation | None:
        setup, signature = self._setup(symptom), symptom.signature
        if signature.decisive or "gpu-too-new" not in signature.causes:
            return None
        found = hypotheses.suspicion(setup, signature.typical)
        if signature.typical and not found:
            found = hypotheses.old_toolkit(setup)
        return Explanation(setup, found, (symptom,)) if found and found.cause in signature.causes else None

    def _usual_cause(self, symptom: SignatureMatch) -> Explanation | None:
        cause, setup = symptom.signature.otherwise, self._setup(symptom)
        if cause is None or (symptom.signature.only_if_fitting and hypotheses.may_be_too_new(setup)):
            return None
        return Explanation(setup, Hypothesis(cause, likely=True), (symptom,))

    def _from_facts_alone(self) -> Explanation:
        """A stack that cannot work explains a report, unless it only asks, or shows another exception."""
        setup, shown = self._setup(), tuple(seen for seen in self._seen if seen.signature.kind != "hint")[:1]
        found = None
        question = not shown and setup.facts.value("topic") == "question"
        if (setup.is_narrow or setup.leans_on_toolkit) and not (self.exception or question):
            # With no sign of a failure, nothing ties the GPU to the one release of several that fails.
            found = hypotheses.architecture(setup, ("fails",), any_attempt=bool(shown))
            if not found and setup.is_narrow and all(seen.signature.often_harmless for seen in shown):
                found = hypotheses.driver(setup) or _wanted_gpu(setup)
        if found:
            return Explanation(setup, replace(found, likely=not setup.installed), shown)
        return Explanation(setup, Hypothesis("unknown"), shown)


def _wanted_gpu(setup: Setup) -> Hypothesis | None:
    """A build for the CPU is a fault only where a GPU or CUDA is in play."""
    found = hypotheses.cpu_build(setup) if setup.gpus or setup.toolkit else None
    return found if found and not found.likely else None


def _ask(setup: Setup, cause: str, verdicts: Sequence[str], libraries: bool) -> Hypothesis | None:
    """See whether the matrix bears a cause out."""
    found = None
    if cause in ARCHITECTURE:
        found = hypotheses.architecture(setup, verdicts)
    elif cause == "driver-too-old":
        found = hypotheses.driver(setup) or (hypotheses.compiler_ahead(setup) if libraries else None)
    elif cause == "cpu-build":
        found = hypotheses.cpu_build(setup)
    elif cause in ("cuda-library-missing", "cudnn-mismatch") and libraries:
        found = hypotheses.libraries(setup)
    return found if found and found.cause == cause else None
