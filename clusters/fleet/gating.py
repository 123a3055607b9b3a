"""Gathers the evidence for and against one version, for `gate`."""

from collections.abc import Iterator, Sequence

from clusters.analysis.fleet.cohorts import Sighting
from clusters.analysis.fleet.exact import Split
from clusters.analysis.fleet.gate import FEWEST_NODES, Decision, Outcome, decide, without_bad_versions
from clusters.analysis.fleet.images import UNKNOWN_VERSION, is_newer, parse_image, short_digest, spellings_of
from clusters.analysis.wording import agree, count, listing
from clusters.documents import Document
from clusters.fleet.directory import Directory
from clusters.fleet.overview import Overview, overviews


def gate_document(directory: Directory, agent: str, typed_version: str, fewest_nodes: int) -> Document:
    overview = overviews(directory, [directory.agent(agent)])[0]
    version = version_named(overview, typed_version)
    outcome, sentence, split = judge_version(overview, version, fewest_nodes)
    answer = {
        "agent": overview.agent.name,
        "version": version,
        "outcome": outcome.value,
        "sentence": sentence,
    }
    return {**answer, **split._asdict()}


def version_named(overview: Overview, typed: str) -> str:
    """A pipeline may hold a tag, with or without its v, a digest or a whole image reference."""
    runs, typed = overview.everywhere, typed.strip()
    known = {run.version for run in runs.runs}
    if typed.startswith("sha256:"):
        spellings = [short_digest(typed)]
    elif ":" in typed.partition("@")[0] or "/" in typed:
        spellings = [*spellings_of(parse_image(typed).version), parse_image(typed).digest]
    else:
        tag = parse_image(f"image:{typed}").version
        spellings = [*spellings_of(tag), parse_image(typed).digest, short_digest(f"sha256:{typed}")]
    by_digest = {run.digest: run.version for run in runs.runs if run.digest}
    found = (by_digest.get(each, each) for each in spellings)
    return next((each for each in found if each in known), typed)


def judge_version(overview: Overview, version: str, fewest_nodes: int = FEWEST_NODES) -> Decision:
    """Only the chosen clusters speak for the version. If it is alone there, it is compared with the rest."""
    subject = f"{overview.agent.name} {version}"
    chosen = overview.directory.chosen
    evidence = [each for each in overview.everywhere.all_evidence() if each.cohort.nodes]
    own = [each for each in evidence if each.version == version and each.cluster in chosen]
    if not own:
        running = listing([line.version for line in overview.versions], 10) or "none"
        sentence = f"Too little evidence on {subject}: no node is known to run it. Running now: {running}."
        return Decision(Outcome.TOO_LITTLE_EVIDENCE, sentence + _unknown(overview), Split())
    every_other = [each for each in evidence if each.version not in (version, UNKNOWN_VERSION)]
    others = without_bad_versions(every_other)
    nearby = [each for each in others if each.cluster in chosen]
    is_widened = sum(each.cohort.judged for each in nearby) < FEWEST_NODES and len(nearby) < len(others)
    decision = decide(subject, own, others if is_widened else nearby, fewest_nodes)
    notes = " The other versions are counted outside the selector too." if is_widened else ""
    if bad := sorted({each.version for each in every_other} - {each.version for each in others}):
        notes += f" It is not compared with {listing(bad)}, which did worse than the rest."
    if any(not each.is_current for each in own):
        notes += " This includes nodes that no longer run it."
    if decision.outcome is not Outcome.WORSE:
        notes += "".join(_pair_notes(overview, version, own))
    sentence = f"{decision.sentence}{notes}{_unknown(overview)} {overview.old_dumps}"
    return decision._replace(sentence=sentence.strip())


def _pair_notes(overview: Overview, version: str, own: Sequence[Sighting]) -> Iterator[str]:
    """A ring can do well only because it lacks the nodes that matter."""
    for line in overview.pairs:
        pair = line.pair
        if pair.version == version:
            yield f" {line.sentence}"
        elif is_newer(version, pair.version) and not any(
            each.cohort.judged and each.cohort.value_of(pair.attribute) == pair.value for each in own
        ):
            yield f" It has not been tried on {line.where}, where {pair.version} has failed."


def _unknown(overview: Overview) -> str:
    if not (names := [member.name for member in overview.unknown]):
        return ""
    verb = agree(len(names), "is unknown, and counts", "are unknown, and count")
    return f" {count(len(names), 'cluster')} ({listing(names)}) {verb} as no evidence."
