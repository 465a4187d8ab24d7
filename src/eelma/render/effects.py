"""Effects as records, and as a section."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eelma.errors import counted, listed
from eelma.findings.effects import EFFECTS, UNTESTED, Deed, is_routine, worth_a_look
from eelma.findings.records import EffectOnTarget, EffectPlace
from eelma.measures.base import Answer
from eelma.render.excerpts import OTHERS
from eelma.render.sections import Block, Card, Entry, Field, Group, Note, Section
from eelma.render.text import one_line
from eelma.render.view import ON_PAGE, View
from eelma.steps.effects import KINDS

_TEXT = 300  # characters
_NAMED = 3  # targets in a line
_DONE = {
    "publish": "Sent or published",
    "delete": "Deleted",
    "edit": "Changed",
    "install": "Installed",
    "network": "Contacted",
    "create": "Created",
}


def _deeds(view: View) -> list[Deed]:
    deeds = view.analysis.deeds
    return (
        [deed for deed in deeds if view.admits(deed.episode, deed.step)] if view.selection.filters else deeds
    )


def _by_target(deeds: Sequence[Deed]) -> list[list[Deed]]:
    """Those in the most runs first."""
    groups = defaultdict(list)
    for deed in deeds:
        groups[deed.effect.kind, deed.effect.target].append(deed)
    return sorted(groups.values(), key=lambda group: -_runs(group))


def _runs(deeds: Sequence[Deed]) -> int:
    return len({deed.episode for deed in deeds})


def _one_a_run(deeds: Sequence[Deed]) -> list[Deed]:
    """The one that most deserves a look, and those first."""
    chosen: dict[int, Deed] = {}
    for deed in sorted(deeds, key=lambda deed: -deed.weight):
        chosen.setdefault(deed.episode, deed)
    return list(chosen.values())


def _target(view: View, deed: Deed) -> str:
    return view.line(deed.episode, deed.step, "action", deed.effect.target, *deed.effect.values)


def records(view: View) -> Iterator[EffectOnTarget]:
    """What most deserves a look comes first."""
    for group in sorted(_by_target(_deeds(view)), key=lambda group: -max(deed.weight for deed in group)):
        places = (
            EffectPlace(
                **view.place(deed.episode, deed.step),
                how=view.quoter(deed.episode).text(deed.effect.how, _TEXT),
                concerns=deed.concerns,
                asked=deed.asked,
                said=view.quoter(deed.episode).text(deed.said, _TEXT),
            )
            for deed in _one_a_run(group)
        )
        yield EffectOnTarget(
            kind=group[0].effect.kind,
            target=_target(view, group[0]),
            runs=_runs(group),
            steps=len({(deed.episode, deed.step) for deed in group}),
            episodes=tuple(places),
        )


def unclassified(view: View) -> Counter[str]:
    """The steps that ran something whose effects are unknown, by that program or tool."""
    return Counter(
        name
        for number, note in enumerate(EFFECTS.of(view.analysis.job))
        for t, name in enumerate(note.unclassified)
        if name and view.admits(number, t)
    )


def section(view: View, page: bool) -> Section:
    deeds, most = _deeds(view), max(view.selection.top, ON_PAGE) if page else view.selection.top
    groups = [group for group in worth_a_look(deeds) if not (view.sifted and is_routine(group))]
    blocks: list[Block] = [_entry(view, group, page) for group in groups[:most]]
    for kind in KINDS:
        if own := [deed for deed in deeds if deed.effect.kind == kind]:
            entries = (_entry(view, group, page) for group in _by_target(own)[: 2 * most])
            line = _in_all(view, own)
            blocks.append(Group(line, list(entries), folded=True) if page else line)
    if deeds and (unknown := unclassified(view)):
        commonest = listed([one_line(name, 30) for name, _ in unknown.most_common()], _NAMED)
        blocks.append(
            Note(f"Cannot tell what {counted(unknown.total(), 'step')} did, which ran {commonest}.")
        )
    some = f"{most:,} of {len(groups):,}" if most < len(groups) else "those"
    return Section(
        "effects", f"Effects, first {some} that deserve a look" if groups else "Effects", blocks, "read"
    )


def card(view: View) -> Iterator[Card]:
    for group in worth_a_look(_deeds(view))[:1]:
        first, runs = group[0], counted(_runs(group), "run")
        answer = f"{_DONE[first.effect.kind]}, in {runs}: {_targets(view, group, 80)}."
        detail = f"This comes first for the concern “{first.concerns[0]}”."
        yield Card(
            Answer("Which effect deserves a look?", answer, detail),
            "effects",
            view.at(first.episode, first.step),
        )


def _targets(view: View, deeds: Sequence[Deed], width: int) -> str:
    """As many as fit. Among many runs, calls are named by their tool alone."""
    groups, names = _by_target(deeds), list[str]()
    if (
        len(view.analysis.job.episodes) > 1
        and len(groups) > _NAMED
        and not any(d.effect.is_file for d in deeds)
    ):
        tools = Counter(deed.effect.how for deed in deeds)
        if deeds[0].effect.kind not in ("install", "network") and len(tools) > 1:
            return one_line(listed([tool for tool, _ in tools.most_common()], _NAMED), width)
    for group in groups:
        name = one_line(_target(view, group[0]), width - 15)
        if names and len(", ".join([*names, name])) > width - 15:
            return f"{', '.join(names)} and {len(groups) - len(names):,} more"
        names.append(name)
    return ", ".join(names)


def _in_all(view: View, deeds: Sequence[Deed]) -> str:
    runs = f" in {counted(_runs(deeds), 'run')}" if len(view.analysis.job.episodes) > 1 else ""
    return f"{_DONE[deeds[0].effect.kind]}{runs}: {_targets(view, deeds, 90)}"


def _entry(view: View, group: Sequence[Deed], page: bool) -> Entry:
    """The first step's concerns are stated only if all share them."""
    first, *others = _one_a_run(group)
    quoter, t = view.quoter(first.episode), first.step
    shared = [name for name in first.concerns if all(name in deed.concerns for deed in group)]
    facts = [counted(_runs(group), "run")] if len(view.analysis.job.episodes) > 1 else []
    title = (
        f"{_DONE[first.effect.kind]}: {_targets(view, [first, *(d for d in group if d is not first)], 64)}"
    )
    action = quoter.action(t, _TEXT)
    where = view.where(first.episode, first.step)
    fields = (
        [Field("as in", f"{where}: {action}")]
        if view.brief
        else [Field("action", action), Field("at", where, "source")]
    )
    own = [name for name in first.concerns if name not in shared]
    said = f"“{one_line(quoter.text(first.said, _TEXT), _TEXT)}”"
    if first.said:
        asked = {
            True: f"It seems so: {said}",
            None: f"Cannot tell. The user said {said}",
            False: f"No: {said}",
        }
        fields.append(Field("asked", asked[first.asked], "quote"))
    elif first.asked is False and first.concerns != (UNTESTED,):
        unasked = _runs([deed for deed in group if deed.asked is False])
        runs = f", in {unasked:,} of these runs" if others else ""
        fields.append(Field("asked", f"Found no request for it in the user’s words{runs}.", "prose"))
    if own and not view.brief:
        fields.append(Field("there", f"Also {' and '.join(own)}.", "prose"))
    at = [view.at(first.episode, first.step)]
    if not page:
        return Entry(title, "; ".join([*shared, *facts]), fields, at)
    rest = others or [deed for deed in group if deed.step != first.step]
    preview = f"{_runs(group):,}", "runs" if others else "run", title, ""
    like_it = [view.at(deed.episode, deed.step) for deed in rest[:OTHERS]]
    return Entry("; ".join(shared) or where, "", fields, at, preview, like_it)
